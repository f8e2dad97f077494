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

function sealed(path: string, body: string): string {
  const checksum = createHash('sha256').update(body).digest('hex').slice(0, 16);
  return `${body}${sealOf(path)}${checksum}${path.endsWith('.html') ? ' -->' : ''}\n`;
}

/** Whether there is a file here with anything in it that `writeGenerated` didn't write. Line ends don't count: Git changes them. */
export function isEdited(path: string): boolean {
  if (!existsSync(path)) return false;
  const text = attempt(path, () => readFileSync(path, 'utf8')).replaceAll('\r\n', '\n');
  return text !== sealed(path, text.slice(0, Math.max(0, text.lastIndexOf(sealOf(path)))));
}

/** Writes a file whole or not at all. */
export function writeGenerated(path: string, body: string): void {
  attempt(path, () => {
    mkdirSync(dirname(path), { recursive: true });
    const target = existsSync(path) ? realpathSync(path) : path;
    const draft = `${target}.${process.pid}.tmp`;
    try {
      writeFileSync(draft, sealed(path, `${body}\n`), { mode: statSync(target, { throwIfNoEntry: false })?.mode });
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
