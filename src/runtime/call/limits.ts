import { isDate } from 'node:util/types';
import { type Duration, parseDuration } from '../../config/duration.ts';
import { quote } from '../../config/fields.ts';

/** The caller's own limits on a call. */
export interface CallerLimits {
  /** Cancels the call, which then rejects with the signal's reason. */
  signal?: AbortSignal | null | undefined;
  /** When the caller needs an answer: a duration from now, a `Date`, or a time like `Date.now() + 200`. */
  deadline?: Duration | Date | undefined;
}

/** As a duration this would be over 30 years, so a number above it can only be an epoch time. */
const EPOCH_FROM_MS = 1e12;

/** Throws if `signal` is not an `AbortSignal`. The deadline is checked by `timeLeftMs`. */
export function checkLimits(dependency: string, { signal }: CallerLimits): void {
  if (signal != null && (typeof signal.addEventListener !== 'function' || typeof signal.aborted !== 'boolean')) {
    throw new TypeError(`${dependency}: signal is ${quote(signal)}; give an AbortSignal, such as controller.signal`);
  }
}

/** The milliseconds left until a caller's deadline. */
export function timeLeftMs(dependency: string, deadline: Duration | Date): number {
  const ms = isDate(deadline) ? deadline.getTime() : parseDuration(deadline);
  if (Number.isNaN(ms)) {
    throw new TypeError(`${dependency}: deadline is ${quote(deadline)}; give a duration such as '200ms', or a Date`);
  }
  return isDate(deadline) || ms > EPOCH_FROM_MS ? ms - Date.now() : ms;
}
