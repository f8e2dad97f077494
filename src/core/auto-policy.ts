import { Easing } from './easing.ts';
import { MIN_CALLS } from './failure-runs.ts';
import { Outage, PROBES } from './outage.ts';
import { OutageDetector } from './outage-detector.ts';
import type { Permit, Policy, ProbeCost, Round, Trip, WindowCounts } from './policy.ts';
import { REMEMBERED_OUTAGES } from './probe-gap.ts';
import { LONGEST_RETRY_AFTER_MS, ProbeWaits } from './probe-waits.ts';
import { rampUpShare } from './ramp.ts';
import type { AutoBreakerSettings, BreakerSettings } from './settings.ts';
import type { Learned } from './snapshot.ts';
import { type Detail, isAnswered, type Verdict } from './verdict.ts';
import type { Bucket } from './window.ts';

/** Above this background failure rate, an upstream that trips again has not fallen over: it never was well. */
const BROWNOUT_RATE = 0.3;
/** Above this one, a failed probe may be mere chance. */
const NOTICEABLE_RATE = 0.03;
/** With this latency or more, the calls that arrive while the probes run are too many to refuse. */
const SLOW_ANSWER_MS = 100;
const NO_OUTAGES: readonly number[] = [];

/**
 * The self-tuning breaker. `OutageDetector` says when it opens, `Outage` and `ProbeWaits` pace the probes, and `Easing` brings the load
 * back after a relapse. This class hands each of them what the others have learned.
 */
export class AutoPolicy implements Policy {
  readonly probes = PROBES;
  private settings: AutoBreakerSettings;
  private readonly detector: OutageDetector;
  /** Set while the breaker is open or half-open. */
  private outage: Outage | undefined;
  /** Made at the first recovery. */
  private easing: Easing | undefined;
  private outagesMs = NO_OUTAGES;
  /** The end of the wait that the latest failure asked for. */
  private retryAtMs = Number.NEGATIVE_INFINITY;

  constructor(settings: AutoBreakerSettings, timeoutMs: number, mayStall: boolean) {
    this.settings = settings;
    this.detector = new OutageDetector(timeoutMs, mayStall);
  }

  get awaitsLateAnswers(): boolean {
    return this.outage?.confirmed === false;
  }

  get probeOverdueMs(): number {
    const { overdueMs, timeoutMs } = this.detector;
    return Math.min(overdueMs, timeoutMs / 2);
  }

  onCall(nowMs: number): Trip | undefined {
    return this.detector.checkOverdue(nowMs);
  }

  onSent(permit: Permit, nowMs: number, isLong: boolean): void {
    if (isLong) this.detector.onLongSent(permit);
    else this.detector.onSent(permit, nowMs);
  }

  onFlowing(permit: Permit, durationMs: number, nowMs: number, { isLong }: Detail): void {
    this.detector.onAnswer(permit, isLong ? undefined : durationMs, nowMs);
  }

  onResult(permit: Permit, verdict: Verdict, durationMs: number, nowMs: number, detail: Detail): Trip | undefined {
    if (verdict === 'failure') {
      if (detail.retryAfterMs) this.retryAtMs = nowMs + detail.retryAfterMs;
      return this.detector.onFailure(permit, durationMs, nowMs);
    }
    if (!isAnswered(verdict, detail)) this.detector.onIgnored(permit);
    else {
      this.detector.onGood(permit);
      if (!detail.flowed) this.detector.onAnswer(permit, detail.isLong ? undefined : durationMs, nowMs);
      if (permit === this.detector.newestAnswered) this.retryAtMs = Number.NEGATIVE_INFINITY;
    }
    return undefined;
  }

  onOpen(trip: Trip | undefined, nowMs: number): void {
    const { detector, easing } = this;
    const { newest } = detector.recent;
    const onset = trip === undefined ? { permit: newest, atMs: nowMs } : detector.onsetOf(trip, nowMs);
    const { meanMs, peakMs } = detector.latency;
    const waits = new ProbeWaits(onset.atMs, newest - onset.permit + 1, onset.permit);
    const prelude = {
      lastBad: this.lastBadAt(trip, nowMs),
      failureMs: trip?.reason === 'overdue' ? undefined : detector.failureMs,
      retryAtMs: this.retryAtMs,
      hasBackgroundErrors: detector.backgroundRate > NOTICEABLE_RATE,
      slowAnswerMs: meanMs >= SLOW_ANSWER_MS ? 2 * peakMs : 0,
    };
    this.outage = new Outage(waits, prelude, nowMs);
    if (trip === undefined || easing === undefined) return;
    if (detector.backgroundRate > BROWNOUT_RATE) easing.plan = undefined;
    else easing.onOutage(onset.atMs, waits.callsPerMs(nowMs), detector.answered < MIN_CALLS);
  }

  cooldownMs(failedRounds: number, random: number, nowMs: number): number {
    const restMs = failedRounds === 0 ? (this.easing?.restMs ?? 0) : 0;
    return (this.outage as Outage).beginWait(
      { cooldown: this.settings.cooldown, pastMs: this.outagesMs, restMs, random },
      nowMs,
    );
  }

