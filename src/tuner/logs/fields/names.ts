import { isIP } from 'node:net';
import { quote } from '../../../config/fields.ts';
import { LogError } from '../log-format.ts';
import { parseHeading } from './columns.ts';

// Names end up in reports that people share, so they hold no query, credentials or client address.

const AUTHORITY = /^(?:jdbc:)?[a-z][a-z\d+.-]{0,30}:\/\/([^/?#\s]*)/i;
const URL_FIELD = /(?:url|uri|urlfull|urloriginal)$/;
const PRIVATE_FIELDS: readonly { what: string; field: RegExp; holds(value: string): boolean }[] = [
  {
    what: "clients' addresses",
    field: /client|remote|forwarded|xff|realip|connectingip|downstream|^(?:src|source|user|c)?(?:ip|addr)/,
    holds: isAddress,
  },
  { what: "clients' headers", field: /useragent|referr?er/, holds: (value) => value !== '' },
  { what: 'queries', field: /query|args$/, holds: (value) => value.includes('=') },
  { what: 'credentials', field: /authorization|cookie|password|secret|apikey|token$/, holds: (value) => value !== '' },
];
const PATH = /^(?:\S+ )?\/|:\/\//;
/** A path's segment that is a number, a hash, a UUID or another long run with digits, or a mail address. */
const ID = /^\d+$|^(?=.*\d)[\da-f-]{8,}$|^(?=(?:\D*\d){4})[\w.=%-]{16,}$|.(?:@|%40)/i;

/** A host in lower case, without the default port 80 or 443. */
export function plainHost(host: string): string {
  return host.toLowerCase().replace(/:(?:80|443)$/, '');
}

/** The host of a whole URL; `undefined` for any other text. */
export function hostOfUrl(text: string): string | undefined {
  const authority = text.includes('://') ? AUTHORITY.exec(text)?.[1] : undefined;
  if (!authority) return undefined;
  const host = authority.slice(authority.lastIndexOf('@') + 1).split(';', 1)[0] ?? '';
  // A password with a slash in it ends the authority early. Then the text after the colon is no port, and the real host
  // follows the last `@`.
  const isCut = text.includes('@') && /^[^:[]*:\d*\D/.test(host);
  return plainHost(isCut ? (text.slice(text.lastIndexOf('@') + 1).split(/[/?#\s]/, 1)[0] ?? '') : host);
}

/** The host if the text is a URL, and otherwise the text. */
export function wholeOrHost(text: string): string {
  return hostOfUrl(text) ?? text;
}

/** Whether text is an IP address, with or without a port, or a list that starts with one. */
export function isAddress(text: string): boolean {
  const first = text.slice(0, 100).split(',', 1)[0] ?? '';
  return [first, first.replace(/:\d+$/, '').replace(/^\[|\]$/g, '')].some((address) => isIP(address) !== 0);
}

/** Makes the function that turns the values of the field that the user chose into names. */
export function namerOf(field: string, where: string): (value: string) => string {
  return URL_FIELD.test(parseHeading(field).name) ? wholeOrHost : publicValues(field, 'dependency', where);
}

/** Makes the function that passes on a chosen field's values, and throws if they are private. */
export function publicValues(
  field: string,
  role: 'dependency' | 'operation',
  where: string,
): (value: string) => string {
  const { name } = parseHeading(field);
  const kind = PRIVATE_FIELDS.find(({ field }) => field.test(name));
  const wanted = role === 'dependency' ? 'dependencies' : 'operations';
  return (value) => {
    if (!kind?.holds(value)) return value;
    throw new LogError(
      `${where}: ${quote(field)} holds ${kind.what}, not ${wanted}; give --${role}-column another field`,
    );
  };
}

/** A name without any scheme, credentials or query, and with `:id` for each id in a path, so that an endpoint has one name. */
export function shareable(name: string): string {
  if (!/[/?@]/.test(name)) return name;
  const bare = name
    .slice(0, 2000)
    .replace(/\b(?:jdbc:)?[a-z][a-z\d+.-]{0,30}:\/\/(?:[^\s?#/]*@)?/gi, '')
    .replace(/^([A-Z]+ )?[^\s/@:]+:[^\s@]*@/, '$1');
  const slash = bare.indexOf('/');
  const query = bare.search(/[?#;]/);
  const hasQuery = query !== -1 && ((slash !== -1 && slash < query) || bare.includes('=', query));
  const kept = (hasQuery ? bare.slice(0, query) : bare) || 'unknown';
  if (!PATH.test(name)) return kept;
  return kept
    .split('/')
    .map((segment, index) => (index > 0 && ID.test(segment) ? ':id' : segment))
    .join('/');
}

/** A copy of a cell's text to keep. The cell itself is a slice, which would keep its whole chunk of the file in memory. */
export function detached(text: string): string {
  return Buffer.from(text, 'utf16le').toString('utf16le');
}
