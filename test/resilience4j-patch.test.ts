import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, extname, join, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { SUPERCLASS } from '../src/targets/resilience4j/config/exceptions.ts';
import { readInstances } from '../src/targets/resilience4j/config/instances.ts';
import { classpath, QUICK_JVM } from './support/java.ts';
import { scratchFolder } from './support/scratch.ts';
import { randomSpringFile } from './support/spring-files.ts';
import { PATCHABLE, patched, tunedAs, written } from './support/spring-patches.ts';

const REAL = resolve(process.env.SWITCHGEAR_REAL_CONFIGS ?? '../shared/data/configs');
const realFiles = existsSync(REAL) ? readdirSync(REAL).filter((name) => /\.(ya?ml|properties)$/.test(name)) : [];

/** What Spring Boot and Resilience4j make of each case, in one start of the JVM. */
function bound(root, cases) {
  writeFileSync(join(root, 'cases.json'), JSON.stringify(cases));
  writeFileSync(join(root, 'thrown'), [...SUPERCLASS.keys()].join('\n'));
  const sources = ['Always', 'Bind', 'Thrown'].map((name) => `test/java/binding/${name}.java`);
  const classes = join(root, 'classes');
  execFileSync('javac', [
    ...QUICK_JVM.map((flag) => `-J${flag}`),
    '-proc:none',
    '-cp',
    classpath(),
    '-d',
    classes,
    ...sources,
  ]);
  const jars = [classes, classpath()].join(delimiter);
  execFileSync('java', [...QUICK_JVM, '-Dthrown=thrown', '-cp', jars, 'Bind', 'cases.json', 'results.json'], {
    cwd: root,
    maxBuffer: 1e8,
  });
  return JSON.parse(readFileSync(join(root, 'results.json'), 'utf8'));
}

test('Spring Boot gives a patched instance its tuned values, and every other what it had', () => {
  const root = scratchFolder();
  const cases = [
    ...Object.entries(PATCHABLE),
    ...Array.from({ length: 25 }, (_, seed) => [`seed ${seed}`, randomSpringFile(1000 + seed)]),
    ...realFiles.map((file) => [
      file,
      { files: { [`application${extname(file)}`]: readFileSync(join(REAL, file)) }, isReal: true },
    ]),
  ].map(([title, { files, profiles = [], isReal }], index) => {
    const folders = ['before', 'after'].map((when) => join(root, `${index}-${when}`));
    const paths = folders.map((folder) => written(folder, files));
    const [name = 'stock'] = isReal ? readInstances(paths[0]).keys() : [];
    const { notes } = patched(paths[1], [tunedAs(name)], profiles);
    const inputs = [0, 1].map((at) => ({
      ...(isReal ? { file: paths[at] } : { folder: folders[at] }),
      profiles,
      undeclared: [],
    }));
    return { title, name, isReal, notes, inputs };
  });
  const results = bound(
    root,
    cases.flatMap(({ inputs }) => inputs),
  );

  for (const [index, { title, name, isReal, notes }] of cases.entries()) {
    const [before, after] = results.slice(2 * index);
    expect([before.refused, after.refused], title).toEqual([undefined, undefined]);
    expect(after.circuitbreaker[name], title).toMatchObject({
      slidingWindowType: 'COUNT_BASED',
      slidingWindowSize: 20,
      minimumNumberOfCalls: 12,
      failureRateThreshold: 60,
      slowCallRateThreshold: 100,
      slowCallDurationThreshold: 60_000,
      permittedNumberOfCallsInHalfOpenState: 3,
      maxWaitDurationInHalfOpenState: 10_000,
      waits: [2000, 4000, 30_000],
      ...(before.circuitbreaker[name] && { verdicts: before.circuitbreaker[name].verdicts }),
    });
    if (!notes.join().includes('thread-pool')) expect(after.bulkhead[name], title).toEqual([14, 0]);
    if (!isReal) expect(after.timelimiter[name], title).toEqual([2000, title !== 'shared configs']);
    const others = (modules) =>
      Object.entries(modules)
        .map(([module, all]) => [module, { ...all, [name]: undefined }])
        .sort();
    expect(others(after), title).toEqual(others(before));
  }
}, 300_000);
