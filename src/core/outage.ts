import { cooldownMs, DEFAULT_COOLDOWN } from './cooldown.ts';
import { MIN_CALLS } from './failure-runs.ts';
import type { Permit, ProbeCost, Round } from './policy.ts';
import { probeGapMs } from './probe-gap.ts';
import type { AutoBreakerSettings } from './settings.ts';
import type { OutageSnapshot } from './snapshot.ts';

/** The probes that must succeed to close a self-tuning breaker. */
export const PROBES = 3;
/** The longest `Retry-After` that is obeyed, unless `cooldown.max` is given. */
export const LONGEST_RETRY_AFTER_MS = 600_000;

const SHORTEST_GAP_MS = 50;
/** Gaps stop growing at 30 s, or at up to 2 minutes where it takes that long for `QUIET_GAP_CALLS` calls to come. */
const LONGEST_GAP_MS = 30_000;
const LONGEST_QUIET_GAP_MS = 120_000;
const QUIET_GAP_CALLS = 15;
/** If no call has come for this long since a wait ended, the outage is probably over. */
const STALE_MS = 240_000;
const JITTER = 0.1;
const MIXED_GAP_SHARE = 1 / 16;

/** A caller in a loop offers calls as fast as they are refused, so a higher rate than this is not believed. */
const HIGHEST_CALLS_PER_MS = 5;
/** A few calls in quick succession say little about the rate, so it is never taken over less time than this. */
const SHORTEST_HISTORY_MS = 2000;
/** A wait that was planned for much less traffic ends early, but not before this. */
const SHORTEST_CUT_WAIT_MS = 1000;

/** One outage as a self-tuning breaker sees it, from the trip to the recovery. It paces the probes. */
export class Outage {
  /** When the first call that went wrong was sent. */
  private sinceMs: number;
  /** The calls offered since then, whether they were sent or refused. */
  calls: number;
  /** Whether any call has failed. If none has, the calls were only overdue, and may yet be answered. */
  confirmed = false;
  /** The longest that any call took which was answered since the trip. */
  slowestAnswerMs = 0;
  /** Whether a failed probe may be mere chance, because some calls fail even while the upstream is up. */
  hasBackgroundErrors = false;
  /** The time in which an upstream that is slow to answer does so when it is well. It is 0 for a quick upstream. */
  slowAnswerMs = 0;
  /** How long the latest failure took. */
  failureMs = Number.POSITIVE_INFINITY;
  /** The end of the wait that the upstream asked for. */
  retryAtMs = Number.NEGATIVE_INFINITY;
  private readonly callsBefore: number;
  private readonly callsAtTrip: number;
  /** An answer shows that the upstream is back only if its call was sent after this one. */
  private lastBad: Permit;
  /** The first answer since the last failed probe. */
  private firstAnswer: { readonly permit: Permit; readonly atMs: number } | undefined;
  /** The probes that are under way, with the time at which each began and the calls refused until then. */
  private readonly probes = new Map<Permit, { readonly atMs: number; readonly refused: number }>();
  private probesSent = 0;
  /** The calls that were refused before a probe that then failed. They would have failed too. */
  private spared = 0;
  /** The rounds in which a probe was answered before another failed. */
  private mixedRounds = 0;
  /** The share of the gap to wait. It is small while such rounds suggest that the upstream is back. */
  private gapShare = 1;
  /** One random number for the whole outage, so that jitter can't make a wait shorter than the one before it. */
  private jitter: number | undefined;
  private gapMs = 0;
  private waitingSinceMs: number;
  /** The number of calls at which the present wait ends early. */
  private cutAtCalls = Number.POSITIVE_INFINITY;
  private lastProbeAtMs: number;
  /** When the present round's first probe was sent. */
  private firstProbeAtMs = Number.NaN;
  private costlyProbes = 0;

