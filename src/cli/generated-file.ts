import { createHash } from 'node:crypto';
import {
  existsSync,
  mkdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname } from 'node:path';
import { describeFileError } from '../config/file-error.ts';
import { UsageError } from './terminal.ts';

// A generated file ends in a checksum of the rest, so the file itself shows whether anyone has edited it.

const SEAL = ' Written by switchgear tune, which replaces this file only while it matches: ';

function sealOf(path: string): string {
  return (/\.ya?ml$/.test(path) ? '#' : path.endsWith('.html') ? '<!--' : '//') + SEAL;
}

function sealFor(path: string, body: string): string {
  const checksum = createHash('sha256').update(body).digest('hex').slice(0, 16);
  return `${sealOf(path)}${checksum}${path.endsWith('.html') ? ' -->' : ''}\n`;
}

/** Whether the text of a file ends in the checksum of the rest. An editor may have added or dropped a last line end. */
export function isSealed(text: string, path: string): boolean {
  const body = text.slice(0, Math.max(0, text.lastIndexOf(sealOf(path))));
  return text.trimEnd() === (body + sealFor(path, body)).trimEnd();
}

/** A file's text without the line that has its checksum. */
export function withoutSeal(text: string, path: string): string {
  const lines = text.split('\n');
  return lines.filter((line) => !line.startsWith(sealOf(path))).join('\n');
}

/** Whether there is a file here with anything in it that `sealed` didn't give. Line ends don't count: Git changes them. */
export function isEdited(path: string): boolean {
  return existsSync(path) && !isSealed(readWhole(path).replaceAll('\r\n', '\n'), path);
}

/** A file's text with its checksum. */
export function sealed(path: string, body: string): string {
  return `${body}\n${sealFor(path, `${body}\n`)}`;
}

/** The text with the line ends of the file `model`, of which it is an edited copy. */
export function withLineEndsOf(model: string | undefined, text: string): string {
  return model !== undefined && readWhole(model).includes('\r\n') ? text.replaceAll('\n', '\r\n') : text;
}

/** Reads a file that is about to be kept or replaced. */
export function readWhole(path: string): string {
  return attempt(path, () => readFileSync(path, 'utf8'));
}

/** Writes a file whole or not at all. A new file gets the permissions of `model`, as it may hold that file's secrets. */
export function writeWhole(path: string, content: string | Uint8Array, model: string = path): void {
  attempt(path, () => {
    mkdirSync(dirname(path), { recursive: true });
    const target = existsSync(path) ? realpathSync(path) : path;
    const draft = `${target}.${process.pid}.tmp`;
    try {
      writeFileSync(draft, content, { mode: statSync(model, { throwIfNoEntry: false })?.mode });
      renameSync(draft, target);
    } finally {
      rmSync(draft, { force: true });
    }
  });
}

function attempt<T>(path: string, action: () => T): T {
  try {
    return action();
  } catch (error) {
    throw new UsageError(`${path}: can't be written: ${describeFileError(error)}`);
  }
}
