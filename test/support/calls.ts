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
