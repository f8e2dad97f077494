import { Readable } from 'node:stream';
import { describe, expect, test, vi } from 'vitest';
import { fail, guarded, never, rejection, watch } from '../../../test/support/calls.ts';
import { CircuitOpenError, SwitchgearError, TimeoutError, UpstreamFailedError } from '../../index.ts';

const fallback = (cause) => ({ cause });
const errorWith = (fields) => Object.assign(new Error('no'), fields);

describe('what a result means', () => {
  test('a value is a success, also from work that is not async', async () => {
    const { dep } = guarded();
    expect(await dep.call(() => 7, { fallback })).toBe(7);
    expect(dep.stats()).toMatchObject({ calls: 1, successes: 1, fallbacks: 0, bulkhead: { active: 0 } });
  });

  test.each([
    new Error('down'),
    undefined,
    'text',
    errorWith({ status: 503 }),
    errorWith({ statusCode: 429 }),
    errorWith({ response: { status: 408 } }),
    errorWith({ status: 200 }),
  ])('a thrown %j is a failure, and passes through unwrapped', async (thrown) => {
    const { dep } = guarded();
    const work = () => {
      throw thrown;
    };
    expect(await rejection(dep.call(work))).toBe(thrown);
    expect((await dep.call(work, { fallback })).cause).toBe(thrown);
    expect(dep.stats()).toMatchObject({ failures: 2, fallbacks: 1 });
  });

  test.each([{ status: 404 }, { statusCode: 400 }, { response: { status: 422 } }])(
    'an error with %j reaches the caller, with no fallback and nothing for the breaker',
    async (fields) => {
      const { dep } = guarded();
      const error = errorWith(fields);
      expect(await rejection(dep.call(() => Promise.reject(error), { fallback }))).toBe(error);
      expect(dep.stats()).toMatchObject({ ignored: 1, fallbacks: 0, window: { calls: 0 } });
    },
  );

  test.each([new Response(null, { status: 503 }), { statusCode: 503, headers: {}, body: Readable.from([]) }])(
    'a 503 returned as a value is a failure: case %#',
    async (response) => {
      const { dep } = guarded();
      expect(await dep.call(() => response)).toBe(response);
      const { cause } = await dep.call(() => response, { fallback });
      expect(cause).toBeInstanceOf(UpstreamFailedError);
      expect([cause.status, cause.value, dep.stats().failures]).toEqual([503, response, 2]);
    },
  );

  class Entity {
    status = 500;
    headers = new Map();
    toJSON() {}
  }
  test.each([
    { id: 1, status: 500 },
    { status: 500 },
    { status: 500, headers: { a: '1' }, body: 'x' },
    { statusCode: 503, headers: {}, body: Buffer.from('x'), config: {}, request: {} },
    new Entity(),
  ])('a row that looks like a response is a plain value: case %#', async (row) => {
    const { dep } = guarded();
    expect([await dep.call(() => row, { fallback }), dep.stats().successes]).toEqual([row, 1]);
  });

  test('a value whose getters throw is still delivered', async () => {
    const value = Object.defineProperty({}, 'status', { get: () => JSON.parse('{') });
    expect((await guarded().dep.call(() => value)) === value).toBe(true);
  });

  test('a fallback that throws rejects the call with its error', async () => {
    await expect(guarded().dep.call(fail, { fallback: () => JSON.parse('{') })).rejects.toThrow(SyntaxError);
  });
});

describe('classify', () => {
  test('overrides the verdict on values, errors and timeouts', async () => {
    const classify = ({ ok, value, error }) => {
      if (ok) return value.degraded ? 'failure' : undefined;
      return error.code === 'TIMEOUT' ? 'ignored' : 'success';
    };
    const { dep, clock } = guarded({ classify });
    expect((await dep.call(() => ({ degraded: true }), { fallback })).cause.code).toBe('UPSTREAM_FAILED');
    expect(await dep.call(() => ({}), { fallback })).toEqual({});
    await expect(dep.call(fail, { fallback })).rejects.toThrow('down');
    const late = watch(dep.call(never, { fallback }));
    await clock.advance('1s');
    expect(late.error).toBeInstanceOf(TimeoutError);
    expect(dep.stats()).toMatchObject({ failures: 1, successes: 2, ignored: 1 });
  });

  test.each([() => JSON.parse('{'), () => true, async () => JSON.parse('{')])(
    'one that throws or returns nonsense leaves the usual rules, and is reported once: case %#',
    async (classify) => {
      const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
      const { dep } = guarded({ classify });
      expect([await dep.call(() => 1), await dep.call(fail, { fallback: () => 2 })]).toEqual([1, 2]);
      expect(warn).toHaveBeenCalledOnce();
      warn.mockRestore();
    },
  );
});

describe('errors', () => {
  test('a refusal is typed, names its dependency and says when to try again', async () => {
    const { dep, clock, trip } = guarded();
    await trip();
    await clock.advance('4s');
    const error = await rejection(dep.call(never));
    expect([
      error instanceof CircuitOpenError,
      error instanceof SwitchgearError,
      error instanceof TimeoutError,
    ]).toEqual([true, true, false]);
    expect(error).toMatchObject({
      name: 'CircuitOpenError',
      code: 'CIRCUIT_OPEN',
      dependency: 'inventory',
      retryAfterMs: 6000,
    });
    expect(new Error('other').stack).toContain('\n    at ');
  });

  test.each([
    [Promise.resolve(1), {}, 'the work is not a function'],
    [never, { fallback: Promise.resolve(5) }, 'fallback is a promise'],
    [never, { signal: new AbortController() }, 'give an AbortSignal'],
    [never, { timeout: 10 }, "'timeout' is not an option of a call"],
    [never, { deadline: 'soon' }, "deadline is 'soon'"],
  ])('misuse rejects at once and takes no slot: case %#', async (work, options, message) => {
    const { dep } = guarded();
    await expect(dep.call(work, options)).rejects.toThrow(message);
    expect(dep.stats()).toMatchObject({ calls: 0, bulkhead: { active: 0 } });
  });
});

describe('operations', () => {
  const setUp = () => {
    const { dep, ...rest } = guarded();
    const price = dep.operation('price', (_, sku) => (sku === 'bad' ? fail() : 5), {
      fallback: (_, sku) => `no ${sku}`,
    });
    return { dep, price, ...rest };
  };

  test('pass their arguments to the work and the fallback, and say where a value came from', async () => {
    const { price } = setUp();
    expect([await price('a'), await price('bad')]).toEqual([5, 'no bad']);
    expect(await price.sourced('a')).toEqual({ source: 'live', value: 5 });
    expect(await price.sourced('bad')).toEqual({ source: 'default', value: 'no bad', cause: new Error('down') });
  });

  test("take a caller's signal or deadline, and name themselves in events", async () => {
    const { dep, price } = setUp();
    const names = [];
    dep.on('call', ({ operation }) => names.push(operation));
    expect(await rejection(price.with({ signal: AbortSignal.abort('left') })('a'))).toBe('left');
    expect(await price.with({ deadline: 0 })('a')).toBe('no a');
    expect([await price('a'), names]).toEqual([5, ['price', 'price', 'price']]);
  });

  test('refuse a misspelt option when they are made', () => {
    expect(() => guarded().dep.operation('a', never, { fallBack: never })).toThrow("'fallBack' is not an option");
  });
});
