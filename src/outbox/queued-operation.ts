import type { OperationHandle } from '../runtime/call/strategy.ts';
import { decode } from '../runtime/platform/plain-data.ts';
import type { WriteRefusedError } from './errors.ts';
import type { NewWrite } from './store/enqueue.ts';

/** A write as the callbacks of `reconcile` are shown it. */
export interface QueuedWrite<Args extends unknown[]> {
  readonly args: Args;
  readonly idempotencyKey: string;
}

/** A stored write as a callback is shown it, with a copy of its arguments. */
export function toQueuedWrite({ args, idempotency_key }: NewWrite): QueuedWrite<unknown[]> {
  return { args: decode(args) as unknown[], idempotencyKey: idempotency_key };
}

/** The callbacks of `reconcile` that hear what became of a write. */
export interface Callbacks {
  onResult(result: unknown, write: QueuedWrite<unknown[]>): unknown;
  onRefusal(error: WriteRefusedError, write: QueuedWrite<unknown[]>): unknown;
}

/** An operation with `queue()` or `reconcile()` that this process has declared, and whose writes it can therefore send. */
export interface QueuedOperation extends OperationHandle {
  readonly keyHeader: string | false;
  /** How long the upstream remembers an idempotency key. */
  readonly keyLifetimeMs: number;
  readonly callbacks: Callbacks | undefined;
}
