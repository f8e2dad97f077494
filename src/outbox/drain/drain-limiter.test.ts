import { expect, test } from 'vitest';
import { DEFAULTS } from '../../config/defaults.ts';
import { DrainLimiter } from './drain-limiter.ts';

const IDLE = { state: 'closed', cooldownMs: 30_000, active: 0, max: 100 };

/** Drains for some time against an upstream that takes `latencyMs`, and gives each send's time and the most at once. */
function drain({
  forMs,
  latencyMs = 1,
  health = 'accepted',
  suspect = false,
  load = IDLE,
  limiter = new DrainLimiter(DEFAULTS.outbox, 0),
}) {
  const sentAt = [];
  let ends = [];
  let most = 0;
  for (let nowMs = 0; nowMs < forMs; nowMs++) {
    for (const _ of ends.filter((endMs) => endMs <= nowMs)) limiter.ended(health, suspect, nowMs);
    ends = ends.filter((endMs) => endMs > nowMs);
    const { room, suspects } = limiter.allowance({ ...load, active: load.active + ends.length }, nowMs);
    for (let left = suspect && !suspects ? 0 : room; left > 0; left--) {
      limiter.began();
      sentAt.push(nowMs);
      most = Math.max(most, ends.push(nowMs + latencyMs));
    }
  }
  return { sentAt, most };
}

test('it keeps to the rate', () => {
  expect(drain({ forMs: 10_000 }).sentAt.length).toBeCloseTo(500, -1);
});

test('it begins with one write, and never takes over a quarter of the bulkhead', () => {
  const { sentAt, most } = drain({ forMs: 20_000, latencyMs: 2000, load: { ...IDLE, max: 20 } });
  expect([sentAt.filter((ms) => ms < 2000).length, most]).toEqual([1, 5]);
});

test.each([
  [74, 100, 1],
  [75, 100, 0],
  [1, 2, 0],
  [0, 1, 1],
])('with %i of %i slots in use it sends %i at a time', (active, max, most) => {
  expect(drain({ forMs: 1000, latencyMs: 100, load: { ...IDLE, active, max } }).most).toBe(most);
});

test("its failures alone are too few to fill a fixed breaker's window of 30 s", () => {
  const { sentAt, most } = drain({ forMs: 120_000, health: 'failed' });
  const busiest = Math.max(
    ...sentAt.map((from) => sentAt.filter((ms) => ms >= from && ms < from + DEFAULTS.windowMs).length),
  );
  expect([most, busiest < DEFAULTS.minCalls, sentAt.length > 20]).toEqual([1, true, true]);
});

test('while the upstream refuses every write it sends one a second, and single refusals do not slow it', () => {
  expect(drain({ forMs: 5000, health: 'refusing-all' }).sentAt).toHaveLength(5);
  expect(drain({ forMs: 5000, health: 'refused' }).sentAt.length).toBeGreaterThan(200);
});

test('it sends nothing while open, and leaves the first second of half-open to live calls', () => {
  expect(drain({ forMs: 5000, load: { ...IDLE, state: 'open' } }).sentAt).toEqual([]);
  const { sentAt, most } = drain({ forMs: 5000, latencyMs: 100, load: { ...IDLE, state: 'half-open' } });
  expect([sentAt[0], most]).toEqual([1000, 1]);
});

test('suspects that keep failing rest, for a whole cooldown while half-open, and others do not', () => {
  const limiter = new DrainLimiter(DEFAULTS.outbox, 0);
  expect(drain({ forMs: 30_000, health: 'failed', suspect: true, limiter }).sentAt).toHaveLength(9);
  expect(limiter.allowance(IDLE, 30_000)).toMatchObject({ room: 1, suspects: false });
  const load = { ...IDLE, state: 'half-open' };
  expect(drain({ forMs: 60_000, health: 'failed', suspect: true, load }).sentAt).toEqual([1000, 31_001]);
});

test('writes held back are sent on top of the rate, not in its place', () => {
  const limiter = new DrainLimiter({ ...DEFAULTS.outbox, rate: 1 }, 0);
  let sent = 0;
  for (let nowMs = 0; nowMs < 10_000; nowMs += 250) {
    limiter.addCredit();
    for (; limiter.allowance(IDLE, nowMs).room > 0; sent++) {
      limiter.began();
      limiter.ended('accepted', false, nowMs);
    }
  }
  expect(sent).toBe(40 + 10);
});

test('writes held back in a long outage earn no flood', () => {
  const limiter = new DrainLimiter(DEFAULTS.outbox, 0);
  for (let write = 0; write < 10_000; write++) limiter.addCredit();
  expect(drain({ forMs: 1000, limiter }).sentAt.length).toBeLessThanOrEqual(100);
});
