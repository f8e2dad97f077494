import { AsyncLocalStorage } from 'node:async_hooks';
import { Readable } from 'node:stream';
import { describe, expect, it, vi } from 'vitest';
import { BOTH_MODES, fail, never, onDefaults, rejection, watch } from '../../../test/support/calls.ts';

const TIMEOUT = { read: 100, total: 1000 };

/** A dependency, and work that gives 0, 1, 2… after each of these gaps. A gap that is an error is thrown. */
function setUp(options = {}) {
  const { dep, clock, ...rest } = onDefaults({ timeout: TIMEOUT, ...options });
  const seen = { runs: 0, returns: 0, signal: undefined };
  const source =
    (...gaps) =>
    ({ signal }) => {
      Object.assign(seen, { runs: seen.runs + 1, signal });
      let index = 0;
      let stop;
      const iterator = {
        async next() {
          const gap = gaps[index];
          if (gap === undefined) return { done: true };
          if (gap instanceof Error) throw gap;
          // Like the OpenAI SDK, it ends without an error when it is closed.
          const stopped = new Promise((resolve) => (stop = resolve));
          if (await Promise.race([clock.sleep(gap), stopped])) return { done: true };
          return { value: index++, done: false };
        },
        return() {
          seen.returns++;
          stop?.(true);
          return { done: true };
        },
      };
      return { [Symbol.asyncIterator]: () => iterator };
    };
  /** Reads a stream for `forMs`, pausing after each item, and gives its items and its error. */
  const read = async (stream, { pauseMs = 0, forMs = 2000 } = {}) => {
    const items = [];
    const reading = watch(
      (async () => {
        for await (const item of stream) {
          items.push(item);
          if (pauseMs > 0) await clock.sleep(pauseMs);
        }
      })(),
    );
    await clock.advance(forMs);
    expect(reading.settled).toBe(true);
    return { items, error: reading.error };
  };
  const first = async (stream) => {
    const item = stream.next();
    await clock.advance(10);
    return (await item).value;
  };
  return { dep, clock, seen, source, read, first, active: () => dep.stats().bulkhead.active, ...rest };
}

it('holds nothing until it is read, then one slot to its end, and is one success', async () => {
  const { dep, clock, seen, source, read, first, active } = setUp();
  const stream = dep.stream(source(10, 90, 90));
  await clock.advance(5000);
  expect([seen.runs, active()]).toEqual([0, 0]);
  expect([await first(stream), active(), dep.stats().calls]).toEqual([0, 1, 0]);
  expect(await read(stream)).toEqual({ items: [1, 2] });
  expect(dep.stats()).toMatchObject({ calls: 1, successes: 1, bulkhead: { active: 0 } });
  expect(seen.signal.aborted).toBe(false);
});

it('answers calls of next() that overlap in order', async () => {
  const stream = setUp().dep.stream(async () => ['a', 'b']);
  const results = await Promise.all([stream.next(), stream.next(), stream.next(), stream.next()]);
  expect(results.map(({ value, done }) => value ?? done)).toEqual(['a', 'b', true, true]);
});

it.each([
  ['the first item', [101], [], 'read'],
  ['a gap', [10, 10, 101], [0, 1], 'read'],
  ['all items', Array(20).fill(90), [...Array(11).keys()], 'total'],
])('fails, and closes its source, when %s takes too long', async (_, gaps, items, phase) => {
  const { dep, seen, source, read } = setUp();
  expect(await read(dep.stream(source(...gaps)))).toMatchObject({ items, error: { code: 'TIMEOUT', phase } });
  expect(dep.stats()).toMatchObject({ calls: 1, failures: 1, timeouts: { [phase]: 1 }, bulkhead: { active: 0 } });
  expect([seen.signal.aborted, seen.returns]).toEqual([true, 1]);
});

it('closes a source that the work gives only after the timeout', async () => {
  const { dep, clock, read, active } = setUp();
  const late = Readable.from(['a']);
  expect(await read(dep.stream(() => clock.sleep(500).then(() => late)))).toMatchObject({ error: { phase: 'read' } });
  expect([late.destroyed, active()]).toEqual([true, 0]);
});

