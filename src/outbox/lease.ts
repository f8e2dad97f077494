import type { OperationHandle } from '../runtime/call/strategy.ts';
import { decode } from '../runtime/platform/plain-data.ts';
import type { WriteRefusedError } from './errors.ts';
import type { NewWrite, Settlement } from './lifecycle.ts';
import type { Row } from './tables.ts';

/** A write as the callbacks of `reconcile` are shown it. */
export interface QueuedWrite<Args extends unknown[]> {
  readonly args: Args;
  readonly idempotencyKey: string;
}

/** A stored write as a callback is shown it, with a copy of its arguments. */
export function shown({ args, idempotency_key }: NewWrite): QueuedWrite<unknown[]> {
  return { args: decode(args) as unknown[], idempotencyKey: idempotency_key };
}

/** Those to tell what became of a write. */
export interface Callbacks {
  onResult(result: unknown, write: QueuedWrite<unknown[]>): unknown;
  onRefusal(error: WriteRefusedError, write: QueuedWrite<unknown[]>): unknown;
}

/** An operation whose writes this process can send. */
export interface QueuedOperation extends OperationHandle {
  readonly keyHeader: string | false;
  readonly callbacks: Callbacks | undefined;
}

/** The process's hold on a write that it has taken. */
export interface Lease {
  readonly row: Row;
  readonly sender: QueuedOperation;
  readonly leaseMs: number;
  readonly stopping: AbortSignal;
  /** The wait before its next attempt. */
  backoffMs(): number;
  /** Stores the write's new state, and keeps the hold for `leaseMs` if given. False if the hold was lost. */
  settle(settlement: Settlement, leaseMs?: number): Promise<boolean>;
}
