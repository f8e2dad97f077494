import { cooldownMs, DEFAULT_COOLDOWN } from './cooldown.ts';
import type { Permit, ProbeCost, Round } from './policy.ts';
import { type ProbeWaits, SHORTEST_GAP_MS, type WaitTerms } from './probe-waits.ts';
import type { OutageSnapshot } from './snapshot.ts';

/** The probes that must succeed to close a self-tuning breaker. */
export const PROBES = 3;

/** If no call has come for this long since a wait ended, the outage is probably over. */
const STALE_MS = 240_000;
/** The share of the gap to wait after a round in which one probe was answered and another failed. */
const MIXED_GAP_SHARE = 1 / 16;
/** A probe that has run for this many times as long as the last failure is probably being answered. */
const OUTLASTED_FAILURES = 4;

/** What was known of the upstream when the breaker opened. */
export interface Prelude {
  /** An answer shows that the upstream is back only if its call was sent after this one. */
  readonly lastBad: Permit;
  /** How long the latest failure took. Undefined if no call has failed, and the calls are only overdue. */
  readonly failureMs: number | undefined;
  /** The end of the wait that the upstream asked for. */
  readonly retryAtMs: number;
  /** Whether a failed probe may be mere chance, because some calls fail even while the upstream is up. */
  readonly hasBackgroundErrors: boolean;
  /** The time in which an upstream that is slow to answer does so when it is well. It is 0 for a quick upstream. */
  readonly slowAnswerMs: number;
}

/** One outage as a self-tuning breaker sees it, from the trip to the recovery: which calls may probe, and what they show. */
export class Outage {
  readonly waits: ProbeWaits;
  retryAtMs: number;
  /** The longest that any call took which was answered since the trip. */
  slowestAnswerMs = 0;
  private readonly prelude: Prelude;
  private lastBad: Permit;
  private failureMs: number | undefined;
  /** The first answer since the last failed probe. */
  private firstAnswer: { readonly permit: Permit; readonly atMs: number } | undefined;

  /** The probes that are under way, with the time at which each began and the calls refused until then. */
  private readonly probes = new Map<Permit, { readonly atMs: number; readonly refused: number }>();
  /** When the present round's first probe was sent, and when the last of any round was. */
  private firstProbeAtMs = Number.NaN;
  private lastProbeAtMs: number;
  private probesSent = 0;
  private costlyProbes = 0;
  /** The calls that were refused before a probe that then failed. They would have failed too. */
  private spared = 0;
  /** The rounds in which one probe was answered and another failed, and the share of the gap to wait after the latest round. */
  private mixedRounds = 0;
  private gapShare = 1;

  constructor(waits: ProbeWaits, prelude: Prelude, nowMs: number) {
    this.waits = waits;
    this.prelude = prelude;
    this.lastBad = prelude.lastBad;
    this.failureMs = prelude.failureMs;
    this.retryAtMs = prelude.retryAtMs;
    this.lastProbeAtMs = nowMs;
  }

  /** Whether any call has failed. If none has, the calls are only overdue, and may yet be answered. */
  get confirmed(): boolean {
    return this.failureMs !== undefined;
  }

  /** The doomed calls that opening has spared, less the good calls that it may have lost. */
  get gain(): number {
    return this.spared - (this.refused - this.spared) / 2;
  }

  /** How long it lasted. The upstream came back at some time in the gap before its first answer. */
  lengthMs(nowMs: number): number {
    const untilAnswerMs = (this.firstAnswer?.atMs ?? nowMs) - this.waits.sinceMs;
    return Math.max(untilAnswerMs - this.waits.gapMs / 2, untilAnswerMs / 2, 1);
  }

  /** Begins the wait before the next round of probes, and returns its length. */
  beginWait(terms: Omit<WaitTerms, 'askedMs' | 'share'>, nowMs: number): number {
    this.firstProbeAtMs = Number.NaN;
    return this.waits.begin({ ...terms, askedMs: this.retryAtMs - nowMs, share: this.gapShare }, nowMs);
  }

