import { AsyncLocalStorage } from 'node:async_hooks';
import { getEventListeners } from 'node:events';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { fail, guarded, never, rejection, watch } from '../../../test/support/calls.ts';
import { CircuitOpenError, NotSentError } from '../../index.ts';

afterEach(() => vi.restoreAllMocks());

const SAFE = { idempotent: true };

/** A dependency with retries, and work that throws these errors in turn and then succeeds. */
function flaky(errors, { retry = {}, ...options } = {}) {
  const all = guarded({ retry, ...options });
  const attempts = [];
  const work = async (context) => {
    attempts.push({ atMs: all.clock.now(), context, key: context.idempotencyKey });
    if (attempts.length <= errors.length) throw errors[attempts.length - 1];
    return 'live';
  };
  const call = async (given = SAFE) => {
    const seen = watch(all.dep.call(work, given));
    await all.clock.advance('5s');
    return seen;
  };
  return { ...all, attempts, work, call };
}

const errors = (count) => Array.from({ length: count }, (_, index) => new Error(`down ${index + 1}`));

test('two failures and then a success give the real result, and while open there is one refusal and no retry', async () => {
  const { dep, attempts, call, trip } = flaky(errors(2));
  expect(await call({ ...SAFE, fallback: 'fallback' })).toMatchObject({ value: 'live' });
  expect(dep.stats()).toMatchObject({ failures: 2, successes: 1, fallbacks: 0, retries: { sent: 2 } });

  await trip();
  expect(await call()).toMatchObject({ error: { code: 'CIRCUIT_OPEN' } });
  expect([attempts.length, dep.stats().refused]).toEqual([3, 1]);
});

test('retries are off unless asked for', async () => {
  const { dep, clock } = guarded();
  const work = vi.fn(fail);
  watch(dep.call(work, SAFE));
  await clock.advance('5s');
  expect(work).toHaveBeenCalledOnce();
});

test('after the last attempt, the fallback runs once with the last failure', async () => {
  const { dep, call } = flaky(errors(5));
  expect(await call({ ...SAFE, fallback: (cause) => cause.message })).toMatchObject({ value: 'down 3' });
  expect(dep.stats()).toMatchObject({ calls: 3, fallbacks: 1 });
});

test('each attempt has its own signal and number, and all share one idempotency key and the async context', async () => {
  const { dep, clock, attempts, work } = flaky(errors(2));
  const storage = new AsyncLocalStorage();
  const [numbers, stores] = [[], []];
  dep.on('call', ({ attempt }) => numbers.push(attempt));
  storage.run('caller', () => dep.call((context) => stores.push(storage.getStore()) && work(context), SAFE));
  await clock.advance('1s');
  expect([numbers, stores]).toEqual([[1, 2, 3], Array(3).fill('caller')]);
  expect(new Set(attempts.map(({ context }) => context.signal)).size).toBe(3);
  expect(new Set(attempts.map(({ key }) => key)).size).toBe(1);
});

describe('what is never retried', () => {
  const refused = Object.assign(new Error('refused'), { syscall: 'connect', code: 'ECONNREFUSED' });

  test.each([
    ['work that is not declared idempotent', new Error('down'), {}],
    ['the same where a connection was refused, since it may have written before', refused, {}],
    ['a 404', { status: 404 }, SAFE],
    ["another dependency's refusal", new CircuitOpenError('other', 5), SAFE],
  ])('%s', async (_, error, options) => {
    const { attempts, call } = flaky([error]);
    expect([(await call(options)).error, attempts.length]).toEqual([error, 1]);
  });

  test('but work that says that it sent nothing is', async () => {
    expect(await flaky([new NotSentError(refused)]).call({})).toMatchObject({ value: 'live' });
  });

  test('a probe, or a call while it ramps up', async () => {
    const { dep, clock, trip, attempts, call } = flaky(errors(1), { breaker: { probes: 1, rampUp: '1m' } });
    await trip();
    await clock.advance('10s');
    await dep.call(() => 1);
    expect([(await call()).error.message, attempts.length, dep.state]).toEqual(['down 1', 1, 'closed']);
  });

  test('the failure that opens the breaker, whose caller gets that failure at once', async () => {
    const { dep } = flaky([], { breaker: { minCalls: 1 } });
    expect((await rejection(dep.call(fail, SAFE))).message).toBe('down');
  });
});

