import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test, vi } from 'vitest';
import { fail, guarded, never, rejection } from '../../../test/support/calls.ts';
import { NotQueuedError, WriteInDoubtError, WriteRefusedError } from '../../outbox/errors.ts';
import { CircuitOpenError, TimeoutError, UpstreamFailedError, WrongOriginError } from './errors.ts';
import { unavailable } from './unavailable.ts';

const open = (ms = 7000) => new CircuitOpenError('inventory', ms);
const timeout = (phase = 'total') => new TimeoutError('inventory', phase, 100);
const wrapped = (cause, fields = {}) => Object.assign(new Error('wrapper', { cause }), fields);

const OPEN = { status: 503, retryAfterMs: 7000 };
const REFUSED = { status: 503, retryAfterMs: 1000 };
const TIMED_OUT = { status: 504, retryAfterMs: 1000 };

describe("a call's own error", () => {
  test('an open breaker gives 503, with what is left of its cooldown', async () => {
    const { dep, clock, trip } = guarded();
    await trip();
    await clock.advance('3s');
    expect(unavailable(await rejection(dep.call(never)))).toEqual(OPEN);
  });

  test('a full bulkhead gives 503 and a timeout 504, each with a wait of a second', async () => {
    const { dep, clock } = guarded({ bulkhead: { max: 1, queue: 0 } });
    const first = rejection(dep.call(never));
    expect(unavailable(await rejection(dep.call(never)))).toEqual(REFUSED);
    await clock.advance('1s');
    expect(unavailable(await first)).toEqual(TIMED_OUT);
  });

  test('a closed dependency gives 503, since another instance can answer', async () => {
    const { dep } = guarded();
    await dep.close();
    expect(unavailable(await rejection(dep.call(never)))).toEqual(REFUSED);
  });

  test.each([
    [0, 1000],
    [0.4, 1],
    [250, 250],
  ])("a breaker's wait of %d ms is given as %d", (waitMs, retryAfterMs) => {
    expect(unavailable(open(waitMs))).toEqual({ status: 503, retryAfterMs });
  });
});

test.each([
  undefined,
  null,
  'TIMEOUT',
  new Error('Request timed out.'),
  new DOMException('late', 'TimeoutError'),
  { code: 'CIRCUIT_OPEN', dependency: 'inventory', retryAfterMs: 5 },
  wrapped(new Error('down'), { status: 503 }),
  new UpstreamFailedError('inventory', 503, undefined),
  new WrongOriginError('inventory', 'a', 'b'),
  new WriteRefusedError('inventory', 'save', { status: 500, problem: 'no', mayBeApplied: false }, timeout()),
])('%s is no refusal or timeout', (error) => {
  expect(unavailable(error)).toBeUndefined();
});

describe('wrappers', () => {
  test('are searched to any usual depth, whatever they are', () => {
    expect(unavailable(wrapped({ originalError: wrapped({ metadata: { cause: open() } }) }))).toEqual(OPEN);
  });

  test("Node's AbortError has the timeout that aborted the signal", async () => {
    const error = await rejection(sleep(1000, null, { signal: AbortSignal.abort(timeout()) }));
    expect([error.name, unavailable(error)]).toEqual(['AbortError', TIMED_OUT]);
  });

  test('of several errors, a timeout gives the status and the longest wait is given, in any order', async () => {
    const errors = [open(2000), new Error('down'), timeout(), open()];
    for (const order of [errors, errors.toReversed()]) {
      const all = await rejection(Promise.any(order.map((error) => Promise.reject(error))));
      expect(unavailable(all)).toEqual({ status: 504, retryAfterMs: 7000 });
    }
  });

  test.each(['status', 'statusCode'])('one with a 4xx %s is the answer that the application chose', (field) => {
    expect(unavailable(wrapped(open(), { [field]: 404 }))).toBeUndefined();
    expect(unavailable(wrapped(open(), { [field]: 500 }))).toEqual(OPEN);
  });

  test('a cycle, an endless chain and a getter that throws end the search, and hide nothing beside them', () => {
    const cycle = new Error('cycle');
    cycle.cause = wrapped(cycle);
    const endless = () => Object.defineProperty({}, 'cause', { get: endless });
    const { proxy, revoke } = Proxy.revocable({}, {});
    revoke();
    const throwing = Object.defineProperty({}, 'cause', { get: () => proxy.anything });
    for (const odd of [cycle, endless(), proxy, throwing]) {
      expect(unavailable(odd)).toBeUndefined();
      expect(unavailable(new AggregateError([odd, open()]))).toEqual(OPEN);
    }
  });

  test('a getter that throws hides no other field of its error', () => {
    expect(unavailable(Object.defineProperty(wrapped(open()), 'detail', { get: () => null.anything }))).toEqual(OPEN);
  });
});

describe('a fallback that throws', () => {
  async function thrownBy(fallback) {
    const { dep, clock, trip } = guarded();
    await trip();
    await clock.advance('3s');
    return rejection(dep.call(fail, { fallback }));
  }

  test("an error of its own is left to the application, although the refusal becomes that error's cause", async () => {
    const error = await thrownBy(() => Promise.reject(wrapped(new Error('out of stock'))));
    expect([error.cause.cause.code, unavailable(error)]).toEqual(['CIRCUIT_OPEN', undefined]);
  });

  test('its cause, bare or wrapped, passes the refusal on', async () => {
    expect(unavailable(await thrownBy((cause) => Promise.reject(cause)))).toEqual(OPEN);
    expect(unavailable(await thrownBy((cause) => Promise.reject(wrapped(cause))))).toEqual(OPEN);
  });

  test("another dependency's timeout gives that timeout", async () => {
    expect(unavailable(await thrownBy(() => Promise.reject(timeout())))).toEqual(TIMED_OUT);
  });

  test('a second copy of the package gives the same answers', async () => {
    vi.resetModules();
    const other = await import('./unavailable.ts');
    expect(other.unavailable).not.toBe(unavailable);
    expect(other.unavailable(await thrownBy((cause) => Promise.reject(cause)))).toEqual(OPEN);
    expect(other.unavailable(await thrownBy(fail))).toBeUndefined();
  });
});

describe('a write', () => {
  const notQueued = (reason, cause) => new NotQueuedError('inventory', 'save', reason, 'no', cause);

  test.each(['full', 'unavailable', 'deadline'])('that was not queued for the reason %s gives 503', (reason) => {
    expect(unavailable(notQueued(reason))).toEqual(REFUSED);
    expect(unavailable(notQueued(reason, open()))).toEqual(OPEN);
    expect(unavailable(notQueued(reason, timeout('connect')))).toEqual(REFUSED);
  });

  test.each(['unstorable', 'key-in-use'])('that was not queued for the reason %s invites no retry', (reason) => {
    expect(unavailable(notQueued(reason, open()))).toBeUndefined();
  });

  test('in doubt invites no retry, whatever is under or beside it', () => {
    const inDoubt = new WriteInDoubtError('inventory', 'save', 'key', 'so', timeout());
    expect(unavailable(inDoubt)).toBeUndefined();
    expect(unavailable(new AggregateError([open(), wrapped(inDoubt)]))).toBeUndefined();
  });
});
