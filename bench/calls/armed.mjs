import { deepEqual, equal, ok } from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { SETTINGS } from '../guards/settings.mjs';

const PATIENCE_MS = 10_000;

/**
 * Proves that the guard that was timed has a bulkhead and a timeout, by hanging one call more than it has slots.
 * A guard with a `ceiling` tunes itself: it may stop short of that once calls are overdue, and may queue the rest.
 */
export async function checkArmed(call, state, { readsSignal, ceiling }) {
  const slots = ceiling ?? SETTINGS.slots;
  let aborted = 0;
  state.runs = 0;
  state.instead = (signal) =>
    new Promise((_, reject) => {
      signal?.addEventListener('abort', () => {
        aborted++;
        reject(signal.reason);
      });
    });

  let unanswered = slots + 1;
  // Set before the calls, so that it fires before their timeouts however busy the machine is.
  const halfway = sleep(SETTINGS.timeoutMs / 2).then(() => ({ running: state.runs, waiting: unanswered }));
  const hanging = Array.from({ length: slots + 1 }, () => call().finally(() => unanswered--));
  const patience = new AbortController();
  const answers = await Promise.race([
    Promise.all(hanging),
    sleep(PATIENCE_MS, ['no answer'], { signal: patience.signal }),
  ]);
  patience.abort();
  const { running, waiting } = await halfway;

  if (ceiling === undefined) equal(state.runs, slots, 'The bulkhead must admit as many calls as it has slots');
  else
    ok(running > 0 && running <= ceiling, `The bulkhead ran ${running} calls at once, under a ceiling of ${ceiling}`);
  deepEqual([...new Set(answers)], ['fallback'], 'The timeout must end every call that hangs');
  ok(waiting >= running, 'Something other than the timeout ended a call');
  if (readsSignal) equal(aborted, state.runs, 'The timeout must abort each signal');
}
