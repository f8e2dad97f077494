import type { DeliveryOutcome } from '../../runtime/events.ts';
import type { Report } from '../../runtime/strategy.ts';
import type { Write } from '../../runtime/write.ts';

/** What becomes of a write after an attempt. A `conflict` is a retry, of which there are only so many. */
export type Fate = DeliveryOutcome | 'conflict';

/** One attempt from the outbox, whose work ran and returned (`ok`) or threw. */
export interface Tried {
  readonly report: Report;
  readonly write: Write;
  readonly ok: boolean;
  readonly result: unknown;
}

/** These tell the sender to send the write elsewhere. Nobody did, so it has not been applied. */
const MOVED: ReadonlySet<number | undefined> = new Set([301, 307, 308]);
/** These turn a write away for now, without applying it. */
const TURNED_AWAY: ReadonlySet<number | undefined> = new Set([401, 429]);

/** The status that speaks for the write: that of its write request, where it made one. */
export function statusOf({ report, write }: Tried): number | undefined {
  return write.writesSent > 0 ? write.status : report.status;
}

/** Decides a write's fate. Whatever is not certain is tried again if it is idempotent, and else is in doubt. */
export function fateOf(tried: Tried, idempotent: boolean): Fate {
  const { report, write, ok, result } = tried;
  const status = statusOf(tried);
  const unknown = idempotent ? 'retry' : 'in-doubt';
  if (ok && report.verdict === 'success') return MOVED.has(status) ? 'dead' : 'delivered';
  if (!ok && !write.mayBeSent(result)) return 'retry';
  // The last answer says nothing of an earlier request of the same attempt.
  if (write.writesSent > 1 && !idempotent) return unknown;
  if (TURNED_AWAY.has(status)) return 'retry';
  if (report.failed || report.verdict !== 'ignored') return unknown;

  // A key that was never sent before can't be in progress, so without idempotency a 409 is a real conflict.
  if (status === 409 && idempotent) return 'conflict';
  if (status !== undefined && status >= 400) return 'dead';
  if (ok) return 'delivered';
  // Without requests to go by, only `classify` can have said that this error is the caller's own fault.
  return write.requested ? unknown : 'dead';
}
