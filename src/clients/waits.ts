/** The wait in a `Retry-After` header that a client has kept: in seconds, or a date to compare with the `Date` header. */
export function retryAfterOfHeaders(header: (name: string) => unknown): number | undefined {
  const text = String(header('retry-after') ?? '').trim();
  const ms = /^[\d.]+$/.test(text) ? Number(text) * 1000 : Date.parse(text) - Date.parse(String(header('date')));
  return ms >= 0 ? ms : undefined;
}

/** A wait that is given as whole milliseconds, in a number or in text. */
export function millisecondsOf(value: unknown): number | undefined {
  return /^\d+$/.test(String(value)) ? Number(value) : undefined;
}
