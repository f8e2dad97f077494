import { setImmediate as turn } from 'node:timers/promises';

/**
 * Makes calls for about `forMs`, and gives how many. It throws unless each resolves to `expected.value`, or rejects
 * with an error that `expected.error` accepts.
 */
export async function drive(call, expected, { forMs, inFlight = 1, batch = 10_000 }) {
  async function lane() {
    for (let left = batch / inFlight; left > 0; left--) {
      let result;
      try {
        result = await call();
      } catch (error) {
        if (expected.error?.(error)) continue;
        throw error;
      }
      if (expected.error !== undefined || result !== expected.value) throw new Error(`A call gave ${result}`);
    }
  }

  let calls = 0;
  for (const untilMs = performance.now() + forMs; performance.now() < untilMs; calls += batch) {
    await Promise.all(Array.from({ length: inFlight }, lane));
    // The event loop turns between batches, as it would in a service, so that timers and I/O get to run.
    await turn();
  }
  return calls;
}
