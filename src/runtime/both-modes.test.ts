import { describe, expect, test } from 'vitest';
import { BOTH_MODES, fail, heard, never, onDefaults, untilAborted, watch } from '../../test/support/calls.ts';
import { dependency } from '../index.ts';
import { fakeClock } from '../testing/index.ts';

const errorsOf = (calls) => calls.flatMap(({ error }) => error ?? []);

describe.each(BOTH_MODES)('the %s guard', (_, mode) => {
  /** A full bulkhead of this mode with these numbers. */
  const withBulkhead = (bulkhead, options = {}) =>
    onDefaults({ ...mode, bulkhead: { mode: 'auto', ...mode.bulkhead, ...bulkhead }, ...options });

  test('answers a burst of 500 with queue: 500, though most wait for over a tenth of the timeout', async () => {
    const { dep, clock } = withBulkhead({ queue: 500 });
    const calls = Array.from({ length: 500 }, (_, n) => watch(dep.call(() => clock.sleep(150).then(() => n))));
    await clock.advance(750);
    expect(calls.map(({ value }) => value)).toEqual([...calls.keys()]);
  });

  test('refuses the part of a burst that could not be answered in time, and sends none of it', async () => {
    const { dep, clock } = withBulkhead({ queue: 500 });
    const calls = Array.from({ length: 500 }, () => watch(dep.call(() => clock.sleep(300))));
    await clock.advance('1s');
    expect(dep.stats()).toMatchObject({ state: 'closed', successes: 300, failures: 0, refused: 200 });
    expect(errorsOf(calls)[0].message).toContain('too slow for this one to be answered within its total time');
    expect(String(errorsOf(calls)[0])).not.toMatch(/timed? ?out/i);
  });

  test.each([
    [{ max: 1, queue: 0 }, {}, '(bulkhead.max is 1)'],
    [{ max: 1, queue: 2 }, {}, '(bulkhead.queue is 2)'],
    [{ max: 1, queue: 9, maxWait: 50 }, {}, '(no slot came free in bulkhead.maxWait, 50ms)'],
    [{ max: 1, queue: 9 }, { deadline: 100 }, 'answered within the time that it has left)'],
    [{ max: 1, queue: 4 }, { key: 'a' }, '(this key has its keys.share of bulkhead.queue, which is 4)'],
  ])('names the limit that refused a call: %j, called with %j', async (bulkhead, options, limit) => {
    const { dep, clock } = withBulkhead(bulkhead);
    dep.call(() => clock.sleep(200));
    const calls = [1, 2, 3].map(() => watch(dep.call(() => 1, options)));
    await clock.advance(200);
    expect(calls[2].error).toMatchObject({ code: 'BULKHEAD_FULL', message: expect.stringContaining(limit) });
  });

  test('refuses at once a waiter with less time than the running calls have taken, and still counts their hang', async () => {
    const { dep, clock } = withBulkhead({ max: 1, queue: 9 });
    watch(dep.call(untilAborted));
    await clock.advance(800);
    const waiter = watch(dep.call(() => 1, { deadline: 50 }));
    await clock.advance(0);
    expect(waiter.error).toMatchObject({ code: 'BULKHEAD_FULL' });
    await clock.advance(200);
    expect(dep.stats().window).toMatchObject({ calls: 1, failures: 1 });
  });

  test('does not blame the upstream for a call whose time went on waiting for a slot', async () => {
    const { dep, clock } = withBulkhead({ max: 1, queue: 9 });
    const calls = [200, 200, 200, 450].map((ms) => watch(dep.call(() => clock.sleep(ms))));
    await clock.advance('1s');
    expect([calls[3].error.code, dep.stats().window]).toMatchObject(['TIMEOUT', { calls: 3, failures: 0 }]);
  });

  test.each([
    ['from the start', 0],
    ['after a quiet spell', 2000],
  ])("stays closed when most callers' deadlines are just under a healthy latency, %s", async (_, warmUpMs) => {
    const { dep, clock, traffic } = onDefaults(mode);
    const work = () => clock.sleep(600);
    await traffic(work, { forMs: warmUpMs });
    const patient = [];
    for (let round = 0; round < 40; round++) {
      patient.push(watch(dep.call(work)));
      await traffic(work, { forMs: 200, everyMs: 50, deadline: 550 });
    }
    await clock.advance('1s');
    expect(errorsOf(patient)).toEqual([]);
    expect(dep.stats()).toMatchObject({ trips: 0, cancelled: 160, failures: 0 });
  });

  test.each([
    ['that it has seen healthy', 1000, 300],
    ['that has never answered', 0, 600],
  ])('opens on a hang of an upstream %s, though every caller gives up early', async (_, warmUpMs, deadline) => {
    const { dep, clock, traffic } = onDefaults(mode);
    await traffic(() => clock.sleep(10), { forMs: warmUpMs });
    await traffic(untilAborted, { forMs: 3000, deadline });
    expect(dep.stats().trips).toBe(1);
  });

  test('closes on probes that are answered 404', async () => {
    const { dep, trip, endCooldown } = onDefaults(mode);
    await trip();
    await endCooldown();
    for (let i = 0; i < 3; i++)
      await expect(dep.call(() => Promise.reject({ status: 404 }))).rejects.toEqual({ status: 404 });
    expect(dep.stats()).toMatchObject({ state: 'closed', ignored: 3 });
  });

  test('does not close on probes that classify ignores and no upstream answered', async () => {
    const classify = ({ error }) => (error instanceof RangeError ? 'ignored' : undefined);
    const { dep, trip, endCooldown } = onDefaults({ ...mode, classify });
    await trip();
    await endCooldown();
    for (let i = 0; i < 5; i++) await dep.call(() => Promise.reject(new RangeError('bad input'))).catch(() => {});
    expect(dep.stats()).toMatchObject({ state: 'half-open', ignored: 5 });
  });

  test('stays closed after five failures and then five successes', async () => {
    const { dep } = onDefaults(mode);
    for (const work of [...Array(5).fill(fail), ...Array(5).fill(() => 1)]) await dep.call(work, { fallback: 0 });
    expect(dep.stats()).toMatchObject({ state: 'closed', window: { calls: 10, failures: 5 } });
  });

  test('opens at the tenth failure with one call a minute, and closes when the upstream is back', async () => {
    const { dep, traffic } = onDefaults(mode);
    await traffic(fail, { forMs: 9 * 60_000, everyMs: 60_000 });
    expect(dep.stats().trips).toBe(0);
    await traffic(fail, { forMs: 60_000, everyMs: 60_000 });
    expect(dep.stats().trips).toBe(1);
    await traffic(fail, { forMs: 3_600_000, everyMs: 60_000 });
    expect(dep.stats().refused).toBeGreaterThan(10);
    await traffic(() => 1, { forMs: 6 * 60_000, everyMs: 60_000 });
    expect(dep.state).toBe('closed');
  });

  test.each([
    ['before it opens', true, undefined],
    ['while it is open', false, undefined],
    ["before a key's breaker opens", true, 'a'],
    ["while a key's breaker is open", false, 'a'],
  ])('announces half-open on time, with no call, to a listener added %s', async (_, early, key) => {
    const { dep, clock, trip } = onDefaults(mode);
    const before = early ? heard(dep, 'transition') : undefined;
    await trip({ key });
    const events = before ?? heard(dep, 'transition');
    const { retryAfterMs } = key === undefined ? dep.stats() : dep.keys()[0];
    await clock.advance(retryAfterMs - 1);
    expect(events.map(({ to }) => to)).not.toContain('half-open');
    await clock.advance(1);
    expect(events.at(-1)).toMatchObject({ from: 'open', to: 'half-open', reason: 'cooldown-elapsed' });
    expect(events.at(-1).key).toBe(key);
  });

  test('announces half-open to a listener added after several failed probes', async () => {
    const { dep, clock, trip, endCooldown } = onDefaults(mode);
    await trip();
    for (let round = 0; round < 3; round++) await endCooldown().then(() => dep.call(fail, { fallback: 0 }));
    const events = heard(dep, 'transition');
    await clock.advance(dep.stats().retryAfterMs);
    expect(events).toMatchObject([{ from: 'open', to: 'half-open' }]);
  });

  test('announces half-open early when configure() shortens the cooldown', async () => {
    const { dep, clock, trip } = onDefaults({
      breaker: { mode: 'auto', ...mode.breaker, cooldown: { initial: '1m' } },
    });
    const events = heard(dep, 'transition');
    await trip();
    dep.configure({ breaker: { cooldown: { initial: '1s', max: '1s' } } });
    await clock.advance(1101);
    expect(events.map(({ to }) => to)).toEqual(['open', 'half-open']);
  });

  test('has no timer while it is idle: unused, after calls, and open with nobody listening', async () => {
    const fake = fakeClock();
    const timers = new Set();
    const wakeAt = (atMs, wake) => {
      const timer = fake.wakeAt(atMs, () => timers.delete(timer) && wake());
      timers.add(timer);
      return { ...timer, cancel: () => timers.delete(timer) };
    };
    const breaker = { mode: 'auto', ...mode.breaker, cooldown: { initial: '1m' } };
    const dep = dependency('a', { timeout: { total: '1s' }, ...mode, breaker, clock: { ...fake, wakeAt } });
    const counts = [timers.size];
    for (const work of [() => 1, fail]) {
      for (let i = 0; i < 30; i++) await dep.call(work, { fallback: 0 });
      await fake.advance('1s');
      counts.push(timers.size);
    }
    expect([counts, dep.state]).toEqual([[0, 0, 0], 'open']);
    dep.on('transition', () => {});
    expect(timers.size).toBe(1);
    await fake.advance('2m');
    expect(timers.size).toBe(0);
  });
});

test('a fixed breaker that is given a window of time judges only that time', async () => {
  const { dep, traffic } = onDefaults({ breaker: { window: { time: '30s' } } });
  await traffic(fail, { forMs: 1_800_000, everyMs: 60_000 });
  expect(dep.stats()).toMatchObject({ failures: 30, trips: 0 });
});

test('a fixed breaker waits for the timeouts of a hang, and ignores Retry-After', async () => {
  const { dep, clock, traffic, endCooldown } = onDefaults({ breaker: { mode: 'fixed' } });
  await dep.call(() => 1);
  await traffic(never, { forMs: 900, everyMs: 20 });
  expect(dep.state).toBe('closed');
  await clock.advance('1s');
  await endCooldown();
  await dep.call(() => Promise.reject({ status: 503, headers: { 'retry-after': '300' } }), { fallback: 0 });
  expect(dep.stats().retryAfterMs).toSatisfy((ms) => ms >= 60_000 && ms <= 66_000);
});
