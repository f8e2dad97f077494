const { createServer } = require('node:http');
const { setTimeout: reallySleep } = require('node:timers/promises');

const HOUR = 3_600_000;
const hang = () => new Promise(() => {});
const fail = () => Promise.reject(new Error('down'));
const codeOf = (cause) => cause.code;

/** The tests that Jest and Vitest both run. `timers` is `jest` or `vi`. */
module.exports = ({ test, expect, afterEach, timers, switchgear, http, testing }) => {
  const { dependency, stale } = switchgear;
  const breaker = { minCalls: 2, probes: 1, cooldown: { initial: '30s', max: '30s', jitter: 0 } };
  const timeOut = (dep) => dep.call(hang, { fallback: codeOf });
  const trip = async (dep) => {
    while (dep.state === 'closed') await dep.call(fail, { fallback: 0 });
  };
  const timesOutAt = async (dep, ms) => {
    const before = dep.stats().timeouts.total;
    const call = timeOut(dep);
    timers.advanceTimersByTime(ms - 1);
    expect(dep.stats().timeouts.total).toBe(before);
    timers.advanceTimersByTime(1);
    expect(dep.stats().timeouts.total).toBe(before + 1);
    expect(await call).toBe('TIMEOUT');
  };
  const serve = async (handler) => {
    const server = createServer(handler);
    await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
    const close = () => server.close().closeAllConnections();
    return { server, close, origin: `http://127.0.0.1:${server.address().port}` };
  };

  afterEach(() => {
    timers.restoreAllMocks();
    timers.useRealTimers();
  });

  test('a dependency made under fake timers times out at exactly its timeout', async () => {
    timers.useFakeTimers();
    await timesOutAt(dependency('a', { timeout: { total: '1h' } }), HOUR);
  });

  test('so does one that was made and used on real timers', async () => {
    const dep = dependency('a', { timeout: { total: '10s' } });
    await dep.call(() => 1);
    timers.useFakeTimers();
    await timesOutAt(dep, 10_000);
  });

  test('the async advance drives the work, the retries and the timeout', async () => {
    timers.useFakeTimers();
    const dep = dependency('a', { timeout: { total: '1m' }, retry: { attempts: 3 } });
    const slowly = (ms, then) => new Promise((resolve) => setTimeout(resolve, ms)).then(then);
    let attempts = 0;
    const calls = [
      dep.call(() => slowly(1000, ++attempts < 3 ? fail : () => 'third'), { idempotent: true }),
      dep.call(() => slowly(59_999, () => 'in time')),
      dep.call(() => slowly(60_001, () => 'late'), { fallback: codeOf }),
    ];
    await timers.advanceTimersByTimeAsync(HOUR);
    expect(await Promise.all(calls)).toEqual(['third', 'in time', 'TIMEOUT']);
  });

  test('a cooldown ends on fake time, and its listener hears of it', async () => {
    timers.useFakeTimers();
    const dep = dependency('a', { timeout: { total: '1s' }, breaker });
    const heard = [];
    dep.on('transition', ({ to }) => heard.push(to));
    await trip(dep);
    timers.advanceTimersByTime(dep.stats().retryAfterMs - 1);
    expect(heard).toEqual(['open']);
    timers.advanceTimersByTime(1);
    expect(heard).toEqual(['open', 'half-open']);
    await dep.call(() => 1);
    expect(dep.state).toBe('closed');
  });

  test('a cooldown that began on real time ends on fake time', async () => {
    const dep = dependency('a', { timeout: { total: '1s' }, breaker });
    await trip(dep);
    timers.useFakeTimers();
    timers.advanceTimersByTime(60_000);
    expect(dep.state).toBe('half-open');
  });

  test('a jump far past the timeouts is no stall, so they open the breaker', async () => {
    timers.useFakeTimers();
    const dep = dependency('a', { timeout: { total: '1s' } });
    const calls = Array.from({ length: 12 }, () => timeOut(dep));
    timers.advanceTimersByTime(HOUR);
    expect(dep.stats()).toMatchObject({ trips: 1, timeouts: { total: 12 } });
    await Promise.all(calls);
  });

  test('timeouts work on real timers afterwards, and in each later session', async () => {
    const dep = dependency('a', { timeout: { total: 50 } });
    for (let session = 0; session < 3; session++) {
      timers.useFakeTimers();
      await timesOutAt(dep, 50);
      await dep.call(() => 1);
      timers.advanceTimersByTime(HOUR);
      timers.useRealTimers();
      const beganMs = Date.now();
      expect(await timeOut(dep)).toBe('TIMEOUT');
      expect(Date.now() - beganMs).toBeGreaterThanOrEqual(45);
    }
  });

  test('a breaker that opened after fake hours has only its cooldown left on real time', async () => {
    timers.useFakeTimers();
    const dep = dependency('a', { timeout: { total: '1s' }, breaker: { minCalls: 2, cooldown: { initial: 100 } } });
    timers.advanceTimersByTime(10 * HOUR);
    await trip(dep);
    timers.useRealTimers();
    expect(dep.stats().retryAfterMs).toBeLessThanOrEqual(150);
    await reallySleep(200);
    expect(dep.state).toBe('half-open');
  });

  test('clearAllTimers and setSystemTime neither kill timeouts nor move a cooldown', async () => {
    timers.useFakeTimers();
    const [dep, open] = ['a', 'b'].map((name) => dependency(name, { timeout: { total: '1s' }, breaker }));
    await dep.call(() => 1);
    timers.advanceTimersByTime(500);
    await trip(open);
    const { retryAfterMs } = open.stats();
    timers.clearAllTimers();
    for (const time of [Date.now() + HOUR, 0]) {
      timers.setSystemTime(time);
      expect(open.stats().retryAfterMs).toBe(retryAfterMs);
    }
    await timesOutAt(dep, 1000);
  });

  test('a call that lost its timer times out once the dependency is used again', async () => {
    timers.useFakeTimers();
    const dep = dependency('a', { timeout: { total: 50 } });
    const cleared = timeOut(dep);
    timers.clearAllTimers();
    await dep.call(() => 1);
    timers.advanceTimersByTime(50);
    expect(await cleared).toBe('TIMEOUT');

    const left = timeOut(dep);
    timers.useRealTimers();
    await dep.call(() => 1);
    expect(await left).toBe('TIMEOUT');
  });

  test('so does one that holds the only slot, although the next call is refused', async () => {
    timers.useFakeTimers();
    const dep = dependency('a', { timeout: { total: 50 }, bulkhead: { max: 1 } });
    const left = timeOut(dep);
    timers.useRealTimers();
    expect([await timeOut(dep), await left]).toEqual(['BULKHEAD_FULL', 'TIMEOUT']);
  });

  test("fake time drives a stream's read timeout", async () => {
    timers.useFakeTimers();
    const stream = dependency('a', { timeout: { read: '1m', total: '1h' } }).stream(async function* () {
      yield 'first';
      await hang();
    });
    await stream.next();
    const second = stream.next().catch((error) => error.phase);
    await timers.advanceTimersByTimeAsync(60_000);
    expect(await second).toBe('read');
  });

  test('a call that one test left hanging does not reject during the next', async () => {
    timers.useFakeTimers();
    const left = dependency('a', { timeout: { total: 10 } });
    void left.call(hang);
    timers.useRealTimers();
    await timeOut(dependency('b', { timeout: { total: 50 } }));
    expect(left.stats().timeouts.total).toBe(0);
  });

  test('background timers go on after the session', async () => {
    timers.useFakeTimers();
    const dep = dependency('a', { timeout: { total: '1s' }, breaker: { minCalls: 2, cooldown: { initial: 50 } } });
    const halfOpen = new Promise((resolve) => dep.on('transition', ({ to }) => to === 'half-open' && resolve(to)));
    await trip(dep);
    timers.useRealTimers();
    await dependency('b', { timeout: { total: '1s' } }).call(() => 1);
    expect(await halfOpen).toBe('half-open');
  });

  test('a finished call leaves no timer, and the next timer of a hanging one is its timeout', async () => {
    timers.useFakeTimers();
    const dep = dependency('a', { timeout: { total: '1s' } });
    await dep.call(() => 1);
    expect(timers.getTimerCount()).toBe(0);
    const call = timeOut(dep);
    timers.runOnlyPendingTimers();
    expect(await call).toBe('TIMEOUT');
  });

  test('a spy on setTimeout changes nothing', async () => {
    timers.useFakeTimers();
    const dep = dependency('a', { timeout: { total: '1s' } });
    timers.advanceTimersByTime(HOUR);
    await dep.call(() => 1);
    timers.spyOn(globalThis, 'setTimeout');
    await timesOutAt(dep, 1000);
  });

  test('a deadline may be a fake Date, and events have the fake time of day', async () => {
    timers.useFakeTimers({ now: 1_900_000_000_000 });
    const dep = dependency('a', { timeout: { total: '1m' } });
    const events = [];
    dep.on('call', (event) => events.push(event));
    const call = dep.call(hang, { deadline: new Date(Date.now() + 200), fallback: codeOf });
    timers.advanceTimersByTime(200);
    await call;
    expect(events).toMatchObject([{ reason: 'timeout-deadline', durationMs: 200, startedAtMs: 1_900_000_000_000 }]);
  });

  test('a stale value ages on fake time', async () => {
    timers.useFakeTimers();
    let work = () => ({ price: 1 });
    const fallback = stale({ maxAge: '1h', scope: 'shared', else: 'none' });
    const price = dependency('a', { timeout: { total: '1s' } }).operation('price', () => work(), { fallback });
    await price();
    work = fail;
    timers.advanceTimersByTime(HOUR - 1);
    expect(await price()).toStrictEqual({ price: 1 });
    timers.advanceTimersByTime(2);
    expect(await price()).toBe('none');
  });

  test('a fakeClock works while the timers are faked too', async () => {
    timers.useFakeTimers();
    const clock = testing.fakeClock();
    const call = timeOut(dependency('a', { timeout: { total: '1h' }, clock }));
    await clock.advance('1h');
    expect(await call).toBe('TIMEOUT');
  });

  test('fake time drives the read timeout of a real request', async () => {
    const { server, origin, close } = await serve(() => {});
    timers.useFakeTimers();
    const dep = http.httpDependency('a', { origin, timeout: { read: '1m', total: '1h' } });
    const call = dep.fetch('/').catch((error) => error);
    await new Promise((resolve) => server.once('request', resolve));
    timers.advanceTimersByTime(60_000);
    const error = await call;
    close();
    expect(error).toBeInstanceOf(switchgear.TimeoutError);
    expect(error.phase).toBe('read');
  });
};
