import { MIN_CALLS } from './failure-runs.ts';
import { probeGapMs } from './probe-gap.ts';
import type { AutoBreakerSettings } from './settings.ts';

/** The longest `Retry-After` that is obeyed, unless `cooldown.max` is given. */
export const LONGEST_RETRY_AFTER_MS = 600_000;
export const SHORTEST_GAP_MS = 50;
/** Gaps stop growing at 30 s, or at up to 2 minutes where it takes that long for `QUIET_GAP_CALLS` calls to come. */
const LONGEST_GAP_MS = 30_000;
const LONGEST_QUIET_GAP_MS = 120_000;
const QUIET_GAP_CALLS = 15;
const JITTER = 0.1;

/** A caller in a loop offers calls as fast as they are refused, so a higher rate than this is not believed. */
const HIGHEST_CALLS_PER_MS = 5;
/** A few calls in quick succession say little about the rate, so it is never taken over less time than this. */
const SHORTEST_HISTORY_MS = 2000;
/** A wait that was planned for much less traffic ends early, but not before this. */
const SHORTEST_CUT_WAIT_MS = 1000;

/** What a wait depends on, besides the traffic. */
export interface WaitTerms {
  /** The user's floor and ceiling. */
  readonly cooldown: AutoBreakerSettings['cooldown'];
  /** The lengths of past outages. */
  readonly pastMs: readonly number[];
  /** A further floor, for an upstream that keeps falling over. */
  readonly restMs: number;
  /** What is left of the wait that the upstream asked for. */
  readonly askedMs: number;
  /** The share of the gap to wait. */
  readonly share: number;
  /** From 0 up to 1. */
  readonly random: number;
}

/** The waits between the probes of one outage, from its age and the calls that are offered. */
export class ProbeWaits {
  /** When the first call that went wrong was sent. */
  sinceMs: number;
  /** The calls offered since then, whether they were sent or refused. */
  calls: number;
  /** The latest gap between probes, before any `Retry-After`. */
  gapMs = 0;
  private readonly callsBefore: number;
  private readonly callsAtTrip: number;
  /** One random factor for the whole outage, so that jitter can't make a wait shorter than the one before it. */
  private jitter: number | undefined;
  private waitingSinceMs = 0;
  /** The number of calls at which the present wait ends early. */
  private cutAtCalls = Number.POSITIVE_INFINITY;

  /** `callsBefore` is how many calls the breaker had seen before the outage. */
  constructor(sinceMs: number, calls: number, callsBefore: number) {
    this.sinceMs = sinceMs;
    this.calls = Math.max(calls, MIN_CALLS);
    this.callsAtTrip = this.calls;
    this.callsBefore = callsBefore;
  }

  get callsSinceTrip(): number {
    return this.calls - this.callsAtTrip;
  }

  callsPerMs(nowMs: number): number {
    const { calls, callsBefore, sinceMs } = this;
    return Math.min(calls / (nowMs - sinceMs), (calls + callsBefore) / SHORTEST_HISTORY_MS, HIGHEST_CALLS_PER_MS);
  }

  /** Begins the wait before the next probe, and returns its length. */
  begin({ cooldown, pastMs, restMs, askedMs, share, random }: WaitTerms, nowMs: number): number {
    const isFirst = this.jitter === undefined;
    this.jitter ??= 1 + JITTER * random;
    const floorMs = Math.max(cooldown?.initial ?? 0, restMs);
    const ceilingMs = cooldown?.max ?? Math.max(this.longestGapMs(nowMs), cooldown?.initial ?? 0);
    const bestMs = this.bestGapMs(pastMs, nowMs);
    const gapMs = Math.max(bestMs, floorMs, SHORTEST_GAP_MS) * this.jitter;
    // With no past to go by, the gap only grows.
    this.gapMs = Math.min(pastMs.length === 0 ? Math.max(gapMs, this.gapMs) : gapMs, ceilingMs);

    const mayBeCut = askedMs <= 0 && floorMs === 0;
    this.cutAtCalls = mayBeCut ? this.calls + 3 * bestMs * this.callsPerMs(nowMs) + 20 : Number.POSITIVE_INFINITY;
    this.waitingSinceMs = nowMs;
    // The upstream's own word beats our estimate, until it has once been wrong.
    const estimateMs = isFirst && askedMs > 0 ? 0 : this.gapMs * share;
    const ownMs = Math.min(Math.max(estimateMs, floorMs), ceilingMs);
    return Math.max(ownMs, Math.min(askedMs, cooldown?.max ?? LONGEST_RETRY_AFTER_MS));
  }

  /** Counts an offered call. Returns true if the wait should end early, because traffic has risen far since it began. */
  onCall(nowMs: number): boolean {
    if (++this.calls < this.cutAtCalls || nowMs - this.waitingSinceMs < SHORTEST_CUT_WAIT_MS) return false;
    this.cutAtCalls = Number.POSITIVE_INFINITY;
    this.gapMs = Math.min(this.gapMs, nowMs - this.waitingSinceMs);
    return true;
  }

  /** The gap that would misjudge the fewest calls now. */
  bestGapMs(pastMs: readonly number[], nowMs: number): number {
    const rate = this.callsPerMs(nowMs);
    const gapMs = Math.min(probeGapMs(this.calls / rate, rate, pastMs), this.longestGapMs(nowMs));
    // This may be a blip that is already over. So at first, risk only about as many good calls as have been refused.
    return pastMs.length === 0 ? Math.min(gapMs, (1.5 + 2 * this.callsSinceTrip) / rate) : gapMs;
  }

  private longestGapMs(nowMs: number): number {
    return Math.min(Math.max(QUIET_GAP_CALLS / this.callsPerMs(nowMs), LONGEST_GAP_MS), LONGEST_QUIET_GAP_MS);
  }
}
