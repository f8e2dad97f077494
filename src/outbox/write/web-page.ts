import { brotliDecompressSync, constants, unzipSync } from 'node:zlib';

/** How much of a body is looked at. */
export const SNIFF_BYTES = 1024;
const MAX_INFLATED_BYTES = 4 * 1024 * 1024;

/** Whether a `Content-Type` says that the body is HTML. */
export function isHtmlType(contentType: string): boolean {
  return /^\s*(?:text\/html|application\/xhtml)/i.test(contentType);
}

/** Whether a body with this `Content-Type` could be a web page. */
export function mayBeWebPage(contentType: string): boolean {
  return isHtmlType(contentType) || /^\s*(?:text\/plain|$)/i.test(contentType);
}

/** Whether the start of a body is a web page. The label alone can't say: Express labels a plain `ok` as text/html. */
export function isWebPage(start: Buffer, contentType: string, contentEncoding: string): boolean {
  const text = decompress(start, contentEncoding)?.toString('utf8', 0, SNIFF_BYTES).trimStart();
  if (text === undefined) return isHtmlType(contentType);
  // JSON that quotes some markup, and is labelled wrongly.
  if (/^["[{]/.test(text)) return false;
  if (isHtmlType(contentType)) return /<[!/a-z]/i.test(text);
  return /^<(?:!doctype html|!--|html|head|body|title|meta|script|h1|div|p|form|center)\b/i.test(text);
}

/** Undefined if the bytes can't be decompressed. They may be only the first part of the body. */
function decompress(bytes: Buffer, encoding: string): Buffer | undefined {
  const maxOutputLength = MAX_INFLATED_BYTES;
  try {
    if (encoding === '' || encoding === 'identity') return bytes;
    const inflated =
      encoding === 'br'
        ? brotliDecompressSync(bytes, { finishFlush: constants.BROTLI_OPERATION_FLUSH, maxOutputLength })
        : unzipSync(bytes, { finishFlush: constants.Z_SYNC_FLUSH, maxOutputLength });
    return inflated.length > 0 ? inflated : undefined;
  } catch {
    return undefined;
  }
}
