/** What an outbox holds for one operation. */
export interface Backlog {
  readonly dependency: string;
  readonly operation: string;
  /** Writes that the outbox will keep trying to deliver with no one's help. */
  readonly pending: number;
  /** Writes that may have been applied, and wait for a person. */
  readonly inDoubt: number;
  /** Writes that the upstream refused for good. */
  readonly dead: number;
  /** How long ago the oldest pending write was queued; 0 with none. */
  readonly oldestAgeMs: number;
  /** Set if no running process declares the operation, as after a rename. Nothing will then send its pending writes. */
  readonly orphaned?: true;
}
