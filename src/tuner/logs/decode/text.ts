import { createReadStream } from 'node:fs';
import { pipeline, type Readable } from 'node:stream';
import { StringDecoder } from 'node:string_decoder';
import { createGunzip } from 'node:zlib';
import { describeFileError } from '../../../config/file-error.ts';
import { LogError, type LogText } from '../log-format.ts';

/** The path that stands for standard input. */
export const STANDARD_INPUT = '-';

const HEAD_LENGTH = 128 * 1024;
const CHUNK_BYTES = 64 * 1024;
/** A file's first two bytes, in hex: gzip's magic number, and the byte-order marks of UTF-16. */
const GZIP_MAGIC = '1f8b';
const ENCODING_BY_MARK: Readonly<Record<string, string>> = { fffe: 'utf-16le', feff: 'utf-16be' };

/** What opening a log needs from its caller. */
export interface Opening extends Pick<LogText, 'warn' | 'flagMattered'> {
  /** Called with the size of each chunk of the file that is read. */
  onBytes(count: number): void;
}

/** How messages refer to a log. */
export function labelOf(path: string): string {
  return path === STANDARD_INPUT ? 'standard input' : path;
}

/** Opens a log, plain or gzip, as a stream of text for as long as `use` takes. */
export async function withLogText<T>(path: string, opening: Opening, use: (text: LogText) => Promise<T>): Promise<T> {
  if (path === STANDARD_INPUT && process.stdin.isTTY) {
    throw new LogError('standard input is a terminal; pipe a log into the command, or name a file');
  }
  const source = chunksOf(path, opening);
  try {
    const first = await take(source, HEAD_LENGTH);
    const { warn, flagMattered } = opening;
    return await use({ path: labelOf(path), head: first.join(''), chunks: prepend(first, source), warn, flagMattered });
  } finally {
    await source.return();
  }
}

/** The first chunks that together have this length. A pipe can't be read twice, so they are put back with `prepend`. */
async function take<Chunk extends { length: number }>(source: AsyncIterator<Chunk>, length: number): Promise<Chunk[]> {
  const chunks: Chunk[] = [];
  for (let taken = 0; taken < length; ) {
    const next = await source.next();
    if (next.done) break;
    chunks.push(next.value);
    taken += next.value.length;
  }
  return chunks;
}

async function* prepend<Chunk>(first: readonly Chunk[], rest: AsyncIterable<Chunk>): AsyncGenerator<Chunk, void> {
  yield* first;
  yield* rest;
}

async function* counted(file: Readable, { onBytes }: Opening): AsyncGenerator<Buffer, void> {
  for await (const bytes of file as AsyncIterable<Buffer>) {
    onBytes(bytes.length);
    yield bytes;
  }
}

/** A stream's first two bytes in hex, and the whole stream again. */
async function peek(source: AsyncIterableIterator<Buffer>): Promise<[mark: string, bytes: AsyncGenerator<Buffer>]> {
  const first = await take(source, 2);
  return [Buffer.concat(first, 2).toString('hex'), prepend(first, source)];
}

async function* gunzipped(file: AsyncGenerator<Buffer>, onCut: () => void): AsyncGenerator<Buffer, void> {
  const [mark, bytes] = await peek(file);
  if (mark !== GZIP_MAGIC) return yield* bytes;
  // An error reaches the reader through the returned stream, so the callback has nothing to do.
  const unpacked = pipeline(bytes, createGunzip({ chunkSize: CHUNK_BYTES }), () => {});
  try {
    yield* unpacked;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'Z_BUF_ERROR') throw error;
    // The data ended early. What was unpacked until then is sound, and the stream still holds the last of it.
    for (let rest = unpacked.read(); rest !== null; rest = unpacked.read()) yield rest;
    onCut();
  }
}

async function* decoded(source: AsyncGenerator<Buffer>): AsyncGenerator<string, void> {
  const [mark, bytes] = await peek(source);
  const encoding = ENCODING_BY_MARK[mark];
  if (encoding !== undefined) {
    const decoder = new TextDecoder(encoding);
    for await (const chunk of bytes) yield decoder.decode(chunk, { stream: true });
    return yield decoder.decode();
  }
  // For UTF-8 this is faster than TextDecoder, but it leaves a byte-order mark in.
  const decoder = new StringDecoder();
  let isStart = true;
  for await (const chunk of bytes) {
    const text = decoder.write(chunk);
    yield isStart ? text.replace(/^\ufeff/, '') : text;
    isStart &&= text === '';
  }
  yield decoder.end();
}

/** A log's text, with a line feed for every kind of line end. */
async function* chunksOf(path: string, opening: Opening): AsyncGenerator<string, void> {
  const file = path === STANDARD_INPUT ? process.stdin : createReadStream(path, { highWaterMark: CHUNK_BYTES });
  try {
    const onCut = (): void =>
      opening.warn(`${labelOf(path)}: its gzip data ends early, so the calls after that point are missing`);
    let afterReturn = false;
    for await (const chunk of decoded(gunzipped(counted(file, opening), onCut))) {
      if (chunk === '') continue;
      const text: string = afterReturn && chunk.startsWith('\n') ? chunk.slice(1) : chunk;
      yield text.includes('\r') ? text.replace(/\r\n?/g, '\n') : text;
      afterReturn = chunk.endsWith('\r');
    }
  } catch (error) {
    throw new LogError(`${labelOf(path)}: can't be read: ${describe(error)}`);
  } finally {
    file.destroy();
  }
}

function describe(error: unknown): string {
  const { code = '', message } = error as NodeJS.ErrnoException;
  return code.startsWith('Z_') ? `its gzip data is damaged (${message}); copy it again` : describeFileError(error);
}
