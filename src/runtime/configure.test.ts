import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { fail, guarded, never, watch } from '../../test/support/calls.ts';
import { scratchFolder } from '../../test/support/scratch.ts';
import { httpDependency } from '../http/index.ts';
import { ConfigError } from '../index.ts';
import { fakeClock } from '../testing/index.ts';

test('a change while open keeps the state and the counts, and a bad one is refused whole', async () => {
  const { dep, clock, trip } = guarded();
  await trip();
  await clock.advance('1s');
  const before = dep.stats();
  dep.configure({ timeout: { total: '2s' }, breaker: { failureRate: 0.9, cooldown: { initial: '1m' } } });
  expect(dep.stats()).toEqual(before);
  const { settings } = dep;
  expect(settings).toMatchObject({
    breaker: { minCalls: 4, failureRate: 0.9, cooldown: { initial: 60_000, jitter: 0 } },
  });

  for (const [bad, message] of [
    [{ breaker: { failureRate: 50 } }, 'use 0.5'],
    [{ breaker: { window: { calls: 2 } } }, 'could never open'],
    [{ bulkhead: { maxx: 1 } }, 'is not an option'],
    [{ timeout: undefined }, 'is missing'],
    [{ clock: fakeClock() }, "can't change"],
  ]) {
    const update = () => dep.configure({ timeout: { total: '5s' }, force: 'closed', ...bad });
    expect(update).toThrow(ConfigError);
    expect(update).toThrow(message);
  }
  expect(() => dep.configure(undefined)).toThrow(ConfigError);
  dep.configure({ force: 'closed' }, { dryRun: true });
  expect([dep.settings, dep.stats()]).toEqual([settings, before]);
});

test('undefined goes back to the default, and defaults that follow other options move with them', () => {
  const { dep } = guarded({ retry: { attempts: 5 } });
  dep.configure({ timeout: { total: '50s' }, breaker: { minCalls: undefined }, retry: undefined });
  expect(dep.settings).toMatchObject({ breaker: { minCalls: 10 }, bulkhead: { writeOffAfter: 500_000 } });
  expect(dep.settings.retry).toBeUndefined();
});

test('a call in flight keeps its timeout, and its result counts', async () => {
  const { dep, clock } = guarded();
  const calls = [watch(dep.call(() => clock.sleep(500)))];
  dep.configure({ timeout: { total: 100 }, breaker: { window: { calls: 10 } } });
  calls.push(watch(dep.call(never)));
  await clock.advance(500);
  expect(calls).toMatchObject([{ value: undefined }, { error: { phase: 'total' } }]);
  expect(dep.stats().window).toMatchObject({ calls: 2, failures: 1 });
});

test('the window keeps its outcomes through a change of kind, and they age out on time', async () => {
  const { dep, clock } = guarded({ breaker: { minCalls: 10 } });
  for (const work of [fail, fail, () => 1, () => 1]) await dep.call(work, { fallback: 0 });
  await clock.advance('10s');
  await dep.call(fail, { fallback: 0 });
  dep.configure({ breaker: { window: { time: '15s' } } });
  expect(dep.stats().window).toMatchObject({ calls: 5, failures: 3 });
  await clock.advance('6s');
  expect(dep.stats().window).toMatchObject({ calls: 1, failures: 1 });
  dep.configure({ breaker: { window: { calls: 10 } } });
  await clock.advance('1h');
  expect(dep.stats().window).toMatchObject({ calls: 1, failures: 1 });
});

test('a shorter cooldown shortens the one that is running, for keys too', async () => {
  const { dep, clock, trip } = guarded();
  await trip();
  for (let i = 0; i < 4; i++) await dep.call(fail, { key: 'a', fallback: 0 });
  dep.configure({ breaker: { cooldown: { initial: '2s' } } });
  await clock.advance('2s');
  expect([dep.state, dep.stateOf('a')]).toEqual(['half-open', 'half-open']);
});

test('with fewer probes than have succeeded already, one more closes it', async () => {
  const { dep, clock, trip } = guarded();
  await trip();
  await clock.advance('10s');
  for (let i = 0; i < 2; i++) await dep.call(() => 1);
  dep.configure({ breaker: { probes: 1 } });
  await dep.call(() => 1);
  expect(dep.state).toBe('closed');
});

test('a larger bulkhead starts its waiters at once, and a smaller one cuts nobody off', async () => {
  const { dep, clock } = guarded({ bulkhead: { max: 1, queue: 3, maxWait: '1s' } });
  const calls = [10, 20, 30, 10].map((ms) => watch(dep.call(() => clock.sleep(ms))));
  const load = () => [dep.stats().bulkhead.active, dep.stats().bulkhead.queued];
  dep.configure({ bulkhead: { max: 3 } });
  expect(load()).toEqual([3, 1]);
  dep.configure({ bulkhead: { max: 1 } });
  await clock.advance(20);
  expect(load()).toEqual([1, 1]);
  await clock.advance(20);
  expect([load(), calls]).toEqual([[0, 0], Array(4).fill({ settled: true })]);
});

test('recording can be started and stopped', async () => {
  const { dep } = guarded();
  const path = join(scratchFolder(), 'calls.jsonl');
  for (const [key, record] of Object.entries({ before: undefined, during: path, after: undefined })) {
    dep.configure({ record });
    await dep.call(() => 1, { key });
  }
  await expect.poll(() => JSON.parse(readFileSync(path, 'utf8')).key).toBe('during');
});

test("a recording's limit can be raised", async () => {
  const path = join(scratchFolder(), 'calls.jsonl');
  const { dep } = guarded({ record: { path, maxBytes: 10_000 } });
  dep.configure({ record: path });
  for (let i = 0; i < 500; i++) await dep.call(() => 1);
  await dep.close();
  expect(readFileSync(path, 'utf8').match(/\n/g)).toHaveLength(500);
});

test('an HTTP dependency takes its own options again, but no other origin and no lack of a read timeout', () => {
  const options = { origin: 'http://127.0.0.1:1/', timeout: { read: 1, total: 2 }, tls: { servername: 'a' } };
  const dep = httpDependency('catalog', options);
  dep.configure({ ...structuredClone(options), origin: new URL(options.origin) });
  expect(() => dep.configure({ origin: 'http://127.0.0.1:2' })).toThrow("origin can't change");
  expect(() => dep.configure({ timeout: { read: undefined } })).toThrow('timeout.read is missing');
});
