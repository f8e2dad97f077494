import { cooldownMs } from './cooldown.ts';
import type { BreakerSettings } from './settings.ts';
import type { Verdict } from './verdict.ts';
import { emptyWindow, type Window } from './window.ts';

/** A breaker's three states. */
export type BreakerState = 'closed' | 'open' | 'half-open';

/** Why a breaker changed its state. */
export type TransitionReason =
  'failure-rate' | 'slow-rate' | 'cooldown-elapsed' | 'probe-failed' | 'probe-slow' | 'probes-succeeded';

/** One change of a breaker's state. */
export interface Transition {
  readonly from: BreakerState;
  readonly to: BreakerState;
  readonly reason: TransitionReason;
}

/** Leave to make one call: the generation of the state that gave it. */
export type Permit = number;

/** What `admit` answers in place of a permit. */
export const REFUSED: Permit = -1;

/** What a breaker needs from outside itself. */
export interface BreakerHost {
  /** A number from 0 up to 1, asked for once per opening. */
  chance(): number;
  /** Called once the change is complete, so it may use the breaker. */
  transitioned(transition: Transition): void;
}

type State =
  | { readonly name: 'closed'; readonly window: Window }
  | { readonly name: 'open'; readonly failedRounds: number; readonly untilMs: number }
  | { readonly name: 'half-open'; readonly failedRounds: number; admitted: number; succeeded: number };

/**
 * The state machine that the library runs and the tuner replays.
 *
 *     closed ──rate reached──▶ open ──cooldown elapsed──▶ half-open ──all probes succeed──▶ closed
 *                               ▲                             │
 *                               └────a probe fails or is slow─┘
 */
export class Breaker {
  private readonly settings: BreakerSettings;
  private readonly host: BreakerHost;
  private state: State;
  private generation = 0;

  constructor(settings: BreakerSettings, host: BreakerHost) {
    this.settings = settings;
    this.host = host;
    this.state = { name: 'closed', window: emptyWindow(settings.window) };
  }

  /** The state at `nowMs`. Asking uses no probe. */
  stateAt(nowMs: number): BreakerState {
    return this.advance(nowMs).name;
  }

  /** Gives a permit for one call, or `REFUSED`. Every permit must come back through `record` or `giveBack`. */
  admit(nowMs: number): Permit {
    if (!this.wouldAdmit(nowMs)) return REFUSED;
    if (this.state.name === 'half-open') this.state.admitted++;
    return this.generation;
  }

  /** Whether a call would get a permit now. Asking uses no probe. */
  wouldAdmit(nowMs: number): boolean {
    const state = this.advance(nowMs);
    return state.name === 'closed' || (state.name === 'half-open' && state.admitted < this.settings.probes);
  }

  /** Whether the state that gave this permit still stands. */
  honours(permit: Permit): boolean {
    return permit === this.generation;
  }

  /** Takes back the permit of a call that says nothing about the dependency. */
  giveBack(permit: Permit): void {
    if (this.honours(permit) && this.state.name === 'half-open') this.state.admitted--;
  }

  /** Takes a call's result. One from an earlier generation decides nothing. */
  record(permit: Permit, verdict: Verdict, durationMs: number, nowMs: number): void {
    if (verdict === 'ignored') {
      this.giveBack(permit);
      return;
    }
    if (!this.honours(permit)) return;

    const { state, settings } = this;
    const failed = verdict === 'failure';
    const slow = settings.slow !== undefined && durationMs > settings.slow.after;

    if (state.name === 'closed') {
      const { window } = state;
      window.add(failed, slow, nowMs);
      if (window.calls < settings.minCalls) return;
      if (window.failures / window.calls >= settings.failureRate) this.open(0, 'failure-rate', nowMs);
      else if (settings.slow && window.slow / window.calls >= settings.slow.rate) this.open(0, 'slow-rate', nowMs);
    } else if (state.name === 'half-open') {
      if (failed || slow) this.open(state.failedRounds + 1, failed ? 'probe-failed' : 'probe-slow', nowMs);
      else if (++state.succeeded === settings.probes) {
        this.enter({ name: 'closed', window: emptyWindow(settings.window) }, 'probes-succeeded');
      }
    }
  }

  /** What is left of the cooldown; 0 unless open. */
  retryAfterMs(nowMs: number): number {
    return this.state.name === 'open' ? Math.max(0, Math.ceil(this.state.untilMs - nowMs)) : 0;
  }

  /** The outcomes being judged at `nowMs`. Only a closed breaker has any. */
  windowAt(nowMs: number): { calls: number; failures: number; slow: number } {
    if (this.state.name !== 'closed') return { calls: 0, failures: 0, slow: 0 };
    const { window } = this.state;
    window.expire(nowMs);
    return { calls: window.calls, failures: window.failures, slow: window.slow };
  }

  private advance(nowMs: number): State {
    const { state } = this;
    if (state.name === 'open' && nowMs >= state.untilMs) {
      this.enter(
        { name: 'half-open', failedRounds: state.failedRounds, admitted: 0, succeeded: 0 },
        'cooldown-elapsed',
      );
    }
    return this.state;
  }

  private open(failedRounds: number, reason: TransitionReason, nowMs: number): void {
    const untilMs = nowMs + cooldownMs(this.settings.cooldown, failedRounds, this.host.chance());
    this.enter({ name: 'open', failedRounds, untilMs }, reason);
  }

  private enter(next: State, reason: TransitionReason): void {
    const from = this.state.name;
    this.state = next;
    this.generation++;
    this.host.transitioned({ from, to: next.name, reason });
  }
}
