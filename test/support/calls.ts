import { expect } from 'vitest';
import { dependency } from '../../src/index.ts';
import { fakeClock } from '../../src/testing/index.ts';

/** A dependency on a fake clock that opens after 4 failures, for exactly 10 s. */
export function guarded({ breaker, ...options } = {}) {
  const clock = fakeClock();
  const dep = dependency('inventory', {
    timeout: { total: '1s' },
    breaker: { minCalls: 4, cooldown: { initial: '10s', jitter: 0 }, ...breaker },
    clock,
    ...options,
  });
  const trip = async () => {
    while (dep.state === 'closed') await dep.call(fail).catch(() => {});
  };
  return { dep, clock, trip };
}

export const never = () => new Promise(() => {});
export const fail = () => Promise.reject(new Error('down'));

/** Work that ends only when its signal aborts. */
export const untilAborted = ({ signal }) =>
  new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));

/** Lets a test look at a promise without waiting for it. */
export function watch(promise) {
  const seen = { settled: false };
  promise.then(
    (value) => Object.assign(seen, { settled: true, value }),
    (error) => Object.assign(seen, { settled: true, error }),
  );
  return seen;
}

/** The error that a promise rejects with. */
export const rejection = (promise) =>
  promise.then(
    (value) => Promise.reject(new Error(`Expected a rejection, and got ${value}`)),
    (error) => error,
  );

/** A dependency on a fake clock, with nothing set but a timeout of 1 s and whatever is given. */
export function onDefaults(options = {}) {
  const clock = fakeClock();
  const dep = dependency('inventory', { timeout: { total: '1s' }, clock, ...options });
  const stateOf = (key) => (key === undefined ? dep.state : dep.stateOf(key));
  /** Makes a call every `everyMs` for `forMs`, and gives what has become of each. */
  const traffic = async (work, { forMs, everyMs = 100, ...callOptions }) => {
    const calls = [];
    for (let ms = 0; ms < forMs; ms += everyMs) {
      calls.push(watch(dep.call(work, callOptions)));
      await clock.advance(everyMs);
    }
    return calls;
  };
  /** Fails calls until the breaker opens. */
  const trip = async (callOptions = {}) => {
    for (let i = 0; i < 100 && stateOf(callOptions.key) === 'closed'; i++)
      await dep.call(fail, callOptions).catch(() => {});
    expect(stateOf(callOptions.key)).toBe('open');
  };
  const endCooldown = () => clock.advance(dep.stats().retryAfterMs);
  return { dep, clock, traffic, trip, endCooldown };
}

/** The options for each mode, of the breaker and the bulkhead alike. */
export const BOTH_MODES = [
  ['self-tuning', {}],
  ['fixed', { breaker: { mode: 'fixed' }, bulkhead: { mode: 'fixed' } }],
];

/** Collects a dependency's events of one kind. */
export function heard(dep, name) {
  const events = [];
  dep.on(name, (event) => events.push(event));
  return events;
}
