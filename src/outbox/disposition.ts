import type { ExecutionResult } from '../runtime/call/results.ts';
import { UpstreamFailedError } from '../runtime/errors/errors.ts';
import type { DeliveryOutcome } from '../runtime/telemetry/events.ts';
import type { Write } from './write-attempt.ts';

/** What becomes of a write after an attempt. A `strike` is a retry of a kind that may never work, so there are only so many. */
export type Disposition = DeliveryOutcome | 'strike';

/** One attempt from the outbox, whose work ran and returned (`ok`) or threw. */
export interface DeliveryResult {
  readonly report: ExecutionResult;
  readonly write: Write;
  readonly ok: boolean;
  readonly result: unknown;
}

/** These tell the sender to send the write elsewhere. Nobody did, so it has not been applied. */
const MOVED: ReadonlySet<number | undefined> = new Set([301, 307, 308]);

/** The status that speaks for the write: that of its write request, where it made one. */
export function answerOf({ report, write }: DeliveryResult): number | undefined {
  return write.lastWrite === undefined ? report.status : write.lastWrite.status;
}

/** Whether an attempt that didn't succeed may have been applied all the same. */
export function mayBeApplied(tried: DeliveryResult): boolean {
  const { report, write, ok, result } = tried;
  if (!ok && !write.mayHaveSent(result)) return false;
  // The last answer says nothing of an earlier request of the same attempt.
  if (write.writesSent > 1) return true;
  const status = answerOf(tried);
  if (status === 401) return false;
  if (report.needsFallback || report.verdict !== 'ignored') return true;
  // Without requests to go by, only `classify` can have said that an error is the caller's own fault.
  return status === undefined ? write.requested : status < 400;
}

/** Decides a write's fate. Whatever is not certain is tried again if it is idempotent, and else is in doubt. */
export function dispositionOf(tried: DeliveryResult, idempotent: boolean, mayBeAppliedEarlier: boolean): Disposition {
  const { report, write, ok, result } = tried;
  const status = answerOf(tried);
  const isRefusal = status !== undefined && status >= 400;
  if (ok && (report.verdict === 'success' || (report.verdict === 'ignored' && !isRefusal))) {
    return MOVED.has(status) ? 'dead' : 'delivered';
  }
  if (!ok && !write.mayHaveSent(result)) return 'retry';
  const unsure = mayBeApplied(tried);
  if (unsure && !idempotent) return 'in-doubt';
  if (status === 401) return 'retry';

  // The upstream took it and the work then threw, perhaps at a body that will never parse.
  if (status !== undefined && status < 400 && !ok && !(result instanceof UpstreamFailedError)) return 'strike';
  if (report.needsFallback || report.verdict !== 'ignored' || (unsure && !isRefusal)) return 'retry';
  // A key that was never sent before can't be in progress, so without idempotency a 409 is a real conflict.
  if (status === 409 && idempotent) return 'strike';
  // A 403 comes before the upstream looks at the key, so it says nothing of an earlier attempt.
  return status === 403 && mayBeAppliedEarlier ? 'in-doubt' : 'dead';
}
