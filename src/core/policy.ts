import type { BreakerSettings } from './settings.ts';
import type { Learned } from './snapshot.ts';
import type { Detail, Verdict } from './verdict.ts';
import type { Bucket } from './window.ts';

/**
 * Permission for one call. A breaker numbers its calls in the order in which they are sent, so a permit also tells
 * which of two calls began first.
 */
export type Permit = number;

/** Why a policy opens a closed breaker. */
export type TripReason = 'failure-rate' | 'slow-rate' | 'overdue';

/** The outcomes that a policy is judging. */
export interface WindowCounts {
  calls: number;
  failures: number;
  slow: number;
}

/** Why a breaker opened, and the calls that it went by. */
export interface Trip extends Readonly<WindowCounts> {
  readonly reason: TripReason;
  /** The calls that had no answer yet, long after one was due. */
  readonly overdue: number;
}

/**
 * What a call would cost as a probe, if the upstream is still down.
 * - `low`: a read, or anything else that can simply fail.
 * - `medium`: a call that should give way to those, such as a POST.
 * - `high`: a write that would be left in doubt, for a person to resolve.
 */
export type ProbeCost = 'low' | 'medium' | 'high';

/** The probes of a half-open breaker. */
export interface Round {
  readonly pending: number;
  readonly succeeded: number;
  /** When the cooldown ended. */
  readonly sinceMs: number;
}

/**
 * The part of a breaker that judges: when to open, how long to wait, and when to probe. `Breaker` keeps the states and
 * the permits. A policy outlasts the states, so it can learn.
 */
export interface Policy {
  /** The probes that must succeed to close the breaker. */
  readonly probes: number;
  /** Whether the breaker is open only because calls are overdue, and none of them has failed yet. */
  readonly awaitsLateAnswers: boolean;
  /** How long a probe is awaited before the next is planned without it. */
  readonly probeOverdueMs: number;

  /** A call is offered to the closed breaker. Returns a trip if the breaker should open first. */
  onCall(nowMs: number): Trip | undefined;
  /** A call is sent through the closed breaker. `isLong` is as in `Detail`. */
  onSent(permit: Permit, nowMs: number, isLong: boolean): void;
  /** The answer to a call has begun to flow, and may go on for long. */
  onFlowing(permit: Permit, durationMs: number, nowMs: number, detail: Detail): void;
  /** A call that was sent through the closed breaker has ended. Returns a trip if the breaker should open. */
  onResult(permit: Permit, verdict: Verdict, durationMs: number, nowMs: number, detail: Detail): Trip | undefined;

  /** The breaker opens. `trip` is undefined if the cause is not its own calls. */
  onOpen(trip: Trip | undefined, nowMs: number): void;
  /** The wait before the next probes. `random` is from 0 up to 1. */
  cooldownMs(failedRounds: number, random: number, nowMs: number): number;
  /** The longest wait that `cooldownMs` could give. */
  longestCooldownMs(failedRounds: number): number;
  /** The wait that the settings, the upstream or a relapse call for. Any more than that only saves probes. */
  owedWaitMs(nowMs: number): number;
  /** A call is offered to the open or half-open breaker. Returns true if a cooldown should end early. */
  onCallWhileOpen(nowMs: number): boolean;
  mayProbe(round: Round, cost: ProbeCost, nowMs: number): boolean;
  /** Whether the probes that are under way are likely enough to succeed for other calls to wait for them. */
  expectsRecovery(round: Round, nowMs: number): boolean;
  onProbeStart(permit: Permit, cost: ProbeCost, nowMs: number): void;
  onProbeEnd(permit: Permit): void;
  /**
   * A call has ended while the breaker is open or half-open. `isProbe` is false if it was sent before the present
   * round. Returns whether it counts as a probe of this round.
   */
  onResultWhileOpen(
    permit: Permit,
    isProbe: boolean,
    failed: boolean,
    durationMs: number,
    nowMs: number,
    detail: Detail,
  ): boolean;
  /** Whether a call took so long that it fails as a probe. */
  isSlow(durationMs: number, detail: Detail): boolean;

  /** The breaker closes, or stays closed, and starts from these outcomes as of `takenAtMs`. Only a restore brings any. */
  onClose(window: readonly Bucket[], takenAtMs: number, lastPermit: Permit): void;
  /** The breaker is about to close because its probes have succeeded. */
  onRecovery(nowMs: number): void;
  /** The share of calls to admit, this long after closing. */
  rampShare(ageMs: number): number;

  /** The outcomes being judged, as totals and as buckets for a snapshot. */
  counts(nowMs: number): WindowCounts;
  buckets(nowMs: number): Bucket[];
  /** What it has learned, for a snapshot. */
  learned(nowMs: number): Learned | undefined;
  restore(learned: Learned, takenAtMs: number): void;
  /** Applies new settings of its own mode, and keeps what it knows. Returns false for those of another mode. */
  configure(settings: BreakerSettings, timeoutMs: number, nowMs: number): boolean;
}
