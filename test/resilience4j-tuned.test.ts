import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect, test } from 'vitest';
import { parseDocument } from 'yaml';
import { JAVA_CLIENTS, JAVA_FALLBACKS } from '../src/targets/resilience4j/outputs/index.ts';
import { json, switchgear } from './support/command.ts';
import { classpath, QUICK_JVM } from './support/java.ts';
import { scratchFile, scratchFolder } from './support/scratch.ts';
import { csvOf, workload } from './support/workload.ts';

test("the files that the command writes compile, and their tests pass, also once it has kept a user's edits", async () => {
  const out = scratchFolder();
  const logs = [
    ['stock', { rate: 100, seconds: 120, outages: [[40, 60]] }],
    ['pay.example.com:8443', { rate: 2, failing: 0.1, outages: [[100, 160]] }],
    ['tax', { seconds: 2 }],
    ['mail', { rate: 5, outages: [[100, 400]] }],
    ['search', { rate: 5, seconds: 120 }],
  ].map(([name, options]) => scratchFile('calls.csv', csvOf(workload(options), name)));
  const choices = ['--client', 'stock=webclient', '--client', 'tax=feign', '--fallback', 'pay.example.com:8443=queue'];
  const tune = () =>
    json('tune', ...logs, '--target', 'resilience4j', '--java-package', 'shop', '--out', out, ...choices);
  const { dependencies } = await tune();
  expect(dependencies.find(({ name }) => name === 'mail').resilience4j.exponentialBackoffMultiplier).toBeGreaterThan(1);
  const file = join(out, 'application.yml');
  const [body, record] = readFileSync(file, 'utf8').split(/^(?=# Leave the lines below)/m);
  const edited = parseDocument(body);
  const set = (module, name, values) => {
    for (const [key, value] of Object.entries(values))
      edited.setIn(['resilience4j', module, 'instances', name, key], value);
  };
  set('circuitbreaker', 'stock', {
    minimumNumberOfCalls: 2,
    maxWaitDurationInHalfOpenState: 'PT45S',
    failureRateThreshold: `\${RATE:70}`,
  });
  set('circuitbreaker', 'search', {
    enableExponentialBackoff: false,
    enableRandomizedWait: true,
    automaticTransitionFromOpenToHalfOpenEnabled: true,
    initialState: 'METRICS_ONLY',
  });
  set('bulkhead', 'tax', { maxWaitDuration: '50ms' });
  edited.setIn(['clients', 'tax', 'readTimeout'], 4500);
  writeFileSync(file, `${edited}\n${record}`);
  await tune();
  expect(readFileSync(file, 'utf8')).toMatch(/PT45S.*enableRandomizedWait: true.*50ms.*4500/s);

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
  expect([count('successful') >= 20, count('failed')]).toEqual([true, 0]);
}, 300_000);

test.each(JAVA_CLIENTS)('the %s code for every fallback lints with no findings', async (client) => {
  const out = scratchFolder();
  const calls = workload({ rate: 20, seconds: 120, outages: [[40, 60]] });
  const logs = JAVA_FALLBACKS.map((name) => scratchFile('calls.csv', csvOf(calls, `with-${name}`)));
  const choices = JAVA_FALLBACKS.flatMap((name) => ['--fallback', `with-${name}=${name}`]);
  await json('tune', ...logs, '--target', 'resilience4j', '--out', out, '--client', client, ...choices);
  expect((await json('lint', out)).findings).toEqual([]);

  // A fault in a gateway is found, which shows that the Java was read.
  const file = readdirSync(out, { recursive: true }).find((each) => each.endsWith('WithStaleGateway.java'));
  writeFileSync(join(out, file), readFileSync(join(out, file), 'utf8').replace('"fallback"', '"missing"'));
  expect(JSON.parse((await switchgear('lint', out, '--json')).out).findings).not.toEqual([]);
});
