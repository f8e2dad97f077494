import type { ConnectionOptions } from 'node:tls';
import * as v from 'valibot';
import { DEFAULTS } from './defaults.ts';
import { group, quote, wrong } from './fields.ts';
import { codeEntries, connect, dataEntries, EXAMPLE, read, total } from './schema.ts';

const origin = v.pipe(
  v.string(wrong("give a URL such as 'https://catalog.internal'")),
  v.description('The scheme, host and port of an HTTP dependency.'),
  v.check(isOrigin, ({ input }) => {
    // A URL's password or query may be a secret, and this message may reach a log.
    const shown = quote(input.replace(/[^/]*@/, '***@').replace(/\?.*/, '?***'));
    return `is ${shown}; give only http:// or https://, a host and a port, as in 'https://catalog.internal'`;
  }),
);

function isOrigin(text: string): boolean {
  if (!URL.canParse(text)) return false;
  const url = new URL(text);
  return /^https?:$/.test(url.protocol) && url.href === `${url.origin}/`;
}

/** The options of `httpDependency()`. */
export const httpSchema = group(
  {
    ...dataEntries,
    ...codeEntries,
    origin: v.pipe(
      v.unknown(),
      v.transform((value) => (value instanceof URL ? value.href : value)),
      origin,
      v.transform((text) => new URL(text).origin),
    ),
    timeout: group(
      { connect: v.optional(connect, DEFAULTS.connectMs), read, total },
      "{ read: '400ms', total: '1.5s' }",
    ),
    // The value is not quoted: it may be a private key.
    tls: v.optional(
      v.custom<ConnectionOptions>((value) => typeof value === 'object', 'must be an object such as { ca }'),
    ),
  },
  "{ origin: 'https://catalog.internal', timeout: { read: '400ms', total: '1.5s' } }",
);

/** One dependency in `switchgear.yaml`. */
export const fileEntrySchema = group({ origin: v.optional(origin), ...dataEntries }, EXAMPLE);
