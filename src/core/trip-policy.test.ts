import { expect, test } from 'vitest';
import { resolveSettings } from '../config/resolve.ts';
import { Breaker } from './breaker.ts';

test('a breaker opens, waits and judges its probes as its policy says', () => {
  const closings = [];
  const policy = {
    onResult: (_failed, durationMs) => (durationMs === 7 ? 'slow-rate' : undefined),
    isSlow: (durationMs) => durationMs > 5,
    cooldownMs: (failedRounds) => 100 + failedRounds,
    onClose: (_window, atMs) => closings.push(atMs),
  };
  const reasons = [];
  const host = { random: () => 0, onStateChange: ({ reason }) => reasons.push(reason) };
  const settings = resolveSettings('a', { timeout: { total: '1s' }, breaker: { probes: 1 } }).breaker;
  const breaker = new Breaker(settings, host, policy);
  const call = (verdict, durationMs, nowMs) => breaker.record(breaker.tryAcquire(nowMs), verdict, durationMs, nowMs);

  for (let n = 0; n < 50; n++) call('failure', 1, 0);
  call('success', 7, 0);
  expect(breaker.retryAfterMs(0)).toBe(100);
  call('success', 6, 100);
  expect(breaker.retryAfterMs(100)).toBe(101);
  call('success', 1, 201);
  expect([reasons, closings]).toEqual([
    ['slow-rate', 'cooldown-elapsed', 'probe-slow', 'cooldown-elapsed', 'probes-succeeded'],
    [201],
  ]);
});
