import type { QueuedOperation } from '../queued-operation.ts';
import type { ClaimedRow, Settlement } from '../store/claims.ts';

/** This process's lease on a write that it has claimed. Until the lease ends, no other process touches the write. */
export interface Lease {
  readonly row: ClaimedRow;
  readonly operation: QueuedOperation;
  readonly leaseMs: number;
  /** Aborts when the drain is told to stop. */
  readonly stopping: AbortSignal;
  /** The wait before the write's next attempt. */
  backoffMs(): number;
  /** Stores the write's new state. That ends the lease, unless `renewMs` is given. Resolves to false if the lease was lost. */
  settle(settlement: Settlement, renewMs?: number): Promise<boolean>;
}
