import { deepEqual, equal, ok } from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { SETTINGS } from '../guards/settings.mjs';

const { slots, timeoutMs } = SETTINGS;
const PATIENCE_MS = 10_000;

/** Proves that the guard that was timed has a bulkhead and a timeout, by hanging one call more than it has slots. */
export async function checkArmed(call, state, readsSignal) {
  let aborted = 0;
  state.runs = 0;
  state.instead = (signal) =>
    new Promise((_, reject) => {
      signal?.addEventListener('abort', () => {
        aborted++;
        reject(signal.reason);
      });
    });

  const beganMs = performance.now();
  const hanging = Array.from({ length: slots }, () => call());
  const firstEndedMs = Promise.race(hanging).then(() => performance.now());
  const patience = new AbortController();
  const answers = await Promise.race([
    Promise.all([...hanging, call()]),
    sleep(PATIENCE_MS, ['no answer'], { signal: patience.signal }),
  ]);
  patience.abort();

  equal(state.runs, slots, 'The bulkhead must admit as many calls as it has slots');
  deepEqual([...new Set(answers)], ['fallback'], 'The timeout must end every call that hangs');
  ok((await firstEndedMs) - beganMs > timeoutMs / 2, 'Something other than the timeout ended a call');
  if (readsSignal) equal(aborted, slots, 'The timeout must abort each signal');
}