describe('the wait', () => {
  test.each([
    [0, [0, 100, 300, 550]],
    [1, [0, 50, 150, 275]],
  ])('doubles up to its cap, and with a chance of %d the attempts come at %j', async (chance, times) => {
    vi.spyOn(Math, 'random').mockReturnValue(chance);
    const retry = { attempts: 4, backoff: { initial: 100, max: 250 } };
    const { attempts, call } = flaky(errors(3), { retry, breaker: { minCalls: 10 } });
    await call();
    expect(attempts.map(({ atMs }) => atMs)).toEqual(times);
  });

  test.each([
    ['seconds in a plain object', { headers: { 'retry-after': '2' } }],
    ['Headers on a response', { response: { headers: new Headers({ 'Retry-After': '2' }) } }],
    [
      "a date, by the upstream's own clock",
      { headers: { 'retry-after': 'Mon, 01 Jan 2001 00:00:02 GMT', date: 'Mon, 01 Jan 2001 00:00:00 GMT' } },
    ],
  ])('honours Retry-After as %s', async (_, rest) => {
    const { attempts, call } = flaky([{ status: 429, ...rest }], { timeout: { total: '4s' } });
    await call();
    expect(attempts[1].atMs).toSatisfy((ms) => ms >= 2025 && ms <= 2050);
  });

  test.each(['soon', '-5', '', 'Mon, 01 Jan 2001 00:00:00 GMT'])('takes Retry-After: %j as none', async (text) => {
    const { attempts, call } = flaky([{ status: 503, headers: { 'retry-after': text } }]);
    await call();
    expect(attempts[1].atMs).toSatisfy((ms) => ms >= 25 && ms <= 50);
  });

  test.each([
    ['the total timeout', { status: 503, headers: { 'retry-after': '1' } }, SAFE],
    ["the caller's deadline", new Error('down'), { ...SAFE, deadline: 110 }],
  ])('is not begun if it would leave too little of %s', async (_, error, options) => {
    const { dep, work } = flaky([error]);
    expect(await rejection(dep.call(work, options))).toBe(error);
  });

  test('holds no slot, and a retry that finds none gives the failure before it, not a refusal', async () => {
    const { dep, clock, work } = flaky(errors(1), { bulkhead: { max: 1 } });
    const first = watch(dep.call(work, SAFE));
    await clock.advance(1);
    const second = watch(dep.call(never));
    await clock.advance(100);
    expect([first.error.message, second.settled]).toEqual(['down 1', false]);
  });

  test.each([
    ['the breaker opens', (dep) => dep.force('open')],
    ['the dependency is closed', (dep) => dep.close()],
  ])('ends in the failure before it if %s meanwhile', async (_, change) => {
    const { dep, clock, work, attempts } = flaky(errors(1));
    const seen = watch(dep.call(work, SAFE));
    await clock.advance(1);
    change(dep);
    await clock.advance(100);
    expect([seen.error.message, attempts.length, dep.stats().refused]).toEqual(['down 1', 1, 0]);
    await dep.close();
  });

  test('is not sat out by close()', async () => {
    const { dep, clock, work } = flaky(errors(1));
    const call = rejection(dep.call(work, SAFE));
    await clock.advance(1);
    await dep.close();
    expect((await call).message).toBe('down 1');
  });

  test('ends at once when the caller cancels, and leaves no listener', async () => {
    const { dep, clock, work, attempts } = flaky(errors(1));
    const caller = new AbortController();
    const call = dep.call(work, { ...SAFE, signal: caller.signal, fallback: 0 });
    await clock.advance(1);
    caller.abort('gone');
    expect(await rejection(call)).toBe('gone');
    await clock.advance('1s');
    expect([attempts.length, getEventListeners(caller.signal, 'abort')]).toEqual([1, []]);
    await dep.close();
  });
});

test('the total timeout covers all the attempts', async () => {
  const { dep, clock } = guarded({ retry: {} });
  const works = [() => clock.sleep(600).then(fail), never];
  const seen = watch(dep.call(() => works.shift()(), SAFE));
  await clock.advance(999);
  expect([works, seen.settled]).toEqual([[], false]);
  await clock.advance(1);
  expect(seen.error).toMatchObject({ code: 'TIMEOUT', phase: 'total' });
});

test.each([5, 100, 1000])(
  'at %d calls a second, a long calm saves up so little that an outage gets at most 1.2 times the calls',
  async (rate) => {
    const { dep, clock } = guarded({ retry: {}, force: 'closed', bulkhead: { max: 1000 } });
    let [down, sent] = [false, 0];
    const offer = async (seconds) => {
      for (let tick = 0; tick < seconds * 5; tick++) {
        for (let i = 0; i < rate / 5; i++) dep.call(() => (down ? ++sent && fail() : 0), { ...SAFE, fallback: 0 });
        await clock.advance(200);
      }
    };
    await offer(20);
    down = true;
    await offer(6);
    expect(sent / (6 * rate)).toSatisfy((load) => load > 1.08 && load <= 1.2);
    expect(dep.stats().retries.overBudget).toBeGreaterThan(0);
  },
);
