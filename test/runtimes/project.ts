import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { afterAll } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { lendPeers } from '../support/installed.ts';

/** The path of one of the programs that are installed in this folder. */
export const tool = (name) => resolve(import.meta.dirname, 'node_modules/.bin', name);

/** A user's project, with the built package installed and the files of `programs/`. It goes when the test file ends. */
export function userProject() {
  const folder = mkdtempSync(join(tmpdir(), 'switchgear-runtimes-'));
  afterAll(() => rmSync(folder, { recursive: true, force: true }));
  const installed = join(folder, 'node_modules/switchgear');
  mkdirSync(installed, { recursive: true });
  for (const file of ['dist', 'package.json']) cpSync(file, join(installed, file), { recursive: true });
  for (const name of [...Object.keys(manifest.dependencies), 'vitest']) {
    symlinkSync(resolve('node_modules', name), join(folder, 'node_modules', name));
  }
  lendPeers(folder);
  cpSync(join(import.meta.dirname, 'programs'), folder, { recursive: true });

  // No proxy, update check or telemetry, no cache outside the project, and nothing of this test run's own settings.
  const env = {
    PATH: process.env.PATH,
    HOME: folder,
    TMPDIR: folder,
    NO_COLOR: '1',
    DO_NOT_TRACK: '1',
    DENO_NO_UPDATE_CHECK: '1',
  };
  const run = (command, ...args) => promisify(execFile)(command, args, { cwd: folder, env, timeout: 90_000 });
  return { folder, env, run };
}
