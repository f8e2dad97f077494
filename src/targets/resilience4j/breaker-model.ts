import type { BreakerState, TransitionReason } from '../../core/transition.ts';
import type { Verdict } from '../../core/verdict.ts';
import { emptyWindow, TimeWindow, type Window } from '../../core/window.ts';
import type { ReplayHost } from '../../tuner/replay/replay-gate.ts';
import type { BreakerConfig } from './settings.ts';

type State =
  | { readonly name: 'closed'; readonly window: Window; readonly minCalls: number }
  | { readonly name: 'open'; readonly opens: number; readonly untilMs: number }
  | {
      readonly name: 'half-open';
      readonly opens: number;
      readonly untilMs: number;
      readonly window: Window;
      readonly minCalls: number;
      permits: number;
    }
  /** DISABLED, METRICS_ONLY or FORCED_OPEN, which only a person ends. */
  | { readonly name: 'fixed'; readonly permits: boolean };

/**
 * A model of Resilience4j's circuit breaker, for replays. Unlike Switchgear's, it judges a round of probes by its
 * failure rate, and counts a late result in whatever state is current. Timers are evaluated lazily, on the next call.
 */
export class BreakerModel {
  private readonly config: BreakerConfig;
  private readonly host: ReplayHost;
  private state: State;

  /** `nowMs` starts the wait if `initialState` is OPEN or HALF_OPEN. */
  constructor(config: BreakerConfig, host: ReplayHost, nowMs: number) {
    this.config = config;
    this.host = host;
    const { initialState } = config;
    if (initialState === 'CLOSED') this.state = this.closed();
    else if (initialState === 'OPEN') this.state = this.opened(1, nowMs);
    else if (initialState === 'HALF_OPEN') this.state = this.halfOpen(1, nowMs);
    else this.state = { name: 'fixed', permits: initialState !== 'FORCED_OPEN' };
  }

  /** Whether a call may go ahead. */
  admit(nowMs: number): boolean {
    this.runTimers(nowMs);
    if (this.state.name === 'open' && nowMs > this.state.untilMs) {
      this.enter(this.halfOpen(this.state.opens, nowMs), 'cooldown-elapsed');
    }
    const { state } = this;
    if (state.name !== 'half-open') return state.name === 'fixed' ? state.permits : state.name === 'closed';
    if (state.permits === 0) return false;
    state.permits--;
    return true;
  }

  /** Takes a call's result. */
  record(verdict: Verdict, durationMs: number, nowMs: number): void {
    this.runTimers(nowMs);
    const { state, config } = this;
    if (state.name === 'open' || state.name === 'fixed') return;
    if (verdict === 'ignored') {
      if (state.name === 'half-open') state.permits++;
      return;
    }

    const { window } = state;
    window.add(verdict === 'failure', durationMs > config.slowCallDurationThreshold, nowMs);
    if (window.calls < state.minCalls) return;
    const failing = reaches(window.failures, window.calls, config.failureRateThreshold);
    const slow = reaches(window.slow, window.calls, config.slowCallRateThreshold);
    if (state.name === 'closed') {
      if (failing || slow) this.enter(this.opened(1, nowMs), failing ? 'failure-rate' : 'slow-rate');
    } else if (failing || slow)
      this.enter(this.opened(state.opens + 1, nowMs), failing ? 'probe-failed' : 'probe-slow');
    else this.enter(this.closed(), 'probes-succeeded');
  }

  /** What is left of the wait; 0 unless open. */
  retryAfterMs(nowMs: number): number {
    return this.state.name === 'open' ? Math.max(0, this.state.untilMs - nowMs) : 0;
  }

  private runTimers(nowMs: number): void {
    const { automaticTransitionFromOpenToHalfOpenEnabled: automatic, transitionToStateAfterWaitDuration } = this.config;
    for (let { state } = this; 'untilMs' in state && state.untilMs <= nowMs; { state } = this) {
      if (state.name === 'open') {
        if (!automatic) return;
        this.enter(this.halfOpen(state.opens, state.untilMs), 'cooldown-elapsed');
      } else if (transitionToStateAfterWaitDuration === 'CLOSED') this.enter(this.closed(), 'probes-succeeded');
      else this.enter(this.opened(state.opens + 1, state.untilMs), 'probe-slow');
    }
  }

  private closed(): State {
    const { slidingWindowType, slidingWindowSize: size, minimumNumberOfCalls } = this.config;
    return slidingWindowType === 'COUNT_BASED'
      ? { name: 'closed', window: emptyWindow({ calls: size }), minCalls: Math.min(minimumNumberOfCalls, size) }
      : { name: 'closed', window: new TimeWindow(size * 1000, size), minCalls: minimumNumberOfCalls };
  }

  private opened(opens: number, nowMs: number): State {
    return { name: 'open', opens, untilMs: nowMs + this.waitMs(opens) };
  }

  private halfOpen(opens: number, nowMs: number): State {
    const { permittedNumberOfCallsInHalfOpenState: permits, maxWaitDurationInHalfOpenState: limitMs } = this.config;
    return {
      name: 'half-open',
      opens,
      untilMs: limitMs >= 1 ? nowMs + Math.trunc(limitMs) : Number.POSITIVE_INFINITY,
      window: emptyWindow({ calls: permits }),
      minCalls: Math.min(this.config.minimumNumberOfCalls, permits),
      permits,
    };
  }

  /**
   * The wait in OPEN after this many consecutive openings. Each step is truncated to whole milliseconds, as in Java.
   */
  private waitMs(opens: number): number {
    const {
      waitDurationInOpenState,
      exponentialBackoffMultiplier: multiplier,
      randomizedWaitFactor: spread,
    } = this.config;
    let ms = Math.trunc(waitDurationInOpenState);
    if (spread !== undefined)
      return Math.trunc(Math.max(1, ms * (1 - spread) + this.host.random() * (2 * spread * ms + 1)));
    if (multiplier === undefined) return ms;
    const capMs = this.config.exponentialMaxWaitDurationInOpenState ?? Number.POSITIVE_INFINITY;
    // Stop once the wait is capped or constant, or replaying a long outage would take quadratic time.
    for (
      let open = 1, next = Math.trunc(ms * multiplier);
      open < opens && next !== ms && (ms < capMs || next < ms);
      open++
    ) {
      ms = next;
      next = Math.trunc(ms * multiplier);
    }
    return Math.min(ms, capMs);
  }

  private enter(next: State, reason: TransitionReason): void {
    const from = this.state.name as BreakerState;
    this.state = next;
    this.host.onStateChange({ from, to: next.name as BreakerState, reason });
  }
}

/** Resilience4j compares rates in single precision. */
export function reaches(count: number, calls: number, percent: number): boolean {
  return Math.fround(Math.fround(count * 100) / calls) >= Math.fround(percent);
}
