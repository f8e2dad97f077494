import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect, test } from 'vitest';
import { json } from './support/command.ts';
import { classpath, QUICK_JVM } from './support/java.ts';
import { scratchFile, scratchFolder } from './support/scratch.ts';
import { csvOf, workload } from './support/workload.ts';

test('the files that the command itself writes compile, and their tests pass', async () => {
  const out = scratchFolder();
  const logs = [
    ['stock', { rate: 100, seconds: 120, outages: [[40, 60]] }],
    ['pay.example.com:8443', { rate: 2, failing: 0.1, outages: [[100, 160]] }],
    ['tax', { seconds: 2 }],
  ].map(([name, options]) => scratchFile('calls.csv', csvOf(workload(options), name)));
  const choices = ['--client', 'stock=webclient', '--client', 'tax=feign', '--fallback', 'pay.example.com:8443=queue'];
  await json(
    'tune',
    ...logs,
    '--target',
    'resilience4j',
    '--probe-early',
    '--java-package',
    'shop',
    '--out',
    out,
    ...choices,
  );

  const sources = readdirSync(out, { recursive: true }).filter((file) => file.endsWith('.java'));
  const run = (program, ...args) => execFileSync(program, args, { cwd: out, encoding: 'utf8' });
  run('javac', ...QUICK_JVM.map((flag) => `-J${flag}`), '-proc:none', '-cp', classpath(), '-d', 'classes', ...sources);
  const jars = [join(out, 'classes'), out, classpath()].join(delimiter);
  const results = run(
    'java',
    ...QUICK_JVM,
    '-cp',
    jars,
    'org.junit.platform.console.ConsoleLauncher',
    'execute',
    '-p',
    'shop',
  );
  const count = (what) => Number(new RegExp(`(\\d+) tests ${what}`).exec(results)[1]);
  expect([count('successful') >= 3, count('failed')]).toEqual([true, 0]);
}, 300_000);