it.each([
  ['Node stream', (closed) => new Readable({ read() {}, destroy: (_, done) => done(closed()) })],
  ['web stream', (closed) => new ReadableStream({ cancel: () => void closed() })],
])('closes a %s that has stalled, with a read pending', async (_, make) => {
  const { dep, read, active } = setUp();
  const closed = vi.fn(() => new Error('aborted'));
  expect((await read(dep.stream(() => make(closed)))).error.phase).toBe('read');
  expect(closed).toHaveBeenCalledOnce();
  await vi.waitFor(() => expect(active()).toBe(0));
});

it('keeps the slot of a source that ignores being closed, until it is written off', async () => {
  const { dep, clock, read, active } = setUp();
  await read(
    dep.stream(async function* () {
      yield await never();
    }),
  );
  expect(active()).toBe(1);
  await clock.advance('1m');
  expect(active()).toBe(0);
});

describe('an error in mid-stream', () => {
  it('is a failure, with no retry and no fallback', async () => {
    const { dep, seen, source, read } = setUp({ retry: {} });
    const error = new Error('reset');
    const stream = dep.stream(source(10, error), { idempotent: true, fallback: ['sorry'] });
    expect(await read(stream)).toEqual({ items: [0], error });
    expect([seen.runs, seen.returns]).toEqual([1, 1]);
    expect(dep.stats()).toMatchObject({ calls: 1, failures: 1, fallbacks: 0 });
    expect((await stream.next()).done).toBe(true);
  });

  it('goes through classify', async () => {
    const { dep, source, read } = setUp({ classify: ({ error }) => (error ? { verdict: 'ignored' } : undefined) });
    expect((await read(dep.stream(source(10, new Error('mine'))))).error.message).toBe('mine');
    expect(dep.stats()).toMatchObject({ ignored: 1, failures: 0 });
  });
});

describe('before the first item', () => {
  it('a stall is retried, and the abandoned attempt gives nothing', async () => {
    const { dep, clock, read } = setUp({ retry: {} });
    const delays = [120, 90];
    const work = async function* () {
      const delayMs = delays.shift();
      await clock.sleep(delayMs);
      yield delayMs;
    };
    expect(await read(dep.stream(work, { idempotent: true }))).toEqual({ items: [90] });
  });

  it.each([
    ['a list', ['sorry']],
    ['a function of the cause', async ({ message }) => [message === 'down' && 'sorry']],
    [
      'an async generator',
      async function* () {
        yield 'sorry';
      },
    ],
  ])('the fallback answers, as %s', async (_, fallback) => {
    const { dep, read } = setUp();
    expect(await read(dep.stream(fail, { fallback }))).toEqual({ items: ['sorry'] });
    expect(dep.stats()).toMatchObject({ failures: 1, fallbacks: 1 });
  });

  it('a refusal is thrown, or answered by a fallback, which a break closes', async () => {
    const { dep, seen, source, first } = setUp({ force: 'open' });
    await expect(dep.stream(fail).next()).rejects.toMatchObject({ code: 'CIRCUIT_OPEN' });
    const stream = dep.stream(fail, { fallback: () => source(10, 10)({}) });
    expect(await first(stream)).toBe(0);
    await stream.return();
    expect(seen.returns).toBe(1);
  });
});

