import { inspect } from 'node:util';
import { CONFIG_FILE } from '../../config/load.ts';
import type { FixedSettings } from '../../core/settings.ts';
import { stringLiteral } from '../user-text.ts';

/** A test, for `node:test`, that drives a dependency from the configuration file through each state. */
export function cycleTest(name: string, fileName: string, settings: FixedSettings): string {
  const { minCalls, failureRate, cooldown, probes } = settings.breaker;
  let failures = 1;
  while (failures / minCalls < failureRate) failures++;
  const { timeout, breaker, bulkhead } = settings;
  const { total } = timeout;
  const { max, queue } = bulkhead;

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
  const { timeout, breaker, bulkhead } = config.options(name);
  const guarded = dependency(name, { timeout, breaker, bulkhead, clock });
  const calls = async (count: number, work: () => unknown) => {
    for (let made = 0; made < count; made++) await guarded.call(work, { fallback: null });
  };
  return { clock, guarded, calls };
}

const succeed = () => 'live';
const fail = () => Promise.reject(new Error('down'));

test('the settings are the tuned ones', () => {
  assert.deepEqual(start().guarded.settings, ${inspect({ timeout, breaker, bulkhead }, { depth: null, breakLength: 100 }).replaceAll('\n', '\n  ')});
});

test('it stays CLOSED just below the minimum of calls, and just below the failure rate', async () => {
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
});

test('calls that hang fill the bulkhead, and are cut off at the timeout', async () => {
  const { clock, guarded } = start();
  const hang = () => guarded.call(() => new Promise(() => {}), { fallback: null });
  const hanging = Array.from({ length: ${max + queue} }, hang);
  await assert.rejects(guarded.call(succeed), { code: 'BULKHEAD_FULL' });

  await clock.advance(${total - 1});
  assert.equal(guarded.stats().timeouts.total, 0);
  await clock.advance(1);
  assert.equal(guarded.stats().timeouts.total, ${max});
  await Promise.all(hanging);
});
`;
}
