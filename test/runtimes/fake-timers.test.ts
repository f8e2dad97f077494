import { readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { tool, userProject } from './project.ts';

const { folder, run } = userProject();
const CASES = readFileSync(join(folder, 'fake-timers.cjs'), 'utf8').match(/^ {2}test\(/gm).length;

test.each([
  ['Jest', [tool('jest'), '--json', '--no-watchman', 'jest.spec.cjs']],
  ['Vitest', [resolve('node_modules/.bin/vitest'), 'run', '--reporter=json', 'vitest.spec.mjs']],
])("%s's fake timers drive a dependency, and leave it working", async (_, command) => {
  const { code = 0, stdout, stderr } = await run(...command).catch((error) => error);
  const cases = JSON.parse(stdout).testResults.flatMap(({ assertionResults }) => assertionResults);
  expect(cases.filter(({ status }) => status !== 'passed').map((each) => [each.title, each.failureMessages])).toEqual(
    [],
  );
  expect([code, cases.length], stderr).toEqual([0, CASES]);
  expect(stderr).not.toMatch(/FakeTimers|did not exit/);
});

test("so do node:test's", async () => {
  const { stdout } = await run(process.execPath, '--test-reporter=tap', 'node.spec.mjs').catch((error) => error);
  expect(stdout).toMatch(/# pass 3\n# fail 0/);
});