describe('a consumer', () => {
  it('that breaks closes the source, and is a success with its slot free at once', async () => {
    const { dep } = setUp();
    const seen = {};
    const work = async function* ({ signal }) {
      try {
        yield* [1, 2];
      } finally {
        seen.aborted = signal.aborted;
      }
    };
    for await (const _ of dep.stream(work)) break;
    expect(seen.aborted).toBe(true);
    expect(dep.stats()).toMatchObject({ calls: 1, successes: 1, bulkhead: { active: 0 } });
  });

  it('that leaves with a next() pending ends that, and is no failure', async () => {
    const { dep, clock, seen, source, first } = setUp();
    const stream = dep.stream(source(10, 500));
    await first(stream);
    const pending = stream.next();
    await clock.advance(90);
    await stream[Symbol.asyncDispose]();
    expect([(await pending).done, seen.returns, dep.stats().successes]).toEqual([true, 1, 1]);
  });

  it('that leaves the queue, or the wait for a retry, starts no work', async () => {
    const { dep, clock, seen, source } = setUp({ retry: {}, bulkhead: { max: 1, queue: 1 } });
    const streams = [dep.stream(source(new Error('down')), { idempotent: true }), dep.stream(source(1))];
    const pending = streams.map((stream) => stream.next());
    await streams[1].return();
    await clock.advance(1);
    await streams[0].return();
    await clock.advance(2000);
    expect([seen.runs, dep.stats().bulkhead.active]).toEqual([1, 0]);
    expect((await Promise.all(pending)).map(({ done }) => done)).toEqual([true, true]);
  });

  it('waits no more than a second for a clean-up that hangs', async () => {
    const { dep, clock, first } = setUp();
    const iterator = { next: async () => ({ value: 1 }), return: never };
    const stream = dep.stream(() => ({ [Symbol.asyncIterator]: () => iterator }));
    await first(stream);
    const leaving = watch(stream.return());
    await clock.advance(1000);
    expect([leaving.settled, dep.stats().failures]).toEqual([true, 0]);
  });

  it('may be slower than the read timeout', async () => {
    const { dep, source, read } = setUp();
    expect(await read(dep.stream(source(10, 10, 10)), { pauseMs: 250 })).toEqual({ items: [0, 1, 2] });
  });

  it('that is away at the total timeout gets it at its next next(), and is no failure', async () => {
    const { dep, clock, seen, source } = setUp();
    const stream = dep.stream(source(...Array(20).fill(90)));
    for (let i = 0; i < 10; i++) watch(stream.next());
    await clock.advance(1000);
    expect(dep.stats()).toMatchObject({ cancelled: 1, failures: 0, bulkhead: { active: 0 } });
    expect([seen.signal.aborted, seen.returns]).toEqual([true, 1]);
    expect(await rejection(stream.next())).toMatchObject({ code: 'TIMEOUT', phase: 'total' });
  });

  it("gets its signal's reason", async () => {
    const { dep, source, first } = setUp();
    const controller = new AbortController();
    const stream = dep.stream(source(10, 10), { signal: controller.signal });
    await first(stream);
    controller.abort('gone');
    expect([await rejection(stream.next()), dep.stats().cancelled]).toEqual(['gone', 1]);
  });

  it('keeps its async context, and its calls are not part of the stream', async () => {
    const { dep } = setUp({ operations: { long: { timeout: { total: '1m' } } } });
    const storage = new AsyncLocalStorage();
    const work = async function* () {
      for (const _ of [1, 2]) yield storage.getStore();
    };
    await storage.run('mine', async () => {
      for await (const item of dep.stream(work, { operation: 'long' })) expect(await dep.call(() => item)).toBe('mine');
    });
    expect(dep.stats().calls).toBe(3);
  });
});

describe.each(BOTH_MODES)('with a %s breaker', (mode, options) => {
  it('flowing data passes a probe', async () => {
    const { dep, source, first, trip, endCooldown } = setUp(options);
    await trip();
    await endCooldown();
    for (let i = 0; i < 3; i++) await first(dep.stream(source(10, 10)));
    expect(dep.state).toBe('closed');
  });

  it('ten streams that stall after their first item open it', async () => {
    const { dep, source, read } = setUp(options);
    for (let i = 0; i < 10; i++) await read(dep.stream(source(10, 500)), { forMs: 110 });
    expect(dep.stats().trips).toBe(1);
  });

  it('long streams beside quick calls look like no hang, overload or slow call', async () => {
    const breaker = mode === 'fixed' ? { slow: { after: 200, rate: 0.1 } } : {};
    const { dep, clock, source } = setUp({ timeout: { read: 100, total: 5000 }, breaker });
    const drain = async () => {
      for await (const _ of dep.stream(source(...Array(50).fill(90))));
    };
    for (let i = 0; i < 100; i++) {
      watch(drain());
      if (i % 20 === 0) watch(dep.call(() => clock.sleep(5)));
      await clock.advance(100);
    }
    await clock.advance(5000);
    expect(dep.stats()).toMatchObject({ successes: 105, trips: 0, bulkhead: { limit: 100 } });
  });
});

it('a mistake in its use is a TypeError, which neither the breaker nor a fallback sees', async () => {
  const { dep } = setUp();
  expect(() => dep.stream(Readable.from([]))).toThrow('the work is not a function');
  expect(() => dep.stream(fail, { fallback: null })).toThrow('the fallback of a stream gave null; give its items');
  expect(() => dep.stream(fail, { timeout: 1 })).toThrow('is not an option');
  await expect(dep.stream(() => 5, { fallback: [] }).next()).rejects.toThrow('the work of a stream gave 5');
  expect(dep.stats()).toMatchObject({ failures: 0, bulkhead: { active: 0 } });
});
