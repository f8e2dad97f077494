import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { afterAll, beforeAll } from 'vitest';

/** The release that wrote version 1 of each stored format. */
const FORMAT_1 = '81c192e';

/** That release's exports, taken from the repository's history. They are filled in before the first test. */
export function firstRelease() {
  const release = {};
  let folder;
  beforeAll(async () => {
    folder = mkdtempSync(join(tmpdir(), 'switchgear-release-'));
    const archive = execFileSync('git', ['archive', FORMAT_1, 'src'], { maxBuffer: 1e8 });
    execFileSync('tar', ['-x', '-C', folder], { input: archive });
    symlinkSync(resolve('node_modules'), join(folder, 'node_modules'));
    for (const entry of ['index', 'http/index', 'adapters/sqlite', 'adapters/postgres', 'adapters/redis']) {
      Object.assign(release, await import(join(folder, 'src', `${entry}.ts`)));
    }
  });
  afterAll(() => rmSync(folder, { recursive: true }));
  return release;
}
