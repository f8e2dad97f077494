/**
 * Where a write stands.
 * - `waiting`: to be sent at `due_at`.
 * - `behind`: an earlier write has its ordering key. Of the writes with one key that are not dead, just one is not behind.
 * - `reporting`: the upstream has answered, and a callback is still to be told the `outcome`.
 * - `in-doubt`: it may have been applied. A write that is not idempotent is put here *before* it is sent, so a crash
 *   needs no recovery step.
 * - `dead`: refused for good.
 */
export type State = 'waiting' | 'behind' | 'reporting' | 'in-doubt' | 'dead';

/** One write, as a row of `switchgear_outbox`. Times are epoch milliseconds on the database's clock. */
export interface Row {
  readonly id: number;
  readonly dependency: string;
  readonly operation: string;
  readonly idempotency_key: string;
  /** 1 if the caller chose the key. Only those keys are indexed, because random ones never collide. */
  readonly own_key: 0 | 1;
  readonly ordering_key: string | null;
  readonly args: string;
  readonly state: State;
  readonly queued_at: number;
  /** When a process may claim it; null if none may. */
  readonly due_at: number | null;
  /** The end of the lease of the process that claimed it. */
  readonly held_until: number;
  /** When `due_at` and `held_until` were last set, or 0. If it is in the future, the clock has been set back. */
  readonly changed_at: number;
  /** How often it was claimed. It is a fencing token: a process may settle it only while this is the number that it got. */
  readonly attempts: number;
  /** Counts failures of a kind that may never pass. With enough of them, the outbox gives up. */
  readonly strikes: number;
  /** 1 once it has failed for some reason other than a lack of connection: the fault may be the write's own. */
  readonly suspect: 0 | 1;
  /** 1 once an attempt has had no clear answer. It is also 1 while the write is claimed, in case the process dies. */
  readonly may_be_applied: 0 | 1;
  /** How long after `queued_at` that attempt began. The upstream keeps the idempotency key for a limited time from then. */
  readonly first_sent_after: number;
  /**
   * For a dead letter: how many later writes with its ordering key have been sent. Null if that is unknown, as for one
   * from format 1.0 or one moved to another dependency.
   */
  readonly overtaken: number | null;
  readonly problem: string | null;
  readonly outcome: string | null;
}
