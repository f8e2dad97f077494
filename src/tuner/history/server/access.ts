import { readFileSync } from 'node:fs';
import { LogError } from '../../logs/log-format.ts';

/** Environment variables, as in `process.env`. */
export type Environment = Readonly<Record<string, string | undefined>>;

/** Where a server is, and how to be let in. */
export interface Access {
  /** The address that `/api/v1/` is under. It has no credentials, but its query may be private. */
  readonly url: URL;
  /** The address as messages show it. */
  readonly shown: string;
  readonly headers: Readonly<Record<string, string>>;
  /** Every spelling of the credentials, to be taken out of what the server says. */
  readonly secrets: readonly string[];
}

/** What follows the address when it is copied from the browser, or from a request. */
const PAGE = /\/(?:graph|query|api\/v1(?:\/.*)?)?\/?$/;

/** Reads a server's address, and the credentials in it, in the environment or in the files that the environment names. */
export function accessTo(address: string, environment: Environment): Access {
  const url = urlOf(address);
  const setting = (name: string): string | undefined => settingOf(`PROMETHEUS_${name}`, environment);
  const token = setting('TOKEN')?.replace(/^Bearer\s+/i, '');
  const user = decoded(url.username) || setting('USERNAME');
  const password = decoded(url.password) || setting('PASSWORD');
  const tenant = setting('TENANT');
  if (token !== undefined && (user ?? password) !== undefined)
    throw new LogError('PROMETHEUS_TOKEN is set beside a user name or password; give only one kind of credentials');
  if (password !== undefined && user === undefined)
    throw new LogError('there is a password for Prometheus but no user name; set PROMETHEUS_USERNAME');
  for (const [name, value] of Object.entries({ TOKEN: token, TENANT: tenant })) {
    if (/[^ -~]/.test(value ?? ''))
      throw new LogError(`PROMETHEUS_${name} has a line break or a character that no header can hold; copy it again`);
  }

  const basic = user === undefined ? undefined : Buffer.from(`${user}:${password ?? ''}`).toString('base64');
  const headers = {
    ...(token && { authorization: `Bearer ${token}` }),
    ...(basic && { authorization: `Basic ${basic}` }),
    // Mimir and Cortex read the first, and Thanos the second.
    ...(tenant && { 'x-scope-orgid': tenant, 'thanos-tenant': tenant }),
  };
  if (/\/(?:graph|query|query_range)\/?$/.test(url.pathname)) url.search = '';
  const secrets = [token, basic, password, tenant, ...url.searchParams.values()].filter((each) => !!each) as string[];
  Object.assign(url, { username: '', password: '', hash: '', pathname: url.pathname.replace(PAGE, '/') });
  if (!url.pathname.endsWith('/')) url.pathname += '/';
  return { url, shown: `${url.origin}${url.pathname.slice(0, -1)}`, headers, secrets };
}

function urlOf(address: string): URL {
  const whole = address.includes('://') ? address : `http://${address}`;
  const url = URL.canParse(whole) ? new URL(whole) : undefined;
  // A password with a slash in it is read as a port and a path, which messages would then show.
  if (url !== undefined && /^https?:$/.test(url.protocol) && !`${url.pathname}${url.hash}`.includes('@')) return url;
  throw new LogError(
    '--prometheus needs an address such as http://prometheus:9090; a password goes in PROMETHEUS_PASSWORD',
  );
}

function settingOf(name: string, environment: Environment): string | undefined {
  const [value, path] = [environment[name], environment[`${name}_FILE`]];
  if (!path) return value?.trim() || undefined;
  if (value) throw new LogError(`${name} and ${name}_FILE are both set; unset one`);
  let text: string;
  try {
    text = readFileSync(path, 'utf8').trim();
  } catch (error) {
    // The path is not shown, since it may be the secret itself, given to the wrong variable.
    const { code } = error as NodeJS.ErrnoException;
    throw new LogError(`the file that ${name}_FILE names can't be read (${code}); correct its path`);
  }
  if (text === '') throw new LogError(`the file that ${name}_FILE names is empty; fill it, or unset that variable`);
  return text;
}

function decoded(text: string): string {
  return new URLSearchParams(`text=${text.replaceAll('+', '%2B').replaceAll('&', '%26')}`).get('text') ?? '';
}