  /** `callsBefore` is how many calls the breaker had seen before the outage. */
  constructor(sinceMs: number, calls: number, callsBefore: number, lastBad: Permit, nowMs: number) {
    this.sinceMs = sinceMs;
    this.calls = Math.max(calls, MIN_CALLS);
    this.callsAtTrip = this.calls;
    this.callsBefore = callsBefore;
    this.lastBad = lastBad;
    this.lastProbeAtMs = nowMs;
    this.waitingSinceMs = nowMs;
  }

  snapshot(nowMs: number): OutageSnapshot {
    const { calls, costlyProbes } = this;
    return { ageMs: nowMs - this.sinceMs, calls, probeAgeMs: nowMs - this.lastProbeAtMs, costlyProbes };
  }

  /** Carries on an outage that another process has seen more of. */
  resume({ ageMs, calls, probeAgeMs, costlyProbes = 0 }: OutageSnapshot, takenAtMs: number): void {
    this.sinceMs = takenAtMs - ageMs;
    this.calls = Math.max(calls, this.calls);
    this.costlyProbes = Math.max(costlyProbes, this.costlyProbes);
    if (probeAgeMs !== undefined) this.lastProbeAtMs = takenAtMs - probeAgeMs;
  }

  /** How long it lasted. The upstream came back at some time in the gap before its first answer. */
  lengthMs(nowMs: number): number {
    const untilAnswerMs = (this.firstAnswer?.atMs ?? nowMs) - this.sinceMs;
    return Math.max(untilAnswerMs - this.gapMs / 2, untilAnswerMs / 2, 1);
  }

  /** The doomed calls that opening has spared, less the good calls that it may have lost. */
  get gain(): number {
    return this.spared - (this.refused - this.spared) / 2;
  }

  private get refused(): number {
    return this.calls - this.callsAtTrip - this.probesSent;
  }

  callsPerMs(nowMs: number): number {
    const { calls, callsBefore, sinceMs } = this;
    return Math.min(calls / (nowMs - sinceMs), (calls + callsBefore) / SHORTEST_HISTORY_MS, HIGHEST_CALLS_PER_MS);
  }

  /** Begins the wait before the next probe, and returns its length. `leastMs` is a floor on top of the settings'. */
  beginWait(
    { cooldown }: AutoBreakerSettings,
    pastMs: readonly number[],
    leastMs: number,
    random: number,
    nowMs: number,
  ): number {
    const isFirst = this.jitter === undefined;
    this.jitter ??= 1 + JITTER * random;
    const floorMs = Math.max(cooldown?.initial ?? 0, leastMs);
    const gapMs = this.nextGapMs(pastMs, nowMs);
    const ceilingMs = cooldown?.max ?? Math.max(this.longestGapMs(nowMs), cooldown?.initial ?? 0);
    // With no past to go by, the wait only grows.
    const grownMs = Math.max(gapMs, floorMs, SHORTEST_GAP_MS) * this.jitter;
    this.gapMs = Math.min(pastMs.length === 0 ? Math.max(grownMs, this.gapMs) : grownMs, ceilingMs);

    // The upstream's own word beats our estimate, until it has once been wrong.
    const askedMs = Math.min(this.retryAtMs - nowMs, cooldown?.max ?? LONGEST_RETRY_AFTER_MS);
    const estimateMs = isFirst && askedMs > 0 ? 0 : this.gapMs * this.gapShare;
    const ownMs = Math.min(Math.max(estimateMs, floorMs), ceilingMs);
    const waitMs = Math.max(ownMs, askedMs);
    const mayBeCut = askedMs <= 0 && floorMs === 0;
    this.cutAtCalls = mayBeCut ? this.calls + 3 * gapMs * this.callsPerMs(nowMs) + 20 : Number.POSITIVE_INFINITY;
    this.waitingSinceMs = nowMs;
    this.firstProbeAtMs = Number.NaN;
    return waitMs;
  }

  /** Counts an offered call. Returns true if the wait should end early, because traffic has risen far since it began. */
  onCall(nowMs: number): boolean {
    if (++this.calls < this.cutAtCalls || nowMs - this.waitingSinceMs < SHORTEST_CUT_WAIT_MS) return false;
    this.cutAtCalls = Number.POSITIVE_INFINITY;
    this.gapMs = Math.min(this.gapMs, nowMs - this.waitingSinceMs);
    return true;
  }

