import { type LeftOut, type LoggedCall, Unreadable, UPGRADED } from '../log-format.ts';
import { withGrpcStatus } from './grpc-status.ts';
import { isEpochMs } from './timestamps.ts';

/** No call takes a week, so a larger duration is in another unit or another column. */
export const MAX_CALL_MS: number = 7 * 86_400_000;

const NO_TIME = new Unreadable('it has no valid time', 'recurring');
const NO_DURATION = new Unreadable('it has no valid duration', 'recurring');

/** The call by its gRPC status, if its time and duration are ones that a call can have. */
export function checked(call: LoggedCall): LoggedCall | Unreadable | LeftOut {
  if (!(call.durationMs >= 0 && call.durationMs <= MAX_CALL_MS)) return isUpgrade(call) ? UPGRADED : NO_DURATION;
  return isEpochMs(call.timeMs) ? withGrpcStatus(call) : NO_TIME;
}

/** Whether a request switched protocols or asked for a tunnel. A refused tunnel counts too, or only failures would stay. */
export function isUpgrade({ status, action, operation, protocol }: Partial<LoggedCall>): boolean {
  if (protocol !== 'http') return false;
  if (status?.includes('101') && /^(?:http\s*)?101\b/i.test(status)) return true;
  return action ? action === 'CONNECT' || action.startsWith('CONNECT ') : operation?.startsWith('CONNECT ') === true;
}

/** Milliseconds to the microsecond, without the noise that floating point leaves in a product or a difference. */
export function tidyMs(ms: number): number {
  return Math.round(ms * 1000) / 1000;
}
