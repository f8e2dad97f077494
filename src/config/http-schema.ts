import type { ConnectionOptions } from 'node:tls';
import * as v from 'valibot';
import { headersByName } from './changes.ts';
import { DEFAULTS } from './defaults.ts';
import { formatDuration } from './duration.ts';
import { count, duration, group, quote, wrong } from './fields.ts';
import { codeEntries, connect, dataEntries, EXAMPLE, MAX_KEYS, read, total } from './schema.ts';

/** The default of `maxConnectionAge`. */
export const MAX_CONNECTION_AGE_MS = 60_000;

/** Like `wrong`, but without a URL's password or query. Either may be a secret, and the message may reach a log. */
function wrongUrl(fix: string): (issue: v.BaseIssue<unknown>) => string {
  return ({ input }) => {
    const text = String(input).replace(/^(\w+:\/\/)?.*@/s, '$1***@');
    return `is ${quote(text.replace(/\?.*/s, '?***'))}; ${fix}`;
  };
}

function httpUrl(text: string): URL | undefined {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  return url !== undefined && /^https?:$/.test(url.protocol) ? url : undefined;
}

function isOrigin(text: string): boolean {
  const url = httpUrl(text);
  return url !== undefined && url.href === `${url.origin}/`;
}

function isBaseUrl(text: string): boolean {
  const url = httpUrl(text);
  return url !== undefined && url.href === url.origin + url.pathname;
}

/** Whether text is the URL of a proxy that Switchgear can use. */
export function isProxyUrl(text: string): boolean {
  return httpUrl(text)?.pathname === '/';
}

/** Lets code give a `URL` where the file has text. */
function orUrl<Output>(schema: v.GenericSchema<unknown, Output>): v.GenericSchema<unknown, Output> {
  return v.pipe(
    v.unknown(),
    v.transform((value) => (value instanceof URL ? value.href : value)),
    schema,
  );
}

const origin = v.pipe(
  v.string(wrong("give a URL such as 'https://catalog.internal'")),
  v.description('The scheme, host and port of an HTTP dependency.'),
  v.check(isOrigin, (issue) =>
    wrongUrl(
      isBaseUrl(issue.input)
        ? 'give a URL with a path as baseUrl'
        : "give only http:// or https://, a host and a port, as in 'https://catalog.internal'",
    )(issue),
  ),
);

const baseUrl = v.pipe(
  v.string(wrong("give a URL such as 'https://catalog.internal/v2'")),
  v.description("An origin with a path, which is put before each request's own path."),
  v.check(
    isBaseUrl,
    wrongUrl("give only http:// or https://, a host, a port and a path, as in 'https://catalog.internal/v2'"),
  ),
);

const socketMessage = wrong("give the socket's path, such as '/var/run/docker.sock'");
const socketPath = v.pipe(
  v.string(socketMessage),
  v.minLength(1, socketMessage),
  v.description('A unix socket to connect to, in place of the host.'),
);

const PROXY_FIX = "give a URL such as 'http://proxy.internal:3128', 'env' or false";
const proxy = v.pipe(
  v.union([v.string(), v.literal(false)], wrong(PROXY_FIX)),
  v.description("A proxy's URL, env for the one in the environment, or false for none."),
  v.check((value) => value === false || value === 'env' || isProxyUrl(value), wrongUrl(PROXY_FIX)),
);

/** Headers that belong to one message or one connection. The client sets them itself. */
const PER_REQUEST = /^(?:connection|content-length|expect|keep-alive|transfer-encoding|upgrade)$/i;

