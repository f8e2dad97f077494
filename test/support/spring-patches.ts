import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { RESILIENCE4J } from '../../src/targets/resilience4j/engine.ts';
import { patchFor } from '../../src/targets/resilience4j/patch/index.ts';
import { tunedInstance } from '../../src/targets/resilience4j/recommendation.ts';
import { profile } from '../../src/tuner/profile/profile.ts';
import { tune } from '../../src/tuner/tune.ts';
import { traceOf, workload } from './workload.ts';

const trace = traceOf(workload({ seconds: 30 }));
const seen = profile(trace);
const tuning = tune(trace, seen, { engine: RESILIENCE4J });

export const FLAT = { initial: 7000, factor: 1, max: 7000, jitter: 0 };

/** A tuned dependency with known settings, and its `values` under Resilience4j's names. */
export function tunedAs(name, breaker = {}) {
  const settings = {
    timeout: { connect: 400, read: 1500, total: 2000 },
    breaker: {
      window: { calls: 20 },
      minCalls: 12,
      failureRate: 0.6,
      cooldown: { initial: 2000, factor: 2, max: 30_000, jitter: 0 },
      probes: 3,
      ...breaker,
    },
    bulkhead: { ...tuning.settings.bulkhead, max: 14 },
  };
  const dependency = { name, profile: seen, tuning: { ...tuning, settings } };
  return { ...dependency, values: tunedInstance(dependency) };
}

/** Writes files into a folder, and gives the path of the first. */
export function written(folder, files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return join(folder, Object.keys(files)[0]);
}

/** Patches a file with both programs, which must agree, and gives the patch with the file's new bytes. */
export function patched(path, dependencies, profiles) {
  const patch = patchFor({ path, profiles }, dependencies);
  const before = readFileSync(path);
  if (patch.bytes.length === 0) return { ...patch, after: before };
  const [byGit, byPatch] = [
    ['git', 'apply'],
    ['patch', '-p1', '--fuzz=0'],
  ].map(([program, ...args]) => {
    writeFileSync(path, before);
    execFileSync(program, args, { cwd: resolve(patch.folder), input: patch.bytes, stdio: 'pipe' });
    return readFileSync(path);
  });
  if (!byGit.equals(byPatch)) throw new Error('git apply and patch gave different files');
  for (const [program, ...args] of patch.diff === ''
    ? []
    : [
        ['git', 'apply', '--unidiff-zero'],
        ['patch', '-p1', '--fuzz=0'],
      ]) {
    writeFileSync(path, before);
    execFileSync(program, args, { cwd: resolve(patch.folder), input: patch.diff, stdio: 'pipe' });
    if (!readFileSync(path).equals(byGit)) throw new Error(`${program} gave another file from the diff that is shown`);
  }
  return { ...patch, after: byGit };
}

const CB = 'resilience4j.circuitbreaker';
const yml = (text, more) => ({ files: { 'application.yml': text }, ...more });

/** Files in which `stock` can get all of its settings. */
export const PATCHABLE = {
  'shared configs': yml(`resilience4j:
    circuitbreaker:
        configs:
            default:
                sliding-window-size: 50
                wait-duration-in-open-state: 10s
                enable-randomized-wait: true
            strict: { base-config: default, slow-call-rate-threshold: 30 }
        instances:
            stock:
                base-config: strict
                record-exceptions:
                - java.io.IOException
                # About tax.
            tax:
                base-config: strict
    timelimiter:
        configs:
            stock:
                cancel-running-future: false
`),
  'a randomised wait of its own': yml(
    `${CB}.instances:\n  stock: {waitDurationInOpenState: "PT5S", enableRandomizedWait: yes}\n  tax: {slidingWindowSize: 9}`,
  ),
  'an anchor that another breaker uses': yml(`${CB}:
  instances:
    stock: &usual
      slidingWindowSize: 50
      waitDurationInOpenState: 10s
    tax: *usual
    mail:
      <<: *usual
      minimumNumberOfCalls: 5
`),
  'an alias': yml(`usual: &usual {sliding-window-size: 50}\n${CB}.instances:\n  stock: *usual\n  tax: *usual\n`),
  'a merge key, and an anchored value': yml(`usual: &usual
  sliding-window-size: 50
resilience4j:
  circuitbreaker:
    instances:
      stock:
        <<: *usual
        failure-rate-threshold: &rate 40
      tax:
        <<: *usual
        failure-rate-threshold: *rate
`),
  'all instances merged in': yml(
    `all: &all\n  stock: {slidingWindowSize: 50}\n  tax: {slidingWindowSize: 9}\n${CB}:\n  instances:\n    <<: *all\n`,
  ),
  JSON: yml(
    JSON.stringify({ resilience4j: { circuitbreaker: { instances: { stock: { slidingWindowSize: 5 } } } } }, null, 2),
  ),
  'flat keys and an empty value': yml(
    `${CB}.backends.stock.slidingWindowSize:\n${CB}.backends.stock.minimumNumberOfCalls: 5\n`,
  ),
  'no block yet': yml(
    `${CB}:\n  configs.default.slidingWindowSize: 50\n  instances:\n    tax: {baseConfig: default}\n`,
  ),
  'a profile': yml(
    `${CB}.instances.stock.slidingWindowSize: 50\n---\nspring.config.activate.on-profile: prod\nserver.port: 80\n`,
    { profiles: ['prod'] },
  ),
  "a profile's own file": {
    files: {
      'application-prod.yml': `${CB}.instances.stock.sliding-window-size: 8\n`,
      'application.yml': `${CB}.instances.stock: {waitDurationInOpenState: 1s, enableRandomizedWait: true}\n`,
    },
    profiles: ['prod'],
  },
  'properties in Latin-1, with CRLF and a continued line': {
    files: {
      'application.properties': Buffer.from(
        `# Gr\xf6\xdfe\r\n${CB}.instances.stock.sliding-window-size = \\\r\n  50\r\n${CB}.instances.tax.sliding-window-size = 9`,
        'latin1',
      ),
    },
  },
  'a byte-order mark and CRLF': yml(`\ufeff${CB}.instances.stock:\r\n  slidingWindowSize: 50 # calls\r\n`),
};
