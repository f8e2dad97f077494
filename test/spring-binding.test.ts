import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { ConfigError } from '../src/config/error.ts';
import { configFilesOf } from '../src/targets/resilience4j/config/config-files.ts';
import { readConfiguration } from '../src/targets/resilience4j/config/configuration.ts';
import { SUPERCLASS } from '../src/targets/resilience4j/config/exceptions.ts';
import { effective, factOf } from '../src/targets/resilience4j/config/inheritance.ts';
import { instanceOf, readInstances } from '../src/targets/resilience4j/config/instances.ts';
import { listsOf, verdictOf } from '../src/targets/resilience4j/config/judgements.ts';
import { CASES } from './java/binding/cases.ts';
import { classpath, QUICK_JVM } from './support/java.ts';

const REAL = resolve(process.env.SWITCHGEAR_REAL_CONFIGS ?? '../shared/data/configs');
const realFiles =
  existsSync(REAL) || process.env.SWITCHGEAR_REAL_CONFIGS
    ? readdirSync(REAL).filter((name) => /\.(ya?ml|properties)$/.test(name))
    : [];
const ALWAYS = 'binding.Always';

// Listing each well-known class shows whether it covers the same classes for us as for Java.
const hierarchy = [...new Set(SUPERCLASS.values())].map(
  (name, index) => `resilience4j.circuitbreaker.instances.i${index}.ignoreExceptions=${name}`,
);
const cases = { ...CASES, 'the class hierarchy': { files: { 'application.properties': hierarchy.join('\n') } } };

const root = mkdtempSync(join(tmpdir(), 'switchgear-test-'));
const all = [
  ...Object.entries(cases).map(([name, { files, profiles = [], undeclared = [] }], index) => {
    const folder = join(root, String(index), 'resources');
    return { name, files, path: join(folder, Object.keys(files)[0]), input: { folder, profiles, undeclared } };
  }),
  ...realFiles.map((name) => ({
    name,
    path: join(REAL, name),
    input: { file: join(REAL, name), profiles: [], undeclared: ['undeclared'] },
  })),
];
let spring;

beforeAll(() => {
  for (const { files = {}, input } of all) {
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(dirname(join(input.folder, name)), { recursive: true });
      writeFileSync(join(input.folder, name), text);
    }
  }
  writeFileSync(join(root, 'cases.json'), JSON.stringify(all.map(({ input }) => input)));
  writeFileSync(join(root, 'thrown'), [...SUPERCLASS.keys()].join('\n'));
  const sources = ['Always', 'Bind', 'Thrown'].map((name) => `test/java/binding/${name}.java`);
  execFileSync('javac', [
    ...QUICK_JVM.map((flag) => `-J${flag}`),
    '-proc:none',
    '-cp',
    classpath(),
    '-d',
    join(root, 'classes'),
    ...sources,
  ]);
  const jars = [join(root, 'classes'), classpath()].join(delimiter);
  execFileSync('java', [...QUICK_JVM, '-Dthrown=thrown', '-cp', jars, 'Bind', 'cases.json', 'results.json'], {
    cwd: root,
    maxBuffer: 1e8,
  });
  spring = JSON.parse(readFileSync(join(root, 'results.json'), 'utf8'));
});
afterAll(() => rmSync(root, { recursive: true, force: true }));

function waitsOf({
  waitDurationInOpenState: ms,
  exponentialBackoffMultiplier = 1,
  exponentialMaxWaitDurationInOpenState = Infinity,
  randomizedWaitFactor,
}) {
  if (randomizedWaitFactor !== undefined) return 'random';
  return [0, 1, 4].map((trips) =>
    Math.floor(Math.min(exponentialMaxWaitDurationInOpenState, ms * exponentialBackoffMultiplier ** trips)),
  );
}

/** Our reading, in the shape that Bind.java writes. */
function ours(path, { profiles, undeclared }, thrown) {
  const configuration = readConfiguration(configFilesOf(path)[0], { profiles });
  // Bind.java starts no gateway, so it has no breaker that only a route names.
  const declared = configuration.modules.circuitbreaker.instances;
  const instances = new Map([...readInstances(path, { profiles })].filter(([name]) => declared.has(name)));
  for (const name of undeclared) instances.set(name, instanceOf(configuration, name));
  const { modules } = configuration;
  const plain = (module, ...keys) =>
    Object.fromEntries(
      [...modules[module].instances.keys()].map((name) => [
        name,
        keys.map((key) => factOf(effective(modules[module], name), key).value),
      ]),
    );
  const breakers = [...instances].map(([name, { breaker }]) => {
    const lists = listsOf(effective(modules.circuitbreaker, name)).value;
    const withAll = (list, predicate) => (predicate === ALWAYS ? ['java.lang.Throwable'] : list);
    const applied = {
      ...lists,
      record: withAll(lists.record, lists.recordPredicate),
      ignore: withAll(lists.ignore, lists.ignorePredicate),
    };
    const values = Object.entries(breaker).filter(([key]) => !/^(waitDuration|exponential|randomized)/.test(key));
    const verdicts = Object.fromEntries(thrown.map((each) => [each, verdictOf(applied, each)]));
    return [name, { ...Object.fromEntries(values), waits: waitsOf(breaker), verdicts }];
  });
  return {
    circuitbreaker: Object.fromEntries(breakers),
    bulkhead: plain('bulkhead', 'maxConcurrentCalls', 'maxWaitDuration'),
    timelimiter: plain('timelimiter', 'timeoutDuration', 'cancelRunningFuture'),
    retry: plain('retry', 'maxAttempts'),
  };
}

test.each(all.map((each, index) => [each.name, each, index]))(
  'we read it as Spring does: %s',
  (_, { path, input }, index) => {
    const theirs = spring[index];
    if (input.file !== undefined) expect(theirs.refused).toBeUndefined();
    if (theirs.refused !== undefined) {
      expect(() => readInstances(path, input), theirs.refused).toThrow(ConfigError);
    } else {
      const thrown = Object.keys(Object.values(theirs.circuitbreaker)[0]?.verdicts ?? {});
      expect(ours(path, input, thrown)).toEqual(theirs);
    }
  },
);

test('the cases have both kinds of result, so the comparison is not an empty one', () => {
  const refused = spring.filter((each) => each.refused !== undefined).length;
  expect(Math.min(refused, spring.length - refused)).toBeGreaterThan(50);
});
