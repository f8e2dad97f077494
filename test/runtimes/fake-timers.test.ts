import { readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { tool, userProject } from './project.ts';

const { folder, run } = userProject();
const casesIn = (file) => readFileSync(join(folder, file), 'utf8').match(/^ *test\(/gm)?.length ?? 0;

test.each([
  ['Jest', [tool('jest'), '--json', '--no-watchman', 'jest.spec.cjs']],
  ['Vitest', [resolve('node_modules/.bin/vitest'), 'run', '--reporter=json', 'vitest.spec.mjs']],
])("%s's fake timers drive a dependency, and leave it working", async (_, command) => {
  const { code = 0, stdout, stderr } = await run(...command).catch((error) => error);
  const cases = JSON.parse(stdout).testResults.flatMap(({ assertionResults }) => assertionResults);
  expect(cases.filter(({ status }) => status !== 'passed').map((each) => [each.title, each.failureMessages])).toEqual(
    [],
  );
  expect([code, cases.length], stderr).toEqual([0, casesIn('fake-timers.cjs') + casesIn(command.at(-1))]);
  expect(stderr).not.toMatch(/FakeTimers|did not exit/);
});

test("so do node:test's", async () => {
  const { stdout } = await run(process.execPath, '--test-reporter=tap', 'node.spec.mjs').catch((error) => error);
  expect(stdout).toMatch(/# pass 3\n# fail 0/);
});

test('the example in the docs passes', async () => {
  const [, example] = readFileSync('docs/runtimes.md', 'utf8').match(/```js\n(.*?)```/s);
  writeFileSync(join(folder, 'example.spec.mjs'), example);
  const { stdout } = await run(resolve('node_modules/.bin/vitest'), 'run', 'example.spec.mjs');
  expect(stdout).toMatch(/Tests +1 passed/);
});
