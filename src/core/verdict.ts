/** What a finished call tells the breaker about its dependency. */
export type Verdict = 'success' | 'failure' | 'ignored';

/** How a call ended: with a verdict, given up by its caller, or never sent. */
export type Outcome = Verdict | 'cancelled' | 'refused';

/** Judges an HTTP status: a 4xx is the caller's mistake, unless it says that the upstream is slow or overloaded. */
export function verdictOfStatus(status: number): Verdict {
  if (status < 400) return 'success';
  return status >= 500 || status === 408 || status === 429 ? 'failure' : 'ignored';
}

/** The verdict without `classify`. An error is a failure unless its status blames the caller. */
export function defaultVerdict(ok: boolean, status: number | undefined): Verdict {
  if (status !== undefined && status >= 400) return verdictOfStatus(status);
  return ok ? 'success' : 'failure';
}

/**
 * Whether a cancelled call ran long enough to count as a hang. Without this rule, callers that give up before the
 * timeout would hide a hanging upstream from the breaker.
 */
export function looksHung(waitedMs: number, timeoutMs: number): boolean {
  return waitedMs * 2 >= timeoutMs;
}
