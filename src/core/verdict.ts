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

/** What a client's error, or the user's `classify`, says of a call. */
export interface Diagnosis {
  /** Whose fault it is: `ignored` for the caller's mistake, and `failure` for the upstream's. */
  readonly verdict: Verdict;
  /** Whether the upstream refused the call because it gets too many. Such a call is a failure. */
  readonly throttled?: boolean | undefined;
  /** The wait that the upstream asked for. */
  readonly retryAfterMs?: number | undefined;
}

/** What is known of a finished call besides its verdict. */
export interface Detail {
  readonly status?: number | undefined;
  /** Whether a call that is `ignored` got its answer from the upstream, whatever its status. */
  readonly answered?: boolean | undefined;
  /** Whether a failed call was refused because the upstream gets too many, whatever its status. */
  readonly throttled?: boolean | undefined;
  /** The wait that a failed call's answer asked for, as with `Retry-After`. */
  readonly retryAfterMs?: number | undefined;
  /** Whether the call was cut off before the upstream had answered. */
  readonly timedOut?: boolean | undefined;
  /** The longest wait for headers or data, where `timeout.read` applies to it. */
  readonly longestReadMs?: number | undefined;
  /** Whether its answer was a stream, and was reported as flowing before it ended. */
  readonly flowed?: boolean | undefined;
  /** Whether it had more time than this breaker's other calls, so that its duration must not be held against theirs. */
  readonly isLong?: boolean | undefined;
}

/** The detail of a call of which only the verdict is known. */
export const NO_DETAIL: Detail = {};

/** Whether a call shows that the upstream is up. A 404 is the caller's mistake, but it took a live upstream to say so. */
export function isAnswered(verdict: Verdict, detail: Detail): boolean {
  if (verdict !== 'ignored') return verdict === 'success';
  const { status = 0, answered = false } = detail;
  return answered || (status >= 400 && status < 500);
}
