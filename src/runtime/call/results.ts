import type { Verdict } from '../../core/verdict.ts';

/** How work ended. */
export interface Result {
  /** True if the work returned, and false if it threw or was cut short. */
  readonly ok: boolean;
  /** What the work returned, or else the error. */
  readonly value: unknown;
  /** The HTTP status, if there was one. */
  readonly status: number | undefined;
}

/** What an attempt tells its execution when it is time to answer the caller or retry. */
export type AttemptResult =
  /** The work ended in time. */
  | (Result & { readonly kind: 'finished'; readonly verdict: Verdict })
  /** The work ran out of time. */
  | { readonly kind: 'timed-out'; readonly error: unknown }
  /** The work never began: the call was refused, or ran out of time first. */
  | { readonly kind: 'not-run'; readonly error: unknown }
  /** The caller gets this error, with no retry and no fallback: it cancelled, for example. */
  | { readonly kind: 'rejected'; readonly error: unknown };

/** How a whole call ended, for a strategy such as `stale()` to act on. */
export interface ExecutionResult extends Result {
  /** Whether the call failed, timed out or was refused. `value` is then the cause to give the fallback. */
  readonly needsFallback: boolean;
  /** Whether the work began, in any attempt. */
  readonly ran: boolean;
  /** Undefined unless the last attempt's work ended in time. */
  readonly verdict: Verdict | undefined;
  /** Whether the verdict is a diagnosis, by a client's error or by `classify`. It then outranks the status. */
  readonly diagnosed: boolean;
  /** Whether the diagnosis is that the upstream refused the call because it gets too many. */
  readonly throttled: boolean;
  /** The wait that the upstream asked for, with `Retry-After` or in its error, or 0. */
  readonly retryAfterMs: number;
}
