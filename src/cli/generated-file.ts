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
import { basename, dirname } from 'node:path';
import { describeFileError } from '../config/file-error.ts';
import { TARGETS } from '../targets/targets.ts';
import { UsageError } from './terminal.ts';

// A generated file ends in a checksum of the rest, so the file itself shows whether anyone has edited it.

const SEAL = ' Written by switchgear tune, which replaces this file only while it matches: ';

function sealOf(path: string): string {
  return (/\.ya?ml$/.test(path) ? '#' : path.endsWith('.html') ? '<!--' : '//') + SEAL;
}

/** The options that tuning keeps, such as `shadow`, are the user's to change. */
function guardedPart(path: string, text: string): string {
  return TARGETS.find(({ configFile }) => configFile === basename(path))?.tunedPart?.(text) ?? text;
}

function sealFor(path: string, body: string): string {
  const checksum = createHash('sha256').update(body).digest('hex').slice(0, 16);
  return `${sealOf(path)}${checksum}${path.endsWith('.html') ? ' -->' : ''}\n`;
}

/** Whether there is a file here with anything in it that `writeGenerated` didn't write. Line ends don't count: Git changes them. */
export function isEdited(path: string): boolean {
  if (!existsSync(path)) return false;
  const whole = attempt(path, () => readFileSync(path, 'utf8')).replaceAll('\r\n', '\n');
  const text = guardedPart(path, whole);
  const body = text.slice(0, Math.max(0, text.lastIndexOf(sealOf(path))));
  return text !== body + sealFor(path, body);
}

/** Writes a file whole or not at all. */
export function writeGenerated(path: string, body: string): void {
  attempt(path, () => {
    mkdirSync(dirname(path), { recursive: true });
    const target = existsSync(path) ? realpathSync(path) : path;
    const text = `${body}\n${sealFor(path, guardedPart(path, `${body}\n`))}`;
    const draft = `${target}.${process.pid}.tmp`;
    try {
      writeFileSync(draft, text, { mode: statSync(target, { throwIfNoEntry: false })?.mode });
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
