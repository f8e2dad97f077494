import { afterEach, describe, expect, it, vi } from 'vitest';
import { BOTH_MODES, fail, never, onDefaults, watch } from '../../../test/support/calls.ts';
import { strategy } from './strategy.ts';

const throwing = (fields) => () => Promise.reject(Object.assign(new Error('no'), fields));
const UNIQUE_VIOLATION = { name: 'error', length: 200, severity: 'ERROR', code: '23505', routine: '_bt_check_unique' };
const duplicate = throwing(UNIQUE_VIOLATION);
const quietly = (promise) => promise.catch(() => {});

afterEach(() => vi.restoreAllMocks());

describe.each(BOTH_MODES)('a %s breaker', (_, mode) => {
  const probe = async (options, makeCall) => {
    const { dep, trip, endCooldown } = onDefaults({ ...mode, ...options });
    await trip();
    await endCooldown();
    for (let i = 0; i < 3; i++) await quietly(makeCall(dep));
    return dep.state;
  };
  const byCode = (answer) => ({ classify: ({ error }) => (error?.code === 'MINE' ? answer : undefined) });

  it("stays closed on a client's errors that blame the caller, and runs no fallback", async () => {
    const { dep } = onDefaults(mode);
    for (let i = 0; i < 30; i++) await expect(dep.call(duplicate, { fallback: 1 })).rejects.toThrow('no');
    expect(dep.state).toBe('closed');
  });

  it("closes on probes that the upstream answers with the caller's mistake", async () => {
    expect(await probe({}, (dep) => dep.call(duplicate))).toBe('closed');
    expect(await probe(byCode({ verdict: 'ignored' }), (dep) => dep.call(throwing({ code: 'MINE' })))).toBe('closed');
  });

  it('does not close on a mistake that the client found without sending the call', async () => {
    const unsent = { code: 13, details: 'Request message serialization failure: no sku', metadata: new Map() };
    expect(await probe({}, (dep) => dep.call(throwing(unsent)))).toBe('half-open');
  });

  it("closes on a bare 'ignored' only if there was a response", async () => {
    const options = byCode('ignored');
    expect(await probe(options, (dep) => dep.call(throwing({ code: 'MINE', status: 200 })))).toBe('closed');
    expect(await probe(options, (dep) => dep.call(throwing({ code: 'MINE' })))).toBe('half-open');
    expect(await probe(options, (dep) => dep.call(throwing({ code: 'MINE', status: 503 })))).toBe('half-open');
  });

  it("closes on a probe whose nested operation diagnosed the caller's mistake", async () => {
    const makeCall = (dep) =>
      dep.call(() => dep.operation('inner', fail, { classify: () => ({ verdict: 'ignored' }) })());
    expect(await probe({}, makeCall)).toBe('closed');
  });
});

describe('a diagnosis', () => {
  it("outranks the error's status", async () => {
    const { dep } = onDefaults();
    await quietly(dep.call(throwing({ ...UNIQUE_VIOLATION, status: 500 })));
    expect(dep.stats()).toMatchObject({ ignored: 1, failures: 0 });
  });

  it('does not make a timeout pass as a probe', async () => {
    const classify = ({ error }) => (error?.code === 'TIMEOUT' ? { verdict: 'ignored' } : undefined);
    const { dep, clock, trip, endCooldown } = onDefaults({ classify });
    await trip();
    await endCooldown();
    for (let i = 0; i < 5; i++) {
      watch(dep.call(never));
      await clock.advance('1s');
    }
    expect(dep.state).toBe('half-open');
  });

  it('of throttling limits the rate just as a 429 does', async () => {
    const run = async (fields, options) => {
      const { dep, clock, traffic } = onDefaults(options);
      let nextAtMs = 0;
      const work = () => {
        if (clock.now() < nextAtMs) return throwing(fields)();
        nextAtMs = clock.now() + 50;
        return 'ok';
      };
      await traffic(work, { forMs: 5000, everyMs: 10 });
      const { state, rateLimit, failures } = dep.stats();
      return { state, rateLimit, failures };
    };
    const classify = ({ ok }) => (ok ? undefined : { verdict: 'failure', throttled: true });
    const diagnosed = await run({ status: 400 }, { classify });
    expect(diagnosed).toEqual(await run({ status: 429 }));
    expect(diagnosed.state).toBe('closed');
    expect(diagnosed.rateLimit).toBeLessThan(50);
  });

  it('with a wait keeps the breaker open for that long', async () => {
    const { dep, trip } = onDefaults({ classify: () => ({ verdict: 'failure', retryAfterMs: 20_000 }) });
    await trip();
    expect(dep.stats().retryAfterMs).toBeGreaterThanOrEqual(20_000);
  });

  it('with a wait puts off the retry', async () => {
    const { dep, clock } = onDefaults({ retry: {}, classify: () => ({ verdict: 'failure', retryAfterMs: 600 }) });
    const work = vi.fn(fail);
    watch(dep.call(work, { idempotent: true }));
    await clock.advance(600);
    expect(work).toHaveBeenCalledTimes(1);
    await clock.advance(50);
    expect(work).toHaveBeenCalledTimes(2);
  });

  it('reaches a strategy', async () => {
    const { dep } = onDefaults();
    const fallback = strategy(({ execute }) => ({ run: async () => ({ value: await execute([], {}, {}) }) }));
    const resultOf = (work, classify) => dep.operation('write', work, { fallback, classify })();
    const throttled = { verdict: 'failure', throttled: true, retryAfterMs: 70 };
    expect(await resultOf(fail, () => throttled)).toMatchObject({ ...throttled, diagnosed: true });
    expect(await resultOf(duplicate)).toMatchObject({ verdict: 'ignored', diagnosed: true, throttled: false });
    expect(await resultOf(fail)).toMatchObject({ verdict: 'failure', diagnosed: false, retryAfterMs: 0 });
  });

  it.each([
    [{ throttled: true }, 'an object with such a verdict'],
    [{ verdict: 'ignored', retryAfter: 5 }, 'give only verdict, throttled and retryAfterMs'],
    [{ verdict: 'ignored', throttled: true }, "the verdict 'failure'"],
    [{ verdict: 'ignored', throttled: 0 }, 'true or false'],
    [{ verdict: 'ignored', retryAfterMs: Number.NaN }, 'milliseconds, from 0'],
    [null, 'or undefined'],
  ])('such as %j is reported, and the usual rules apply', async (answer, fix) => {
    const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
    const { dep } = onDefaults({ classify: () => answer });
    await quietly(dep.call(fail));
    expect(dep.stats().failures).toBe(1);
    expect(warn.mock.calls[0][1].detail).toContain(fix);
  });
});

it('reads the status of an AWS error from its metadata', async () => {
  const classify = vi.fn();
  await quietly(onDefaults({ classify }).dep.call(throwing({ $metadata: { httpStatusCode: 404 } })));
  expect(classify.mock.calls[0][0].status).toBe(404);
});

describe("an operation's classify", () => {
  it("is asked first, and leaves the rest to the dependency's", async () => {
    const { dep } = onDefaults({ classify: () => 'failure' });
    const classify = ({ value }) => (value === 'mine' ? 'success' : undefined);
    const echo = dep.operation('echo', (_, text) => text, { classify, fallback: 'fallback' });
    expect([await echo('mine'), await echo('other')]).toEqual(['mine', 'fallback']);
    expect(await dep.call(() => 'mine', { fallback: 'fallback' })).toBe('fallback');
  });

  it('must be a function', () => {
    expect(() => onDefaults().dep.operation('echo', fail, { classify: 'ignored' })).toThrow('give a function');
  });
});
