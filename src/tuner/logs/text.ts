import { createReadStream } from 'node:fs';
import { pipeline } from 'node:stream';
import { DecodeStream } from 'encoding-sniffer';
import { describeFileError } from '../../config/file-error.ts';
import { LogError, type LogText } from './log-format.ts';

const HEAD_LENGTH = 128 * 1024;

/** Opens a log as a stream of text, for as long as `use` takes. */
export async function withLogText<T>(path: string, use: (text: LogText) => Promise<T>): Promise<T> {
  const source = chunksOf(path);
  try {
    let head = '';
    while (head.length < HEAD_LENGTH) {
      const next = await source.next();
      if (next.done) break;
      head += next.value;
    }
    return await use({ path, head, chunks: prepend(head, source) });
  } finally {
    await source.return();
  }
}

async function* prepend(head: string, rest: AsyncIterable<string>): AsyncGenerator<string, void> {
  yield head;
  yield* rest;
}

async function* chunksOf(path: string): AsyncGenerator<string, void> {
  const decoded = pipeline(
    createReadStream(path),
    new DecodeStream({ defaultEncoding: 'utf-8', maxBytes: 3 }),
    () => {},
  );
  let afterReturn = false;
  try {
    for await (const chunk of decoded as AsyncIterable<string>) {
      yield (afterReturn && chunk.startsWith('\n') ? chunk.slice(1) : chunk).replace(/\r\n?/g, '\n');
      afterReturn = chunk.endsWith('\r');
    }
  } catch (error) {
    throw new LogError(`${path}: can't be read: ${describeFileError(error)}`);
  }
}
