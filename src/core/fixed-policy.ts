import { cooldownMs } from './cooldown.ts';
import type { Permit, Policy, Round, Trip, WindowCounts } from './policy.ts';
import { rampUpShare } from './ramp.ts';
import type { BreakerSettings, FixedBreakerSettings } from './settings.ts';
import type { Detail, Verdict } from './verdict.ts';
import { type Bucket, emptyWindow, type Window, windowFrom } from './window.ts';

/** Opens when the failures or the slow calls in a sliding window reach a fixed share, and backs off exponentially. */
export class FixedPolicy implements Policy {
  readonly awaitsLateAnswers = false;
  readonly probeOverdueMs = Number.POSITIVE_INFINITY;
  private settings: FixedBreakerSettings;
  private window: Window;
  /** For a time window that stretches: the last `minCalls` outcomes, however old. */
  private latest: Window | undefined;

  constructor(settings: FixedBreakerSettings) {
    this.settings = settings;
    this.window = emptyWindow(settings.window);
    this.latest = this.latestFrom([]);
  }

  get probes(): number {
    return this.settings.probes;
  }

  onResult(_permit: Permit, verdict: Verdict, durationMs: number, nowMs: number, detail: Detail): Trip | undefined {
    if (verdict === 'ignored') return undefined;
    const { minCalls, failureRate, slow: slowRule } = this.settings;
    const failed = verdict === 'failure';
    const wasSlow = this.isSlow(durationMs, detail);
    this.window.add(failed, wasSlow, nowMs);
    this.latest?.add(failed, wasSlow, nowMs);
    // Only a bad call opens the breaker. A success may bring the window up to `minCalls`, but it is good news.
    if (!failed && !wasSlow) return undefined;

    const { calls, failures, slow } = this.judged();
    if (calls < minCalls) return undefined;
    const figures = { calls, failures, slow, overdue: 0 };
    if (failed && failures / calls >= failureRate) return { reason: 'failure-rate', ...figures };
    return wasSlow && slowRule && slow / calls >= slowRule.rate ? { reason: 'slow-rate', ...figures } : undefined;
  }

  cooldownMs(failedRounds: number, random: number): number {
    return cooldownMs(this.settings.cooldown, failedRounds, random);
  }

  longestCooldownMs(failedRounds: number): number {
    return this.cooldownMs(failedRounds, 1);
  }

  owedWaitMs(): number {
    return Number.POSITIVE_INFINITY;
  }

  mayProbe({ pending, succeeded }: Round): boolean {
    return pending + succeeded < this.probes;
  }

  onResultWhileOpen(_permit: Permit, isProbe: boolean): boolean {
    return isProbe;
  }

  isSlow(durationMs: number, { isLong }: Detail): boolean {
    const { slow } = this.settings;
    return slow !== undefined && durationMs > slow.after && !isLong;
  }

  onClose(window: readonly Bucket[], takenAtMs: number): void {
    this.window = windowFrom(this.settings.window, window, takenAtMs);
    this.latest = this.latestFrom(window);
  }

  rampShare(ageMs: number): number {
    return rampUpShare(ageMs, this.settings.rampUp);
  }

  counts(nowMs: number): WindowCounts {
    this.window.expire(nowMs);
    const { calls, failures, slow } = this.judged();
    return { calls, failures, slow };
  }

  buckets(nowMs: number): Bucket[] {
    const { window, latest, settings } = this;
    const recent = window.buckets(nowMs);
    if (latest === undefined || latest.calls <= window.calls || !('time' in settings.window)) return recent;
    // The outcomes that only the stretch still holds come first, as just too old for the time window.
    const older: Bucket[] = [];
    let left = latest.calls - window.calls;
    for (const [, calls, failures, slow] of latest.buckets(nowMs)) {
      const kept = Math.min(calls, left);
      if (kept > 0) older.push([settings.window.time, kept, Math.min(failures, kept), Math.min(slow, kept)]);
      left -= kept;
    }
    return [...older, ...recent];
  }

  configure(settings: BreakerSettings, _timeoutMs: number, nowMs: number): boolean {
    if (settings.mode === 'auto') return false;
    const buckets = this.buckets(nowMs);
    this.settings = settings;
    this.onClose(buckets, nowMs);
    return true;
  }

  // Fixed numbers need none of what a policy can learn from.
  onCall(): undefined {}
  onSent(): void {}
  onFlowing(): void {}
  onOpen(): void {}
  onProbeStart(): void {}
  onProbeEnd(): void {}
  onRecovery(): void {}
  learned(): undefined {}
  restore(): void {}
  expectsRecovery(): boolean {
    return false;
  }
  onCallWhileOpen(): boolean {
    return false;
  }

  private judged(): Window {
    const { window, latest } = this;
    return latest !== undefined && latest.calls > window.calls ? latest : window;
  }

  private latestFrom(buckets: readonly Bucket[]): Window | undefined {
    const { window, minCalls } = this.settings;
    return 'time' in window && window.stretch ? windowFrom({ calls: minCalls }, buckets, 0) : undefined;
  }
}