// No message quotes a header's value: it may be a token.
const headers = v.pipe(
  v.record(
    v.pipe(
      v.string(),
      v.regex(/^[\w!#$%&'*+.^`|~-]+$/, "is no header's name; use letters, digits and hyphens"),
      v.check((name) => !PER_REQUEST.test(name), 'is set for each request by the client; remove it'),
    ),
    v.optional(
      v.pipe(
        v.string('must be text; put it in quotes'),
        v.regex(/^[\t -~\x80-\xff]*$/, 'has a line break or another character that no header may have; remove it'),
      ),
    ),
    "must be names with their values, as in { accept: 'application/json' }",
  ),
  v.description("Sent with every request that doesn't have its own."),
);

const ALLOW_EXAMPLE = "['https://cdn.example.com', 'https://*.s3.amazonaws.com']";
const allowMessage = wrongUrl(`give origins, with a * only as the host's first part, as in ${ALLOW_EXAMPLE}`);
const redirects = group(
  {
    allow: v.pipe(
      v.array(
        v.pipe(
          v.string(allowMessage),
          v.check((text) => isOrigin(text) && !text.replace('://*.', '').includes('*'), allowMessage),
        ),
        wrong(`give a list, as in ${ALLOW_EXAMPLE}`),
      ),
      v.description('The other origins that a redirect may lead to. They get no credentials.'),
    ),
  },
  `{ allow: ${ALLOW_EXAMPLE} }`,
);

const maxAge = formatDuration(MAX_CONNECTION_AGE_MS);

const fileEntries = {
  origin: v.optional(origin),
  baseUrl: v.optional(baseUrl),
  socketPath: v.optional(socketPath),
  headers: v.optional(headers),
  redirects: v.optional(redirects),
  http2: v.optional(v.pipe(v.boolean(wrong('give true or false')), v.description('Speak HTTP/2.'))),
  proxy: v.optional(proxy),
  maxConnectionAge: v.optional(duration(`An older connection gets no more requests. Default: ${maxAge}.`)),
};

/** The options in `switchgear.yaml` that only `httpDependency()` takes. */
export const HTTP_ONLY: ReadonlySet<string> = new Set(Object.keys(fileEntries));

/** One dependency in `switchgear.yaml`. */
export const fileEntrySchema = group({ ...fileEntries, ...dataEntries }, EXAMPLE);

const sharedEntries = {
  ...dataEntries,
  ...codeEntries,
  timeout: group({ connect: v.optional(connect, DEFAULTS.connectMs), read, total }, "{ read: '400ms', total: '1.5s' }"),
  headers: v.optional(v.pipe(v.unknown(), v.transform(headersByName), headers)),
  redirects: fileEntries.redirects,
  http2: fileEntries.http2,
  proxy: v.optional(orUrl(proxy)),
  maxConnectionAge: fileEntries.maxConnectionAge,
  // The value is not quoted: it may be a private key.
  tls: v.optional(
    v.custom<ConnectionOptions>((value) => typeof value === 'object', 'must be an object such as { ca }'),
  ),
};

/** The options of `httpDependency()`. */
export const httpSchema = v.pipe(
  group(
    {
      ...sharedEntries,
      origin: v.optional(orUrl(v.pipe(origin, v.transform(withoutLastSlash)))),
      baseUrl: v.optional(orUrl(v.pipe(baseUrl, v.transform(withoutLastSlash)))),
      socketPath: fileEntries.socketPath,
    },
    "{ origin: 'https://catalog.internal', timeout: { read: '400ms', total: '1.5s' } }",
  ),
  v.forward(
    v.check(
      (options) => (options.origin ?? options.baseUrl ?? options.socketPath) !== undefined,
      "is missing and has no default; add it, as in origin: 'https://catalog.internal', or give a baseUrl with a path",
    ),
    ['origin'],
  ),
  v.forward(
    v.check(
      (options) => options.origin === undefined || options.baseUrl === undefined,
      'has an origin in it, and origin is given too; keep one of them',
    ),
    ['baseUrl'],
  ),
  v.forward(
    v.check((options) => !options.proxy || !options.socketPath, "can't reach a socketPath; keep one of them"),
    ['proxy'],
  ),
);

function withoutLastSlash(url: string): string {
  return new URL(url).href.replace(/\/$/, '');
}

/** The options of `httpDependencies()`. */
export const manyHostsSchema = group(
  { ...sharedEntries, keys: v.optional(group({ max: v.optional(count(1, MAX_KEYS)) }, '{ max: 1000 }')) },
  "{ timeout: { read: '5s', total: '10s' } }",
);

/** The options of `httpDependency()` once they are checked, with durations in milliseconds. */
export type CheckedHttpOptions = v.InferOutput<typeof httpSchema>;
