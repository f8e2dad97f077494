import { createReadStream } from 'node:fs';
import { pipeline, Readable } from 'node:stream';
import { constants, createGunzip } from 'node:zlib';
import { DecodeStream } from 'encoding-sniffer';
import { describeFileError } from '../../../config/file-error.ts';
import { LogError, type LogText } from '../log-format.ts';

/** The path that stands for standard input. */
export const STANDARD_INPUT = '-';

const HEAD_LENGTH = 128 * 1024;
const CHUNK_BYTES = 64 * 1024;
const GZIP_MAGIC = Buffer.from([0x1f, 0x8b]);

/** What opening a log needs from its caller. */
export interface Opening {
  /** Whether to take what there is of a truncated gzip file. */
  readonly allowCut: boolean;
  /** Hears how many more of the file's bytes were read. */
  onBytes(count: number): void;
  warn(warning: string): void;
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
    return await use({ path: labelOf(path), head: first.join(''), chunks: prepend(first, source), warn: opening.warn });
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

async function* chunksOf(path: string, opening: Opening): AsyncGenerator<string, void> {
  const file = path === STANDARD_INPUT ? process.stdin : createReadStream(path, { highWaterMark: CHUNK_BYTES });
  try {
    const bytes = counted(file, opening);
    const first = await take(bytes, GZIP_MAGIC.length);
    const finishFlush = opening.allowCut ? constants.Z_SYNC_FLUSH : constants.Z_FINISH;
    const isGzip = Buffer.concat(first, GZIP_MAGIC.length).equals(GZIP_MAGIC);
    const decoded = new DecodeStream({ defaultEncoding: 'utf-8', maxBytes: 3 });
    const gunzip = isGzip ? [createGunzip({ finishFlush, chunkSize: CHUNK_BYTES })] : [];
    pipeline([Readable.from(prepend(first, bytes), { objectMode: false }), ...gunzip, decoded], () => {});

    let afterReturn = false;
    for await (const chunk of decoded as AsyncIterable<string>) {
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
  if (code === 'Z_BUF_ERROR')
    return 'its gzip data is truncated; copy it again, or add --skip-unreadable to use what is there';
  return code.startsWith('Z_') ? `its gzip data is damaged (${message}); copy it again` : describeFileError(error);
}
