import { existsSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describeFileError } from '../../config/file-error.ts';
import { CONFIG_FILE } from '../../config/load.ts';
import { type Terminal, UsageError } from '../terminal.ts';
import { tuneCommand } from '../tune-command.ts';
import { runOutage } from './outage.ts';

const RECORDING = 'calls.jsonl';

/** `switchgear demo`. */
export async function demoCommand({ out }: { out?: string }, terminal: Terminal): Promise<void> {
  const folder = out === undefined ? mkdtempSync(join(tmpdir(), 'switchgear-demo-')) : prepare(out);
  const record = join(folder, RECORDING);
  try {
    await runOutage(record, terminal);
    terminal.out(`
The shop recorded its calls, so the tuner can replay them. It works out timeouts, chooses between
the self-tuning breaker that you have just watched and fixed numbers, and says whether to apply them.

$ switchgear tune ${RECORDING} --dependency reviews
`);
    await tuneCommand([record], { dependency: 'reviews', out }, terminal);
  } finally {
    if (out === undefined) rmSync(folder, { recursive: true, force: true });
  }
}

function prepare(folder: string): string {
  const taken = [RECORDING, CONFIG_FILE].map((name) => join(folder, name)).find((path) => existsSync(path));
  if (taken !== undefined) throw new UsageError(`${taken}: it is already there; give --out a new folder`);
  try {
    mkdirSync(folder, { recursive: true });
  } catch (error) {
    throw new UsageError(`${folder}: can't be made: ${describeFileError(error)}`);
  }
  return folder;
}
