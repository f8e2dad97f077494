import { cooldownMs } from './cooldown.ts';
import type { BreakerSettings } from './settings.ts';
import type { TripPolicy, TripReason, WindowCounts } from './trip-policy.ts';
import { type Bucket, emptyWindow, type Window, windowFrom } from './window.ts';

/** Opens when the failures or the slow calls in a sliding window reach a fixed share, and backs off exponentially. */
export class FixedPolicy implements TripPolicy {
  private settings: BreakerSettings;
  private window: Window;

  constructor(settings: BreakerSettings) {
    this.settings = settings;
    this.window = emptyWindow(settings.window);
  }

  onResult(failed: boolean, durationMs: number, nowMs: number): TripReason | undefined {
    const { window } = this;
    const { minCalls, failureRate, slow } = this.settings;
    window.add(failed, this.isSlow(durationMs), nowMs);
    if (window.calls < minCalls) return undefined;
    if (window.failures / window.calls >= failureRate) return 'failure-rate';
    return slow !== undefined && window.slow / window.calls >= slow.rate ? 'slow-rate' : undefined;
  }

  isSlow(durationMs: number): boolean {
    const { slow } = this.settings;
    return slow !== undefined && durationMs > slow.after;
  }

  cooldownMs(failedRounds: number, random: number): number {
    return cooldownMs(this.settings.cooldown, failedRounds, random);
  }

  onClose(window: readonly Bucket[], takenAtMs: number): void {
    this.window = windowFrom(this.settings.window, window, takenAtMs);
  }

  counts(nowMs: number): WindowCounts {
    this.window.expire(nowMs);
    const { calls, failures, slow } = this.window;
    return { calls, failures, slow };
  }

  buckets(nowMs: number): Bucket[] {
    return this.window.buckets(nowMs);
  }

  configure(settings: BreakerSettings, nowMs: number): void {
    this.settings = settings;
    this.window = windowFrom(settings.window, this.buckets(nowMs), nowMs);
  }
}
