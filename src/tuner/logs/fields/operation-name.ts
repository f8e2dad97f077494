import { ID, templateOf } from './paths.ts';

const MAX_TEXT_LENGTH = 2000;
const MAX_LABEL_WORDS = 8;
const MAX_LABEL_LENGTH = 100;

const HTTP_METHODS: ReadonlySet<string> = new Set(['GET', 'HEAD', 'OPTIONS', 'POST', 'PUT', 'PATCH', 'DELETE']);
/** A path or a URL, perhaps in a request line. */
const REQUEST = /^(?:([A-Z]{3,10})\s+)?(?:https?:\/\/[^/?#\s]*|(?=\/))(\S*)/i;
/** A slash in a password ends the host early, and leaves the rest of the password at the start of the path. */
const CUT_PASSWORD = /^[^/]*\/\/[^/@:[]*:\d*[^\d/@][^/@]*\/.*@/;
/** With a package, a gRPC method can't be mistaken for a path such as `/Home/Index`. */
const GRPC_METHOD = /^(?:POST )?(?:https?:\/\/[^/]*)?\/?((?:[a-z]\w*\.)+[A-Z]\w*\/[A-Za-z]\w*)(?: HTTP\/[\d.]+)?$/;
/** In a label, where a query or a statement's values begin. */
const VALUES = /[?'"`=\p{Cc}]/u;
/** A label's word that holds a number, a hash, a token, an address or a cache key. */
const VARYING = /\d{3}|@|%40|:.|[A-Za-z\d]{32}|(?:\d+\D+){3}\d/;

/** Whether text is the name of a usual HTTP method. */
export function isHttpMethod(text: string): boolean {
  return HTTP_METHODS.has(text);
}

/** The method of a request line, or of a label that is written like one. */
export function methodIn(text: string | undefined): string | undefined {
  return text ? /^([A-Z]{3,7}) (?:\/|https?:)/.exec(text)?.[1] : undefined;
}

/** The name that `switchgear/grpc` gives the method at this path, such as `shop.Inventory/GetStock`, if it is one. */
export function grpcMethodOf(text: string): string | undefined {
  return text.includes('.') && text.length < MAX_TEXT_LENGTH ? GRPC_METHOD.exec(text)?.[1] : undefined;
}

/**
 * An operation's name from a log's path, URL, request line or label; empty if it has none. A path has its method before
 * it, unless that is GET, so `/orders` and `POST /orders` are two operations.
 */
export function operationName(logged: string, loggedMethod: string): string {
  const text = logged.slice(0, MAX_TEXT_LENGTH);
  if (text.startsWith('/') && !text.includes(' ')) return withMethod(loggedMethod, templateOf(text));
  const request = REQUEST.exec(text);
  if (request === null) return labelName(text);
  if (text.includes('@') && CUT_PASSWORD.test(text)) return '';
  const [, method = loggedMethod, path = ''] = request;
  return withMethod(method, path.startsWith('/') ? templateOf(path) : '/');
}

function withMethod(logged: string, name: string): string {
  const method = isHttpMethod(logged) ? logged : logged.toUpperCase();
  return method !== 'GET' && isHttpMethod(method) ? `${method} ${name}` : name;
}

function labelName(label: string): string {
  const words = (label.split(VALUES, 1)[0] ?? '').split(' ', MAX_LABEL_WORDS).filter(Boolean);
  const name = words
    .map((word) => (word.includes('/') && !word.includes('://') ? templateOf(word) : VARYING.test(word) ? ID : word))
    .join(' ');
  return name === ID || name === '-' ? '' : name.slice(0, MAX_LABEL_LENGTH);
}