  /** `overdueMs` is how long a probe may go unanswered before the next is planned without it. */
  mayProbe(round: Round, cost: ProbeCost, overdueMs: number, cooldown: WaitTerms['cooldown'], nowMs: number): boolean {
    const { succeeded, sinceMs } = round;
    const { initial = 0, max = Number.POSITIVE_INFINITY } = cooldown ?? {};
    const sinceProbeMs = nowMs - this.lastProbeAtMs;
    const underWay = [...this.probes.values()].filter(({ atMs }) => atMs >= sinceMs);
    const awaited = underWay.filter(({ atMs }) => nowMs - atMs < overdueMs).length;
    if (succeeded > 0) return awaited + succeeded < PROBES;
    if (cost === 'high') {
      return awaited === 0 && sinceProbeMs >= Math.min(cooldownMs(DEFAULT_COOLDOWN, this.costlyProbes, 0), max);
    }
    if (this.outlastsFailures(nowMs)) return awaited < PROBES;

    const gapMs = Math.max(this.waits.gapMs, SHORTEST_GAP_MS, initial);
    if (cost === 'medium' && nowMs - sinceMs < gapMs) return false;
    if (underWay.length === 0) return true;
    if (awaited < underWay.length) {
      // Probes that hang end no round, so the gap has to grow here.
      return sinceProbeMs >= overdueMs + Math.max(gapMs, Math.min(this.waits.bestGapMs([], nowMs), max));
    }
    // Traffic that comes in bursts has missed its turns to probe, and takes them together.
    const missed = (this.lastProbeAtMs - sinceMs) / gapMs;
    return sinceProbeMs < SHORTEST_GAP_MS && awaited < PROBES && awaited <= missed;
  }

  /**
   * Whether other calls should wait for the probes that are under way. They should if the last sign of the outage is
   * old, as it is for an hourly job. They also should if the probes look good, but will be slow to say so.
   */
  looksOver({ succeeded, sinceMs }: Round, nowMs: number): boolean {
    if (this.firstProbeAtMs - sinceMs >= STALE_MS) return true;
    return this.prelude.slowAnswerMs > 0 && (succeeded > 0 || this.outlastsFailures(nowMs));
  }

  onProbeStart(permit: Permit, cost: ProbeCost, nowMs: number): void {
    this.probesSent++;
    this.probes.set(permit, { atMs: nowMs, refused: this.refused });
    if (Number.isNaN(this.firstProbeAtMs)) this.firstProbeAtMs = nowMs;
    this.lastProbeAtMs = nowMs;
    if (cost === 'high') this.costlyProbes++;
  }

  onProbeEnd(permit: Permit): void {
    this.probes.delete(permit);
  }

  /** Takes an answer. Returns whether it shows that the upstream is back. */
  onAnswer(permit: Permit, isProbe: boolean, durationMs: number, nowMs: number): boolean {
    if (!isProbe && permit <= this.lastBad) return false;
    this.firstAnswer ??= { permit, atMs: nowMs };
    this.slowestAnswerMs = Math.max(this.slowestAnswerMs, durationMs);
    return true;
  }

  /** Takes a failure. Returns whether it fails the round. A probe that hung before a later one was answered does not. */
  onFailure(permit: Permit, isProbe: boolean, durationMs: number, overdueMs: number): boolean {
    const { firstAnswer } = this;
    this.failureMs = durationMs;
    this.lastBad = Math.max(this.lastBad, permit);
    this.spared = Math.max(this.spared, this.probes.get(permit)?.refused ?? 0);
    const followsAnswer = firstAnswer !== undefined && permit > firstAnswer.permit;
    const isSuperseded = firstAnswer !== undefined && durationMs >= overdueMs;
    if (!followsAnswer && (!isProbe || isSuperseded)) return false;

    if (firstAnswer !== undefined) this.mixedRounds++;
    const looksBack = firstAnswer !== undefined && (this.prelude.hasBackgroundErrors || this.mixedRounds > 1);
    this.gapShare = looksBack ? MIXED_GAP_SHARE : Math.min(1, 2 * this.gapShare);
    this.firstAnswer = undefined;
    return true;
  }

  snapshot(nowMs: number): OutageSnapshot {
    const { waits, costlyProbes } = this;
    return { ageMs: nowMs - waits.sinceMs, calls: waits.calls, probeAgeMs: nowMs - this.lastProbeAtMs, costlyProbes };
  }

  /** Carries on an outage that another process has seen more of. */
  resume({ ageMs, calls, probeAgeMs, costlyProbes = 0 }: OutageSnapshot, takenAtMs: number): void {
    this.waits.sinceMs = takenAtMs - ageMs;
    this.waits.calls = Math.max(calls, this.waits.calls);
    this.costlyProbes = Math.max(costlyProbes, this.costlyProbes);
    if (probeAgeMs !== undefined) this.lastProbeAtMs = takenAtMs - probeAgeMs;
  }

  private get refused(): number {
    return this.waits.callsSinceTrip - this.probesSent;
  }

  /** Whether the round's first probe has run for much longer than failures take, and is not yet late for an answer. */
  private outlastsFailures(nowMs: number): boolean {
    const { failureMs = Number.POSITIVE_INFINITY, prelude } = this;
    const runMs = nowMs - this.firstProbeAtMs;
    return (
      this.probes.size > 0 && runMs > OUTLASTED_FAILURES * failureMs + SHORTEST_GAP_MS && runMs < prelude.slowAnswerMs
    );
  }
}
