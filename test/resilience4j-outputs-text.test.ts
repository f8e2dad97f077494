import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { instanceName } from '../src/targets/resilience4j/names.ts';
import { JAVA_FALLBACKS, resilience4jFiles } from '../src/targets/resilience4j/outputs/index.ts';
import { tuned } from './java/app/tuned.ts';

const filesOf = (...instances) => resilience4jFiles(instances, { javaPackage: 'com.example' });
const textOf = (files, ending) => files.find(({ file }) => file.endsWith(ending)).text;

test('a plain name is its own instance name, and any other gets its words and a digest', () => {
  for (const name of ['payments', 'order-service', 'backendA', 'my_db', 'class']) expect(instanceName(name)).toBe(name);
  expect(instanceName('api.example.com:443')).toMatch(/^api-example-com-443-[0-9a-f]{8}$/);
  expect(instanceName('支払い')).toMatch(/^dependency-[0-9a-f]{8}$/);
  expect(instanceName('default')).not.toBe('default');
  expect(instanceName(instanceName('a.b'))).not.toBe(instanceName('a.b'));
});

test('any names give files of their own, even where case is ignored, and change no code', () => {
  const alike = fc.string({ unit: fc.constantFrom(...'aAbB-_.1'), maxLength: 3 });
  const hostile = fc.string({
    unit: fc.constantFrom('\n', '\r', '\\', 'u000a', '*/', '"', ': ', '\u0085', ' ', 'x'.repeat(90)),
  });
  const names = fc.uniqueArray(fc.oneof(alike, hostile, fc.string({ unit: 'binary' })), { minLength: 1, maxLength: 6 });
  const codeLines = (files) =>
    textOf(files, 'Config.java')
      .split(/\r|\n/)
      .filter((line) => !/^ *\/\//.test(line));
  fc.assert(
    fc.property(names, (all) => {
      const files = filesOf(...all.map((name) => tuned(name)));
      expect(new Set(files.map(({ file }) => file.toLowerCase())).size).toBe(files.length);
      for (const { file } of files.slice(2)) expect(basename(file)).toMatch(/^[A-Z][A-Za-z0-9]{0,120}\.java$/);
      const { resilience4j, clients } = parse(textOf(files, 'application.yml'), { version: '1.1' });
      const keys = Object.keys(resilience4j.circuitbreaker.instances).map((key) => key.replace(/^\[|\]$/g, ''));
      expect(keys).toEqual(all.map(instanceName));
      expect(new Set(Object.keys(clients).map((key) => key.replaceAll('-', ''))).size).toBe(all.length);
      expect(codeLines(files)).toHaveLength(codeLines(filesOf(tuned('plain'))).length);
      expect(textOf(files, 'Config.java').replaceAll('\\\\', '')).not.toContain('\\');
    }),
    { seed: 1 },
  );
});

test('the YAML has the keys that have reasons, in their order, each under its reason', () => {
  const instance = tuned('payments', {
    probesEarly: true,
    breaker: {
      waitDurationInOpenState: 1500,
      exponentialBackoffMultiplier: 2,
      exponentialMaxWaitDurationInOpenState: 60_000,
    },
  });
  const { slidingWindowType: _, failureRateThreshold, ...rest } = instance.reasons;
  const files = filesOf({ ...instance, reasons: { failureRateThreshold, ...rest } });
  const text = textOf(files, 'application.yml');
  expect(Object.keys(parse(text).resilience4j.circuitbreaker.instances.payments)).toEqual([
    'failureRateThreshold',
    'slidingWindowSize',
    'minimumNumberOfCalls',
    'waitDurationInOpenState',
    'permittedNumberOfCallsInHalfOpenState',
    'maxWaitDurationInHalfOpenState',
    'enableExponentialBackoff',
    'exponentialBackoffMultiplier',
    'exponentialMaxWaitDurationInOpenState',
    'ignoreExceptions',
    'ignoreExceptionPredicate',
    'recordExceptions',
  ]);
  const lines = text.replace(/^ +/gm, '');
  expect(lines).toContain('payments:\n# Replayed on the log of payments\n');
  expect(lines).toContain('# measured: failureRateThreshold suits payments\nfailureRateThreshold: 50\n');
  expect(lines).toContain(
    '# switchgear-ignore wait-too-short -- probing early was chosen\nwaitDurationInOpenState: 1500ms',
  );
  for (const form of [text, textOf(files, 'Config.java')]) {
    for (const { text: reason } of Object.values(rest)) expect(form).toContain(`measured: ${reason}`);
  }
  expect(textOf(filesOf(tuned('payments')), 'application.yml')).not.toContain('switchgear-ignore');
});

test('a blocking client gets no time limiter, and the file says so', () => {
  const text = textOf(filesOf(tuned('a'), tuned('b', { client: 'webclient' })), 'application.yml');
  expect(parse(text).resilience4j.timelimiter).toEqual({ instances: { b: { timeoutDuration: '110s' } } });
  expect(text.match(/Nothing enforces the total of 110000 ms/g)).toHaveLength(1);
});

test.each(JAVA_FALLBACKS)('with the %s fallback, new values change only the files that hold settings', (fallback) => {
  const [before, after] = [10, 20].map((size) =>
    filesOf(tuned('a', { fallback, breaker: { slidingWindowSize: size }, timeouts: { readTimeout: size } })),
  );
  const changed = before.filter(({ text }, index) => text !== after[index].text);
  expect(changed.map(({ file, holdsSettings }) => [basename(file), holdsSettings])).toEqual([
    ['application.yml', true],
    ['AResilienceConfig.java', true],
    ['ABreakerTest.java', true],
  ]);
});

test.each(['', 'com..shop', 'com.new', '../x', 'a;b', 'java.shop'])('the package %j is refused', (javaPackage) => {
  expect(() => resilience4jFiles([tuned('a')], { javaPackage })).toThrow('is not a Java package');
});

test('the manual names every file, every artifact that they ask for, and every alert with its severity', () => {
  const manual = readFileSync('docs/resilience4j-outputs.md', 'utf8');
  const files = [
    ['restclient', 'stale'],
    ['webclient', 'queue'],
    ['feign', 'none'],
  ].flatMap(([client, fallback]) => filesOf(tuned('payments', { client, fallback })));
  const names = files.map(({ file }) => basename(file, '.java'));
  const artifacts = files.flatMap(({ text }) => text.match(/(?<=^\/\/ {3})\S+$/gm) ?? []);
  expect([...names, ...artifacts].filter((name) => !manual.includes(`\`${name}\``))).toEqual([]);
  const { rules } = parse(textOf(filesOf(tuned('a', { fallback: 'queue' })), 'alerts.yaml')).groups[0];
  const rows = [...manual.matchAll(/^\| `(Resilience4j\w+)` \| (\w+)/gm)].map(([, ...cells]) => cells);
  expect(rows).toEqual(rules.map(({ alert, labels }) => [alert, labels.severity]));
});
