// Reads the wait from `google.rpc.RetryInfo`, a detail that a gRPC or Connect error may carry as protobuf.

/** The name of the detail's type. */
export const RETRY_INFO = 'google.rpc.RetryInfo';

type Field = number | Uint8Array;

/** The wait in an encoded `RetryInfo { Duration retry_delay = 1 }`, where `Duration { seconds = 1; nanos = 2 }`. */
export function waitOfRetryInfo(encoded: unknown): number | undefined {
  const [delay] = fieldsOf(encoded, 1);
  if (delay === undefined) return undefined;
  const [[seconds = 0], [nanos = 0]] = [fieldsOf(delay, 1), fieldsOf(delay, 2)];
  // A negative number is encoded as a huge one.
  return Number(seconds) < 2 ** 32 ? Number(seconds) * 1000 + Number(nanos) / 1e6 : undefined;
}

/** The wait in an encoded `Status { repeated Any details = 3 }`, where `Any { type_url = 1; value = 2 }`. */
export function waitOfStatusDetails(encoded: unknown): number | undefined {
  const isRetryInfo = (url: Field): boolean =>
    typeof url !== 'number' && new TextDecoder().decode(url).endsWith(`/${RETRY_INFO}`);
  const detail = fieldsOf(encoded, 3).find((each) => fieldsOf(each, 1).some(isRetryInfo));
  return waitOfRetryInfo(fieldsOf(detail, 2)[0]);
}

/** The values of one field of a message. These messages hold only varints and bytes, so anything else ends the reading. */
function fieldsOf(message: unknown, number: number): Field[] {
  if (!ArrayBuffer.isView(message)) return [];
  const bytes = message as Uint8Array;
  const values: Field[] = [];
  let at = 0;
  const varint = (): number => {
    let value = 0;
    for (let scale = 1; at < bytes.length; scale *= 128) {
      const byte = bytes[at++] as number;
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
    return Number.NaN;
  };
  while (at < bytes.length) {
    const tag = varint();
    const isBytes = tag % 8 === 2;
    const value = varint();
    if (isBytes ? !(at + value <= bytes.length) : tag % 8 !== 0) break;
    if (Math.floor(tag / 8) === number) values.push(isBytes ? bytes.subarray(at, at + value) : value);
    if (isBytes) at += value;
  }
  return values;
}
