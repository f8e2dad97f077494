// An upstream is a function `(call, answer)`. It calls `answer()` for a success, `answer(error)` for a failure, or never.

/** An error as an HTTP client throws it, or a transport's error when there is no status. */
export function failure(status, retryAfterSeconds) {
  if (status === undefined) return new Error('The connection failed');
  const error = Object.assign(new Error(`The upstream answered ${status}`), { status });
  if (retryAfterSeconds !== undefined) error.headers = { 'retry-after': String(retryAfterSeconds) };
  return error;
}

/** Draws how an upstream's failures look: their `status`, and whether they are `fast` or `slow`, like a success. */
export function drawFailures(random, statuses = [500, 503, undefined]) {
  return { status: random.pick(statuses), failures: random.pick(['fast', 'slow']) };
}

/** How long a call takes to fail. */
export const failsAfterMs = (call, { failures }) => (failures === 'fast' ? call.latencyMs / 20 : call.latencyMs);

/** An upstream of unlimited capacity, which fails the calls for which `fails(call, nowMs)` holds. */
export const failingWhen = (clock, style, fails) => (call, answer) => {
  if (fails(call, clock.now())) clock.after(failsAfterMs(call, style), () => answer(failure(style.status)));
  else clock.after(call.latencyMs, answer);
};

/** An upstream of unlimited capacity that never fails. */
export const healthy = (clock) => (call, answer) => clock.after(call.latencyMs, answer);
