import type { Stats } from 'node:fs';
import { dirname } from 'node:path';
import { optionalBuiltin } from '../../config/host.ts';

const { appendFileSync, closeSync, fstatSync, mkdirSync, openSync, readSync, realpathSync, renameSync, statSync } =
  optionalBuiltin<typeof import('node:fs')>('node:fs');

const { mkdir, open, realpath, rename, stat } = optionalBuiltin<typeof import('node:fs/promises')>('node:fs/promises');

// The file is reopened for each batch. So no descriptor stays open, and writing goes on at `path` after logrotate or
// another process has moved the file.

/** Whole lines. `take` is called only at the moment of writing, so until then the exit handler can still save them. */
export interface Batch {
  readonly bytes: number;
  take(): Buffer;
}

/**
 * Whether the file must be renamed to `<path>.1` before this batch is added. A device, pipe or folder is never moved.
 */
function mustRotate(found: Stats, batch: Batch, maxBytes: number): boolean {
  return found.isFile() && found.size + batch.bytes + 1 > maxBytes / 2;
}

/** Starts the lines on a new line if the file ends in half a line, as after a crash or a full disk. */
function onNewLine(lines: Buffer, size: number, lastByte: Buffer): Buffer {
  return size > 0 && lastByte.toString() !== '\n' ? Buffer.concat([Buffer.from('\n'), lines]) : lines;
}

/** Appends a batch, keeping the file and its older part within `maxBytes` together. */
export async function appendBatch(path: string, batch: Batch, maxBytes: number): Promise<void> {
  const found = await stat(path).catch(() => undefined);
  if (found === undefined) await mkdir(dirname(path), { recursive: true });
  else if (mustRotate(found, batch, maxBytes)) await realpath(path).then((real) => rename(real, `${real}.1`));

  const file = await open(path, 'a+');
  try {
    const { size } = await file.stat();
    const lastByte = Buffer.alloc(1);
    if (size > 0) await file.read(lastByte, 0, 1, size - 1);
    await file.appendFile(onNewLine(batch.take(), size, lastByte));
  } finally {
    await file.close();
  }
}

/** A synchronous `appendBatch`, for when the process exits and nothing asynchronous can run. */
export function appendBatchAtExit(path: string, batch: Batch, maxBytes: number): void {
  const found = statSync(path, { throwIfNoEntry: false });
  if (found === undefined) mkdirSync(dirname(path), { recursive: true });
  else if (mustRotate(found, batch, maxBytes)) renameSync(realpathSync(path), `${realpathSync(path)}.1`);

  const file = openSync(path, 'a+');
  try {
    const { size } = fstatSync(file);
    const lastByte = Buffer.alloc(1);
    if (size > 0) readSync(file, lastByte, 0, 1, size - 1);
    appendFileSync(file, onNewLine(batch.take(), size, lastByte));
  } finally {
    closeSync(file);
  }
}
