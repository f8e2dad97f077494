import type { ExecutionResult } from '../../runtime/call/results.ts';
import { UpstreamFailedError } from '../../runtime/errors/errors.ts';
import { isTurnedAway } from '../write/proof.ts';
import type { WriteAttempt } from '../write/write-attempt.ts';

/**
 * What is to become of a stored write after an attempt.
 * - `strike`: try again, but only so often, because this kind of failure may never pass.
 * - `refused`: the upstream said no. `Refusals` decides whether that is the write's own fault.
 */
export type Disposition = 'delivered' | 'retry' | 'strike' | 'refused' | 'in-doubt';

/** One attempt from the outbox whose work ran: how the call ended, and what was seen of the write. */
export interface DeliveryResult {
  readonly call: Pick<ExecutionResult, 'ok' | 'value' | 'status' | 'verdict' | 'needsFallback'>;
  readonly write: Pick<
    WriteAttempt,
    'missingProof' | 'overlookedError' | 'sentEarlier' | 'usedPool' | 'mayHaveSent'
  > & {
    readonly lastWrite: { readonly status: number | undefined } | undefined;
  };
}

/** The status to judge the write by: that of its own request, and not of a later read. */
export function statusOfWrite({ call, write }: DeliveryResult): number | undefined {
  return write.missingProof?.status ?? (write.lastWrite === undefined ? call.status : write.lastWrite.status);
}

/** Whether the attempt failed, or was redirected away, before the write could reach the upstream. */
function wasNotSent({ call, write }: DeliveryResult): boolean {
  return (!call.ok || write.missingProof !== undefined) && !write.mayHaveSent(call.value);
}

/** Whether an attempt that didn't succeed may have been applied all the same. */
export function mayBeApplied(result: DeliveryResult): boolean {
  const { call, write } = result;
  if (wasNotSent(result)) return false;
  // The request whose error the work overlooked may have been a side matter, and the write itself may have gone through.
  if (write.sentEarlier || write.overlookedError) return true;
  const status = statusOfWrite(result);
  if (isTurnedAway(status)) return false;
  if (call.needsFallback || call.verdict !== 'ignored') return true;
  // With no status and no request to go by, it is `classify` that blames the caller, and that is taken as a refusal.
  return status === undefined ? write.usedPool || call.ok : status < 400;
}

/** A write is delivered only on proof. Where nothing is certain, it is sent again if idempotent, and else is in doubt. */
export function dispositionOf(result: DeliveryResult, idempotent: boolean): Disposition {
  const { call, write } = result;
  const status = statusOfWrite(result);
  const isRefusal = status !== undefined && status >= 400;
  if (call.ok && write.missingProof?.mayBeApplied !== false) {
    if (call.verdict === 'success') return 'delivered';
    if (call.verdict === 'ignored' && !isRefusal) {
      // Either the write was accepted and only a later read was refused, or `classify` found fault with the answer.
      return status !== undefined && (call.status ?? 0) >= 400 ? 'delivered' : 'in-doubt';
    }
  }
  if (wasNotSent(result)) return 'retry';
  const unsure = mayBeApplied(result);
  if (unsure && !idempotent) return 'in-doubt';
  if (isTurnedAway(status) || (write.missingProof && call.verdict !== 'success')) return 'retry';

  // The upstream accepted the write and the work then threw, perhaps at a body that will never parse.
  if (status !== undefined && !isRefusal && !call.ok && !(call.value instanceof UpstreamFailedError)) return 'strike';
  if (call.needsFallback || call.verdict !== 'ignored' || (unsure && !isRefusal)) return 'retry';
  // A 409 may mean that the upstream is still working on an earlier attempt with this key. A write that is not
  // idempotent has had no such attempt, so its 409 is a plain refusal.
  return status === 409 && idempotent ? 'strike' : 'refused';
}
