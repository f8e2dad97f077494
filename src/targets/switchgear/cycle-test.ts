import { inspect } from 'node:util';
import { CONFIG_FILE } from '../../config/load.ts';
import type { AutoBreakerSettings, FixedBreakerSettings, Settings } from '../../core/settings.ts';
import { stringLiteral } from '../user-text.ts';

/** A test, for `node:test`, that drives a dependency from the configuration file through each state. */
export function cycleTest(name: string, fileName: string, settings: Settings): string {
  const { timeout, operations, breaker, bulkhead } = settings;
  const tuned = { timeout, ...(operations && { operations }), breaker, bulkhead };
  const literal = inspect(tuned, { depth: null, breakLength: 100, maxStringLength: null });

  return `// Run it with: npx tsx --test ${fileName}
// Time is faked, so nothing really waits. It fails if this dependency's timeouts, breaker or bulkhead in ${CONFIG_FILE} are changed.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { dependency } from 'switchgear';
import { loadConfig } from 'switchgear/config';
import { fakeClock } from 'switchgear/testing';

const name = ${stringLiteral(name)};
const config = loadConfig(fileURLToPath(new URL('${CONFIG_FILE}', import.meta.url)));

function start() {
  const clock = fakeClock();
  // Options such as shadow, force and retry would hide what the breaker does.
  const { timeout, operations, breaker, bulkhead } = config.options(name);
  const guarded = dependency(name, { timeout, operations, breaker, bulkhead, clock });
  const calls = async (count: number, work: () => unknown) => {
    for (let made = 0; made < count; made++) await guarded.call(work, { fallback: null });
  };
  return { clock, guarded, calls };
}

const succeed = () => 'live';
const fail = () => Promise.reject(new Error('down'));
const hang = () => new Promise(() => {});

test('the settings are the tuned ones', () => {
  assert.deepEqual(start().guarded.settings, ${literal.replaceAll('\n', '\n  ')});
});

${breaker.mode === 'auto' ? selfTuningTests(breaker) : fixedTests(breaker)}

${hangTest(settings)}
${operationsTest(settings)}`;
}

function fixedTests({ minCalls, failureRate, cooldown, probes }: FixedBreakerSettings): string {
  let failures = 1;
  while (failures / minCalls < failureRate) failures++;
  return `test('it stays CLOSED just below the minimum of calls, and just below the failure rate', async () => {
  const few = start();
  await few.calls(${minCalls - 1}, fail);
  assert.equal(few.guarded.state, 'closed');

  const { guarded, calls } = start();
  await calls(${minCalls - failures + 1}, succeed);
  await calls(${failures - 1}, fail);
  assert.equal(guarded.state, 'closed');
});

test('it goes CLOSED, OPEN, HALF_OPEN, CLOSED', async () => {
  const { clock, guarded, calls } = start();
  const states: string[] = [guarded.state];
  guarded.on('transition', ({ to }) => states.push(to));

  // ${failures} failures in ${minCalls} calls open it, and not before the last of them.
  await calls(${minCalls - failures}, succeed);
  await calls(${failures}, fail);
  assert.deepEqual([guarded.state, guarded.stats().refused], ['open', 0]);
  await assert.rejects(guarded.call(succeed), { code: 'CIRCUIT_OPEN' });

  // The cooldown, and then the most that jitter adds to it.
  await clock.advance(${cooldown.initial - 1});
  assert.equal(guarded.state, 'open');
  await clock.advance(${1 + Math.ceil(cooldown.initial * cooldown.jitter)});
  assert.equal(guarded.state, 'half-open');

  // Every probe must succeed.
  await calls(${probes - 1}, succeed);
  assert.equal(guarded.state, 'half-open');
  await calls(1, succeed);
  assert.deepEqual(states, ['closed', 'open', 'half-open', 'closed']);
});`;
}

function selfTuningTests({ cooldown }: AutoBreakerSettings): string {
  const floor = cooldown?.initial;
  const bound =
    floor === undefined ? '' : `\n  assert.ok(retryAfterMs >= ${floor}, 'it waits for at least cooldown.initial');`;
  return `test('it stays CLOSED on nine failures, and while two calls in five fail', async () => {
  const few = start();
  await few.calls(9, fail);
  assert.equal(few.guarded.state, 'closed');

  const { guarded, calls } = start();
  for (let round = 0; round < 20; round++) {
    await calls(3, succeed);
    await calls(2, fail);
  }
  assert.deepEqual([guarded.state, guarded.stats().refused], ['closed', 0]);
});

test('it goes CLOSED, OPEN, HALF_OPEN, CLOSED', async () => {
  const { clock, guarded, calls } = start();
  const states: string[] = [guarded.state];
  guarded.on('transition', ({ to }) => states.push(to));

  // An outage opens it, however many successes came before.
  await calls(100, succeed);
  await calls(20, fail);
  assert.equal(guarded.state, 'open');
  const { code, retryAfterMs } = await guarded.call(succeed).catch((error) => error);
  assert.equal(code, 'CIRCUIT_OPEN');${bound}

  // It works out its own wait, and tells each caller that it refuses.
  await clock.advance(retryAfterMs);
  assert.equal(guarded.state, 'half-open');

  // Three probes must succeed.
  await calls(2, succeed);
  assert.equal(guarded.state, 'half-open');
  await calls(1, succeed);
  assert.deepEqual(states, ['closed', 'open', 'half-open', 'closed']);
});`;
}

function hangTest({ timeout: { total }, bulkhead: { mode, max, queue } }: Settings): string {
  const beyond =
    mode === 'auto' || queue > 0
      ? `// One call more is not started.
  let started = false;
  const cancel = new AbortController();
  const extra = guarded.call(() => (started = true), { signal: cancel.signal });
  cancel.abort();
  await assert.rejects(extra);
  assert.equal(started, false);`
      : "await assert.rejects(guarded.call(succeed), { code: 'BULKHEAD_FULL' });";
  return `test('calls that hang fill the bulkhead, and are cut off at the timeout', async () => {
  const { clock, guarded } = start();
  const hanging = Array.from({ length: ${max} }, () => guarded.call(hang, { fallback: null }));
  ${beyond}

  await clock.advance(${total - 1});
  assert.equal(guarded.stats().timeouts.total, 0);
  await clock.advance(1);
  assert.equal(guarded.stats().timeouts.total, ${max});
  await Promise.all(hanging);
});`;
}

function operationsTest({ timeout, operations }: Settings): string {
  if (operations === undefined) return '';
  const rows = Object.entries(operations).map(([operation, { timeout: own }]) => {
    const totalMs = own.total ?? Math.max(timeout.total, own.read ?? 0, own.connect ?? 0);
    return `    [${stringLiteral(operation)}, ${totalMs}],`;
  });
  return `
test('each operation is cut off at its own timeout', async () => {
  const totals: [operation: string, totalMs: number][] = [
${rows.join('\n')}
  ];
  for (const [operation, totalMs] of totals) {
    const { clock, guarded } = start();
    const hanging = guarded.call(hang, { operation, fallback: null });
    await clock.advance(totalMs - 1);
    assert.equal(guarded.stats().timeouts.total, 0, operation);
    await clock.advance(1);
    assert.equal(guarded.stats().timeouts.total, 1, operation);
    await hanging;
  }
});
`;
}