  longestCooldownMs(): number {
    const { initial = 0, max = Math.max(LONGEST_RETRY_AFTER_MS, initial) } = this.settings.cooldown ?? {};
    return max;
  }

  owedWaitMs(nowMs: number): number {
    const askedMs = (this.outage?.retryAtMs ?? nowMs) - nowMs;
    return Math.max(this.settings.cooldown?.initial ?? 0, askedMs, this.easing?.restMs ?? 0);
  }

  onCallWhileOpen(nowMs: number): boolean {
    return (this.outage as Outage).waits.onCall(nowMs);
  }

  mayProbe(round: Round, cost: ProbeCost, nowMs: number): boolean {
    return (this.outage as Outage).mayProbe(round, cost, this.probeOverdueMs, this.settings.cooldown, nowMs);
  }

  expectsRecovery(round: Round, nowMs: number): boolean {
    return (this.outage as Outage).looksOver(round, nowMs);
  }

  onProbeStart(permit: Permit, cost: ProbeCost, nowMs: number): void {
    (this.outage as Outage).onProbeStart(permit, cost, nowMs);
  }

  onProbeEnd(permit: Permit): void {
    this.outage?.onProbeEnd(permit);
  }

  onResultWhileOpen(
    permit: Permit,
    isProbe: boolean,
    failed: boolean,
    durationMs: number,
    nowMs: number,
    detail: Detail,
  ): boolean {
    const outage = this.outage as Outage;
    if (!failed) return outage.onAnswer(permit, isProbe, detail.isLong ? 0 : durationMs, nowMs);
    if (detail.retryAfterMs) outage.retryAtMs = nowMs + detail.retryAfterMs;
    return outage.onFailure(permit, isProbe, durationMs, this.probeOverdueMs);
  }

  isSlow(): boolean {
    return false;
  }

  onRecovery(nowMs: number): void {
    const outage = this.outage as Outage;
    if (!outage.confirmed) {
      this.detector.onFalseAlarm(outage.slowestAnswerMs, nowMs);
      return;
    }
    const lengthMs = outage.lengthMs(nowMs);
    this.outagesMs = [...this.outagesMs, lengthMs].slice(-REMEMBERED_OUTAGES);
    this.detector.onOutageEnd(outage.gain, outage.waits.calls);
    this.easing ??= new Easing();
    this.easing.onRecovery(lengthMs, nowMs);
  }

  onClose(window: readonly Bucket[], _takenAtMs: number, lastPermit: Permit): void {
    this.outage = undefined;
    this.retryAtMs = Number.NEGATIVE_INFINITY;
    this.detector.reset(window, lastPermit);
  }

  rampShare(ageMs: number): number {
    return Math.min(rampUpShare(ageMs, this.settings.rampUp), this.easing?.shareAt(ageMs) ?? 1);
  }

  counts(): WindowCounts {
    return this.detector.recent.counts();
  }

  buckets(): Bucket[] {
    return this.detector.recent.buckets();
  }

  learned(nowMs: number): Learned {
    const { detector, outage, outagesMs, easing } = this;
    const { known, meanMs, peakMs } = detector.latency;
    return {
      ...(known && { latency: { meanMs, peakMs }, backgroundFailureRate: detector.backgroundRate }),
      ...(outagesMs.length > 0 && { outagesMs }),
      ...(outage && { outage: outage.snapshot(nowMs) }),
      ...(easing?.plan && { easing: easing.plan }),
    };
  }

  restore({ latency, backgroundFailureRate, outagesMs, outage, easing }: Learned, takenAtMs: number): void {
    const { detector } = this;
    Object.assign(detector.latency, latency);
    detector.backgroundRate = backgroundFailureRate ?? detector.backgroundRate;
    this.outagesMs = outagesMs?.slice(-REMEMBERED_OUTAGES) ?? this.outagesMs;
    if (outage !== undefined) this.outage?.resume(outage, takenAtMs);
    if (easing === undefined) return;
    this.easing ??= new Easing();
    this.easing.plan = easing;
  }

  configure(settings: BreakerSettings, timeoutMs: number): boolean {
    if (settings.mode !== 'auto') return false;
    this.settings = settings;
    this.detector.timeoutMs = timeoutMs;
    return true;
  }

  /** The calls in flight after this one serve as probes at no cost, so their answers count. */
  private lastBadAt(trip: Trip | undefined, nowMs: number): Permit {
    const { detector, retryAtMs, settings } = this;
    if (trip?.reason === 'overdue') return detector.newestAnswered;
    // In a brownout an answer is no news, and a wait that was asked for is kept.
    const mustWait = retryAtMs > nowMs || settings.cooldown?.initial !== undefined;
    return trip === undefined || trip.failures < trip.calls || mustWait
      ? detector.recent.newest
      : detector.newestFailed;
  }
}