  /** `overdueMs` is how long a probe may go unanswered before the next is planned without it. */
  mayProbe(
    { succeeded, sinceMs }: Round,
    cost: ProbeCost,
    overdueMs: number,
    { cooldown }: AutoBreakerSettings,
    nowMs: number,
  ): boolean {
    const sinceProbeMs = nowMs - this.lastProbeAtMs;
    const underWay = [...this.probes.values()].filter(({ atMs }) => atMs >= sinceMs);
    const awaited = underWay.filter(({ atMs }) => nowMs - atMs < overdueMs).length;
    if (succeeded > 0 || this.outlastsFailures(nowMs)) return awaited + succeeded < PROBES;

    const gapMs = Math.max(this.gapMs, SHORTEST_GAP_MS, cooldown?.initial ?? 0);
    if (cost === 'medium' && nowMs - sinceMs < gapMs) return false;
    if (cost === 'high') {
      const fixedMs = cooldownMs(DEFAULT_COOLDOWN, this.costlyProbes, 0);
      return awaited === 0 && sinceProbeMs >= Math.min(fixedMs, cooldown?.max ?? fixedMs);
    }
    if (underWay.length === 0) return true;
    if (awaited < underWay.length) {
      const grownMs = Math.min(this.nextGapMs([], nowMs), cooldown?.max ?? Number.POSITIVE_INFINITY);
      return sinceProbeMs >= overdueMs + Math.max(gapMs, grownMs);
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
    return this.slowAnswerMs > 0 && (succeeded > 0 || this.outlastsFailures(nowMs));
  }

  onProbeStart(permit: Permit, cost: ProbeCost, nowMs: number): void {
    this.probes.set(permit, { atMs: nowMs, refused: this.refused - 1 });
    this.probesSent++;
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
  onFailure(permit: Permit, isProbe: boolean, wasOverdue: boolean): boolean {
    this.confirmed = true;
    this.lastBad = Math.max(this.lastBad, permit);
    this.spared = Math.max(this.spared, this.probes.get(permit)?.refused ?? 0);
    const isBeforeAnswer = permit < (this.firstAnswer?.permit ?? Number.POSITIVE_INFINITY);
    if (isBeforeAnswer && (!isProbe || (wasOverdue && this.firstAnswer !== undefined))) return false;
    const isMixed = this.firstAnswer !== undefined;
    if (isMixed) this.mixedRounds++;
    const looksBack = isMixed && (this.hasBackgroundErrors || this.mixedRounds > 1);
    this.gapShare = looksBack ? MIXED_GAP_SHARE : Math.min(1, 2 * this.gapShare);
    this.firstAnswer = undefined;
    return true;
  }

  /** Whether the round's first probe has run for much longer than failures take, so that it is probably being answered. */
  private outlastsFailures(nowMs: number): boolean {
    const runMs = nowMs - this.firstProbeAtMs;
    return this.probes.size > 0 && runMs > 4 * this.failureMs + SHORTEST_GAP_MS && runMs < this.slowAnswerMs;
  }

  private nextGapMs(pastMs: readonly number[], nowMs: number): number {
    const rate = this.callsPerMs(nowMs);
    const gapMs = Math.min(probeGapMs(this.calls / rate, rate, pastMs), this.longestGapMs(nowMs));
    // This may be a blip that is already over. So at first, risk no more good calls than doomed ones have been spared.
    return pastMs.length === 0 ? Math.min(gapMs, (1.5 + 2 * (this.calls - this.callsAtTrip)) / rate) : gapMs;
  }

  private longestGapMs(nowMs: number): number {
    return Math.min(Math.max(QUIET_GAP_CALLS / this.callsPerMs(nowMs), LONGEST_GAP_MS), LONGEST_QUIET_GAP_MS);
  }
}
