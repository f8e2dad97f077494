/** The members of the standard `RequestInit`, and workerd's `cf`. */
const INIT_MEMBERS = [
  ...['method', 'headers', 'body', 'duplex', 'signal', 'redirect', 'integrity', 'keepalive'],
  ...['cache', 'credentials', 'mode', 'referrer', 'referrerPolicy', 'cf'],
];

/**
 * The options of a `fetch` as an object that can be copied. A `Request` may stand in for them, as in
 * `fetch(url, request)`, and has all its members on its prototype.
 */
export function plainOptions<Options extends object>(given: Options | null | undefined): Options {
  if (given == null) return {} as Options;
  if (Object.getPrototypeOf(given) === Object.prototype) return given;
  const members = INIT_MEMBERS.map((name) => [name, Reflect.get(given, name)]);
  return { ...given, ...Object.fromEntries(members.filter(([, value]) => value !== undefined)) };
}

/** Throws for another library's `Request`, which would be taken for a relative URL named "[object Request]". */
export function checkInput(dependency: string, input: unknown): void {
  if (typeof input !== 'object' || input === null || input instanceof Request || !('url' in input)) return;
  throw new TypeError(`${dependency}: this is another library's Request; give its URL, or a global Request`);
}
