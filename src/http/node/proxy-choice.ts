import { BlockList, isIP } from 'node:net';
import { ConfigError } from '../../config/error.ts';
import { type CheckedHttpOptions, isProxyUrl } from '../../config/http-schema.ts';

/** As in Node's own `fetch`, lower case comes first, and HTTPS falls back on the proxy for HTTP. */
const FOR_HTTP = ['http_proxy', 'HTTP_PROXY'];
const FOR_HTTPS = ['https_proxy', 'HTTPS_PROXY', ...FOR_HTTP];

/** The proxy for an origin, if any. */
export function proxyFor(url: URL, { proxy }: Pick<CheckedHttpOptions, 'proxy'>): URL | undefined {
  if (!usesVariables(proxy)) return proxy ? new URL(proxy) : undefined;
  const variable = variableFor(url);
  const text = variable && withScheme(process.env[variable] as string);
  return text && isProxyUrl(text) ? new URL(text) : undefined;
}

/** Throws if a variable names a proxy that can't be used. Requests must not go around it in silence. */
export function checkProxyVariables(name: string, options: CheckedHttpOptions): void {
  if (!usesVariables(options.proxy) || options.socketPath !== undefined) return;
  const own = options.origin ?? options.baseUrl;
  for (const variable of own === undefined ? [firstSet(FOR_HTTP), firstSet(FOR_HTTPS)] : [variableFor(new URL(own))]) {
    if (variable === undefined || isProxyUrl(withScheme(process.env[variable] as string))) continue;
    const fix = "set it to a URL such as 'http://proxy.internal:3128', or give proxy: false";
    throw new ConfigError(`${name}: the variable ${variable} names no HTTP or HTTPS proxy; ${fix}`, ['proxy']);
  }
}

/** Node reads the variables only when it is told to. The last flag wins, and any flag wins over the variable. */
function usesVariables(proxy: CheckedHttpOptions['proxy']): boolean {
  if (proxy !== undefined) return proxy === 'env';
  const flags = [...(process.env.NODE_OPTIONS ?? '').split(/\s+/), ...process.execArgv];
  const flag = flags.findLast((each) => /^--(?:no-)?use-env-proxy$/.test(each));
  return flag === undefined ? process.env.NODE_USE_ENV_PROXY === '1' : !flag.startsWith('--no-');
}

function variableFor(url: URL): string | undefined {
  const exceptions = (process.env.no_proxy ?? process.env.NO_PROXY ?? '').toLowerCase().split(/[\s,]+/);
  if (exceptions.some((entry) => covers(entry, url))) return undefined;
  return firstSet(url.protocol === 'https:' ? FOR_HTTPS : FOR_HTTP);
}

function firstSet(variables: readonly string[]): string | undefined {
  return variables.find((name) => process.env[name]);
}

/** `proxy.internal:3128` is a common way to write it. */
function withScheme(proxy: string): string {
  return proxy.includes('://') ? proxy : `http://${proxy}`;
}

/** Whether an entry of `NO_PROXY` covers an origin: `*`, a domain with its subdomains, or addresses, each with any port. */
function covers(entry: string, url: URL): boolean {
  const host = hostOf(url);
  if (entry === '*' || entry === host) return true;
  const [, name = '', port] = /^(?:\*?\.)?\[?(.*?)\]?(?::(\d+))?$/.exec(entry) as RegExpExecArray;
  if (name === '' || (port !== undefined && Number(port) !== portOf(url))) return false;
  return host === name || host.endsWith(`.${name}`) || isInRange(host, name);
}

/** Whether an IPv4 address is in a range such as `10.0.0.1-10.0.0.99` or `10.0.0.0/8`. */
function isInRange(host: string, range: string): boolean {
  const [, first = '', sign, rest = ''] = /^([\d.]+)([-/])([\d.]+)$/.exec(range) ?? [];
  if (isIP(host) !== 4 || sign === undefined) return false;
  const list = new BlockList();
  try {
    if (sign === '-') list.addRange(first, rest);
    else list.addSubnet(first, Number(rest));
  } catch {
    // Other programs read the variable too, and pass over what they don't understand.
  }
  return list.check(host);
}

/** A URL's host without the brackets of an IPv6 address. */
export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, '');
}

/** A URL's port, also where it is the default. */
export function portOf(url: URL): number {
  return Number(url.port) || (url.protocol === 'https:' ? 443 : 80);
}
