import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { replayable } from '../src/targets/resilience4j/engine.ts';
import { replay } from '../src/tuner/index.ts';
import { classpath, QUICK_JVM } from './support/java.ts';
import { scratchFolder } from './support/scratch.ts';
import { EPOCH, seeded, traceOf } from './support/workload.ts';

const CASES = 1500;
const CALLS = 300;

/** Times are multiples of 50 ms, so that calls often end, start and meet a timer at the very same moment. */
function randomCase(random) {
  const pick = (...values) => values[Math.floor(random() * values.length)];
  const upTo = (most) => 1 + Math.floor(random() * most);
  const counted = random() < 0.5;
  const wait = pick(
    {},
    { exponentialBackoffMultiplier: pick(0.8, 1, 1.1, 1.5, 2) },
    { exponentialBackoffMultiplier: pick(1, 1.5, 3), exponentialMaxWaitDurationInOpenState: upTo(60) * 50 },
    { randomizedWaitFactor: pick(0, 0.25, 0.5) },
  );
  const breaker = {
    slidingWindowType: counted ? 'COUNT_BASED' : 'TIME_BASED',
    slidingWindowSize: upTo(counted ? 25 : 6),
    minimumNumberOfCalls: pick(upTo(5), upTo(15), 100),
    failureRateThreshold: pick(50, 100, 20, 33.333333, 66.666667, upTo(100)),
    slowCallRateThreshold: pick(100, 50, upTo(100)),
    slowCallDurationThreshold: pick(60_000, upTo(20) * 50),
    permittedNumberOfCallsInHalfOpenState: upTo(8),
    waitDurationInOpenState: upTo(40) * 50,
    ...wait,
    automaticTransitionFromOpenToHalfOpenEnabled: random() < 0.4,
    maxWaitDurationInHalfOpenState: pick(0, 0, upTo(20) * 50),
    transitionToStateAfterWaitDuration: pick('OPEN', 'OPEN', 'CLOSED'),
    initialState: random() < 0.85 ? 'CLOSED' : pick('OPEN', 'HALF_OPEN', 'DISABLED', 'FORCED_OPEN', 'METRICS_ONLY'),
  };
  const verdict = () => pick('failure', 'failure', 'ignored', 'success');
  const instance = {
    breaker,
    bulkhead: pick(undefined, { maxConcurrentCalls: upTo(10), maxWaitDuration: 0 }),
    timeoutMs: pick(undefined, upTo(40) * 50),
    judgements: {
      clientError: verdict(),
      serverError: pick('failure', verdict()),
      timeout: verdict(),
      bulkheadFull: verdict(),
    },
  };

  let [startMs, failing, slowest] = [EPOCH + upTo(20) * 50, 0, 3];
  const calls = Array.from({ length: CALLS }, () => {
    if (random() < 0.04) [failing, slowest] = [pick(0, 0.1, 0.5, 1), pick(3, 3, 20, 100)];
    startMs += random() < 0.01 ? upTo(200) * 50 : pick(0, 50, 50, 100, 250);
    const outcome = random() < failing ? 'failure' : random() < 0.15 ? 'ignored' : 'success';
    return { startMs, durationMs: (upTo(slowest) - 1) * 50, outcome };
  });
  return { instance, calls };
}

function realResults(cases) {
  const folder = scratchFolder();
  const [input, output] = ['cases.json', 'results.json'].map((name) => join(folder, name));
  writeFileSync(input, JSON.stringify(cases));
  const jars = classpath()
    .split(':')
    .filter((jar) => /resilience4j|jackson|slf4j-api/.test(jar));
  const sources = ['Differential', 'VirtualTime', 'io/github/resilience4j/circuitbreaker/internal/SchedulerFactory'];
  execFileSync('javac', [
    '-proc:none',
    '-cp',
    jars.join(':'),
    '-d',
    folder,
    ...sources.map((name) => `test/java/differential/${name}.java`),
  ]);
  const flags = [...QUICK_JVM, '--add-opens', 'java.base/java.lang=ALL-UNNAMED', '-cp', [folder, ...jars].join(':')];
  execFileSync('java', [...flags, 'Differential', input, output], { stdio: 'pipe' });
  return JSON.parse(readFileSync(output, 'utf8'));
}

test(`the model and the real jar agree on every permit and transition in ${CASES} random cases`, () => {
  const random = seeded(2024);
  const cases = Array.from({ length: CASES }, () => randomCase(random));
  const { chance, results } = realResults(cases);

  for (const [index, { instance, calls }] of cases.entries()) {
    const ours = { decisions: [], transitions: [] };
    const [trace, settings] = [traceOf(calls), replayable(instance)];
    const watched = replay(trace, settings, {
      chance: () => chance,
      decided: (call, decision) => {
        ours.decisions[call] = decision;
      },
      transitioned: (to, nowMs) => ours.transitions.push(`${to.toUpperCase().replace('-', '_')} ${nowMs}`),
    });
    expect(ours, JSON.stringify(instance)).toEqual(results[index]);
    expect(replay(trace, settings, { chance: () => chance })).toEqual(watched);
  }

  const seen = [...results.flatMap(({ decisions }) => decisions), ...results.flatMap(({ transitions }) => transitions)];
  for (const kind of ['answered', 'timed-out', 'circuit-open', 'bulkhead-full', 'OPEN', 'HALF_OPEN', 'CLOSED']) {
    expect(seen.filter((each) => each.startsWith(kind)).length).toBeGreaterThan(CASES);
  }
}, 300_000);
