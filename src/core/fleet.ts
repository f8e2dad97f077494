import type { Learned } from './snapshot.ts';

/** What a fleet has agreed on for one dependency. Its times are the store's, so no instance's clock matters. */
export type Agreement = Recovery | Opening;

/** A round of probes has succeeded. */
export interface Recovery {
  readonly state: 'closed';
  /** Unique to each opening and each recovery, so that an instance applies each only once. */
  readonly id: string;
  readonly atMs: number;
}

/** One cooldown of the whole fleet, and the round of probes after it. */
export interface Opening {
  readonly state: 'open';
  readonly id: string;
  readonly atMs: number;
  readonly cooldownMs: number;
  readonly failedRounds: number;
  /**
   * The instances that failed the latest rounds, oldest first. The fault may be their own, so they are the last to get
   * the turn in this round.
   */
  readonly failedBy: readonly string[];
  /** The probes of this round that have succeeded, on whichever instance. */
  readonly succeeded: number;
  /** When an instance first asked for the turn in this round, or when the turn was last renewed. */
  readonly wantedAtMs?: number | undefined;
  /** The lease on the right to probe: which instance holds it, and when it was taken or renewed. */
  readonly turn?: { readonly holder: string; readonly atMs: number } | undefined;
  /** What a self-tuning proposer knew at `atMs`, so that the next instance to probe carries on where it left off. */
  readonly learned?: Pick<Learned, 'outage' | 'latency'> | undefined;
  /** Set once it seems that some instances reach the upstream while others don't. One then can't speak for all. */
  readonly split?: true | undefined;
}

/** How one instance takes part in its fleet. */
export interface MemberSettings {
  readonly id: string;
  readonly quorum: number;
  /** The time between exchanges. An exchange is one round trip to the shared store. */
  readonly intervalMs: number;
  /** How long after its last exchange an instance still counts as alive. */
  readonly leaseMs: number;
}

/** What the store said in one exchange. */
export interface FleetView {
  /** The store's time. */
  readonly nowMs: number;
  readonly instances: number;
  readonly votes: number;
  readonly agreement: Agreement | undefined;
}

/** The longest that `failedBy` gets. */
export const MAX_FAILED_BY = 5;
/** Far more rounds than any cooldown takes to reach its cap. */
export const MAX_FAILED_ROUNDS = 10_000;

/** The votes that open a fleet. A quorum under 1 is a share, and never means fewer than two. */
export function votesNeeded(quorum: number, instances: number): number {
  // In floating point, 0.28 of 25 is a little over 7.
  return quorum >= 1 ? quorum : Math.max(2, Math.ceil(quorum * instances - 1e-9));
}

/** The next round's `failedBy`, after `instance` has failed a probe. It never lists more than half of the fleet. */
export function failedByAfter({ failedBy }: Opening, instance: string, instances: number): string[] {
  const all = [...failedBy, instance];
  return all.slice(Math.max(0, all.length - Math.min(MAX_FAILED_BY, Math.floor(instances / 2))));
}

/** The latest time that an agreement mentions. */
export function latestMs(agreement: Agreement): number {
  if (agreement.state === 'closed') return agreement.atMs;
  return Math.max(agreement.atMs, agreement.wantedAtMs ?? 0, agreement.turn?.atMs ?? 0);
}
