import type { Fault, FaultKind } from '../../clients/fault.ts';
import { faultOfResult } from '../../clients/result-fault.ts';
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
  readonly call: Pick<ExecutionResult, 'ok' | 'value' | 'status' | 'verdict' | 'diagnosed' | 'needsFallback'>;
  readonly write: Pick<
    WriteAttempt,
    'missingProof' | 'overlookedError' | 'sentEarlier' | 'usedPool' | 'mayHaveSent' | 'mayBeAppliedDespite'
  > & {
    readonly lastWrite: { readonly status: number | undefined } | undefined;
  };
}

/** These refusals are no fault of the write, and pass with time. */
const PASSING: ReadonlySet<FaultKind> = new Set(['unauthenticated', 'contention', 'throttled']);
/** The most of a wait that the upstream asks for that is honoured. */
const MAX_RETRY_AFTER_MS = 3_600_000;

/** How long a write must wait because the upstream asked for that, in whole milliseconds. */
export function askedWaitMs({ retryAfterMs }: Pick<ExecutionResult, 'retryAfterMs'>): number {
  return Math.ceil(Math.min(retryAfterMs, MAX_RETRY_AFTER_MS));
}

/**
 * The error with which a database, AWS or gRPC refused the write. It outranks any status. A write through the
 * dependency's pool has none: its own response tells what became of it, whatever the work threw afterwards.
 */
export function refusalOfClient({ call, write }: DeliveryResult): Fault | undefined {
  if (call.ok || write.lastWrite !== undefined || write.missingProof !== undefined) return undefined;
  const fault = faultOfResult(call);
  return fault?.kind === 'failed' || fault?.kind === 'cancelled' ? undefined : fault;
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
  const refusal = refusalOfClient(result);
  if (refusal !== undefined) return write.mayBeAppliedDespite(refusal);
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
  const refusal = refusalOfClient(result);
  if (refusal !== undefined) return PASSING.has(refusal.kind) ? 'retry' : 'refused';
  if (isTurnedAway(status) || (write.missingProof && call.verdict !== 'success')) return 'retry';

  // The upstream accepted the write and the work then threw, perhaps at a body that will never parse.
  if (status !== undefined && !isRefusal && !call.ok && !(call.value instanceof UpstreamFailedError)) return 'strike';
  if (call.needsFallback || call.verdict !== 'ignored' || (unsure && !isRefusal)) return 'retry';
  // A 409 may mean that the upstream is still working on an earlier attempt with this key. A write that is not
  // idempotent has had no such attempt, so its 409 is a plain refusal.
  return status === 409 && idempotent ? 'strike' : 'refused';
}
