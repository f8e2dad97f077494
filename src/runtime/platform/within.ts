import { formatDuration } from '../../config/duration.ts';
import type { Clock } from '../../config/options.ts';

/** Whether `await` would wait for this value. */
export function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | null | undefined)?.then === 'function';
}

/** What `within` rejects with when its limit ends the wait. The clock can't show that, as a timer may fire early. */
export class NoAnswerError extends Error {}

/** Waits for a promise that no dependency's timeout covers, such as a store's answer, and rejects after `limitMs`. */
export function within<T>(clock: Clock, limitMs: number, answer: T | PromiseLike<T>): Promise<T> {
  if (!isThenable(answer)) return Promise.resolve(answer);
  return new Promise((resolve, reject) => {
    const timer = clock.wakeAt(clock.now() + limitMs, () =>
      reject(new NoAnswerError(`no answer came within ${formatDuration(limitMs)}`)),
    );
    Promise.resolve(answer as PromiseLike<T>)
      .then(resolve, reject)
      .finally(() => timer.cancel());
  });
}
