import assert from 'node:assert/strict';
import { test } from 'node:test';
import { dependency } from 'switchgear';

const dep = dependency('a', { timeout: { total: 50 }, breaker: { minCalls: 3, cooldown: { initial: '30s' } } });
const timeOut = () => dep.call(() => new Promise(() => {}), { fallback: (cause) => cause.code });

test('real timers drive a timeout', async () => {
  assert.equal(await timeOut(), 'TIMEOUT');
});

test('mock timers drive timeouts and a cooldown', async ({ mock }) => {
  mock.timers.enable();
  const calls = [timeOut(), timeOut()];
  mock.timers.tick(49);
  assert.equal(dep.state, 'closed');
  mock.timers.tick(1000);
  assert.deepEqual([await Promise.all(calls), dep.state], [['TIMEOUT', 'TIMEOUT'], 'open']);
  mock.timers.tick(60_000);
  assert.equal(dep.state, 'half-open');
});

test('real timers work afterwards', async () => {
  assert.equal(await timeOut(), 'TIMEOUT');
});
