import { type LoggedCall, Unreadable } from '../log-format.ts';
import { isEpochMs } from './timestamps.ts';

/** No call takes a week, so a larger duration is in another unit or another column. */
export const MAX_CALL_MS: number = 7 * 86_400_000;

const NO_TIME = new Unreadable('it has no valid time', 'recurring');
const NO_DURATION = new Unreadable('it has no valid duration', 'recurring');

/** The call, if its time and duration are ones that a call can have. */
export function checked(call: LoggedCall): LoggedCall | Unreadable {
  if (!(call.durationMs >= 0 && call.durationMs <= MAX_CALL_MS)) return NO_DURATION;
  return isEpochMs(call.timeMs) ? call : NO_TIME;
}

/** Milliseconds to the microsecond, without the noise that floating point leaves in a product or a difference. */
export function tidyMs(ms: number): number {
  return Math.round(ms * 1000) / 1000;
}
