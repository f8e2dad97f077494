import { FixedPolicy } from './fixed-policy.ts';
import { Ramp } from './ramp.ts';
import type { BreakerSettings, Forced } from './settings.ts';
import { type BreakerSnapshot, INITIAL } from './snapshot.ts';
import type { TripPolicy, WindowCounts } from './trip-policy.ts';
import type { Verdict } from './verdict.ts';

/** A breaker's three states. */
export type BreakerState = 'closed' | 'open' | 'half-open';

/**
 * Why a breaker changed its state. The last four reasons come from outside: `force()`, its release, a snapshot, the
 * fleet.
 */
export type TransitionReason =
  | 'failure-rate'
  | 'slow-rate'
  | 'cooldown-elapsed'
  | 'probe-failed'
  | 'probe-slow'
  | 'probes-succeeded'
  | 'forced'
  | 'released'
  | 'restored'
  | 'fleet';

/** One change of a breaker's state. */
export interface Transition {
  readonly from: BreakerState;
  readonly to: BreakerState;
  readonly reason: TransitionReason;
  /** Set for a key's breaker. */
  readonly key?: string | undefined;
}

/**
 * Whether a transition opens the breaker because of recent calls, and not by force or from a snapshot. Alerts count
 * these.
 */
export function isTrip({ to, reason }: Transition): boolean {
  return to === 'open' && reason !== 'forced' && reason !== 'restored';
}

/** Permission for one call. Its value is the breaker's generation, which goes up with each change of state. */
export type Permit = number;

/** What `tryAcquire` returns in place of a permit. */
export const REFUSED: Permit = -1;

/** What a breaker needs from outside itself. */
export interface BreakerHost {
  /** A random number from 0 up to 1, for the cooldown's jitter. It is asked for once per opening. */
  random(): number;
  /** Called after the change is complete, so the host may call back into the breaker. */
  onStateChange(transition: Transition): void;
  /** Lets the host veto a probe. A fleet uses this to limit the probes of all its instances together. */
  mayProbe?(nowMs: number): boolean;
}

type State =
  | { readonly name: 'closed'; ramp: Ramp | undefined }
  | { readonly name: 'open'; readonly failedRounds: number; untilMs: number }
  | { readonly name: 'half-open'; readonly failedRounds: number; pending: number; succeeded: number };

/**
 * The state machine that the library runs and the tuner replays. Its `TripPolicy` says when it opens, and for how long.
 *
 *     closed ──rate reached──▶ open ──cooldown elapsed──▶ half-open ──all probes succeed──▶ closed
 *                               ▲                             │
 *                               └────a probe fails or is slow─┘
 */
export class Breaker {
  /** The state that the breaker is forced into, whatever its calls show. Change it with `force`. */
  forced: Forced | undefined;
  private settings: BreakerSettings;
  private readonly host: BreakerHost;
  private readonly policy: TripPolicy;
  private state: State = { name: 'closed', ramp: undefined };
  private generation = 0;
  /** The ramp-up that began when a force was last released. */
  private releaseRamp: Ramp | undefined;

  constructor(settings: BreakerSettings, host: BreakerHost, policy: TripPolicy = new FixedPolicy(settings)) {
    this.settings = settings;
    this.host = host;
    this.policy = policy;
  }

  /** The state at `nowMs`. Reading it can end a cooldown, but takes no probe. */
  stateAt(nowMs: number): BreakerState {
    return this.advance(nowMs).name;
  }

  /** Gives a permit for one call, or `REFUSED`. Every permit must come back through `record` or `release`. */
  tryAcquire(nowMs: number): Permit {
    const state = this.advance(nowMs);
    if (state.name === 'closed') {
      return state.ramp === undefined || state.ramp.admit(this.shareAt(nowMs)) ? this.generation : REFUSED;
    }
    if (state.name === 'open' || !this.probeIsFree(nowMs)) return REFUSED;
    state.pending++;
    return this.generation;
  }

  /** Whether the breaker is half-open and would admit a probe now. Asking takes no probe. */
  probeIsFree(nowMs: number): boolean {
    const state = this.advance(nowMs);
    if (state.name !== 'half-open' || state.pending + state.succeeded >= this.settings.probes) return false;
    return this.host.mayProbe?.(nowMs) ?? true;
  }

  /** Whether a probe is under way. */
  get probing(): boolean {
    return this.state.name === 'half-open' && this.state.pending > 0;
  }

  /** Whether the breaker is still in the state that gave this permit. */
  isCurrent(permit: Permit): boolean {
    return permit === this.generation;
  }

  /** Takes back the permit of a call that says nothing about the dependency. */
  release(permit: Permit): void {
    if (this.isCurrent(permit) && this.state.name === 'half-open') this.state.pending--;
  }

  /** Records a call's result. A permit from before the last change of state is ignored. */
  record(permit: Permit, verdict: Verdict, durationMs: number, nowMs: number): void {
    this.release(permit);
    if (verdict === 'ignored' || !this.isCurrent(permit)) return;

    const { state, policy } = this;
    const failed = verdict === 'failure';
    if (state.name === 'closed') {
      const reason = policy.onResult(failed, durationMs, nowMs);
      if (reason !== undefined && this.forced === undefined) this.open(0, reason, nowMs);
    } else if (state.name === 'half-open') {
      if (failed) this.open(state.failedRounds + 1, 'probe-failed', nowMs);
      else if (policy.isSlow(durationMs)) this.open(state.failedRounds + 1, 'probe-slow', nowMs);
      else if (++state.succeeded === this.settings.probes) this.close('probes-succeeded', nowMs);
    }
  }

  /**
   * What is left of the cooldown; 0 unless open. A forced-open breaker has no cooldown, and reports `cooldown.initial`.
   */
  retryAfterMs(nowMs: number): number {
    if (this.forced === 'open') return this.settings.cooldown.initial;
    return this.state.name === 'open' ? Math.max(0, Math.ceil(this.state.untilMs - nowMs)) : 0;
  }

  /** The share of calls admitted, not counting probes: under 1 during a ramp-up, and 0 unless closed. */
  shareAt(nowMs: number): number {
    const state = this.advance(nowMs);
    if (state.name !== 'closed') return 0;
    const share = state.ramp?.shareAt(this.settings.rampUp ?? 0, nowMs) ?? 1;
    if (share === 1) state.ramp = undefined;
    return share;
  }

  /** The outcomes being judged at `nowMs`. Only a closed breaker has any. */
  windowAt(nowMs: number): WindowCounts {
    return this.state.name === 'closed' ? this.policy.counts(nowMs) : { calls: 0, failures: 0, slow: 0 };
  }

  /** Forces the breaker open or closed. `undefined` releases it, and it starts closed with an empty window. */
  force(forced: Forced | undefined, nowMs: number): void {
    if (forced === this.forced) return;
    this.forced = forced;
    if (forced === 'open') this.enter({ name: 'open', failedRounds: 0, untilMs: Number.POSITIVE_INFINITY }, 'forced');
    else this.close(forced === undefined ? 'released' : 'forced', nowMs);
    this.releaseRamp = this.state.name === 'closed' ? this.state.ramp : undefined;
  }

  /** Whether the breaker is in the ramp-up that follows the release of `force('open')`. */
  isRampingAfterRelease(nowMs: number): boolean {
    const { state, releaseRamp } = this;
    return (
      releaseRamp !== undefined && state.name === 'closed' && state.ramp === releaseRamp && this.shareAt(nowMs) < 1
    );
  }

  /** Applies new settings, and keeps the state and the recorded outcomes. */
  configure(settings: BreakerSettings, nowMs: number): void {
    const { state } = this;
    this.settings = settings;
    this.policy.configure(settings, nowMs);
    if (state.name === 'half-open') state.succeeded = Math.min(state.succeeded, settings.probes - 1);
    else if (state.name === 'open' && this.forced === undefined)
      state.untilMs = this.capped(state.untilMs, state.failedRounds, nowMs);
  }

  /** The breaker's state as plain data. A breaker that is forced open gives the initial state. */
  snapshot(nowMs: number): BreakerSnapshot {
    const state = this.advance(nowMs);
    if (this.forced === 'open') return INITIAL;
    if (state.name === 'closed')
      return {
        state: 'closed',
        window: this.policy.buckets(nowMs),
        ...(state.ramp && { ramp: state.ramp.snapshot(nowMs) }),
      };
    const { failedRounds } = state;
    return state.name === 'open'
      ? { state: 'open', failedRounds, leftMs: state.untilMs - nowMs }
      : { state: 'half-open', failedRounds, succeeded: state.succeeded };
  }

  /**
   * Restores a snapshot that is `ageMs` old, unless the breaker is forced. If the state stays the same, the permits of
   * calls in flight stay valid.
   */
  restore(snapshot: BreakerSnapshot, ageMs: number, reason: 'restored' | 'fleet' | 'forced', nowMs: number): void {
    if (this.forced !== undefined) return;
    const { state, settings } = this;
    const thenMs = nowMs - ageMs;
    if (snapshot.state === 'closed') {
      this.policy.onClose(snapshot.window, thenMs);
      const ramp = snapshot.ramp && new Ramp(thenMs - snapshot.ramp.ageMs, snapshot.ramp.credit);
      this.enter({ name: 'closed', ramp }, reason);
      return;
    }
    const { failedRounds } = snapshot;
    if (snapshot.state === 'open' && snapshot.leftMs > ageMs) {
      const untilMs = this.capped(thenMs + snapshot.leftMs, failedRounds, nowMs);
      this.enter({ name: 'open', failedRounds, untilMs }, reason);
      return;
    }
    const succeeded = snapshot.state === 'open' ? 0 : Math.min(snapshot.succeeded, settings.probes - 1);
    const pending = state.name === 'half-open' ? state.pending : 0;
    this.enter({ name: 'half-open', failedRounds, pending, succeeded }, reason);
  }

  private advance(nowMs: number): State {
    const { state } = this;
    if (state.name === 'open' && nowMs >= state.untilMs) {
      this.enter({ name: 'half-open', failedRounds: state.failedRounds, pending: 0, succeeded: 0 }, 'cooldown-elapsed');
    }
    return this.state;
  }

  private open(failedRounds: number, reason: TransitionReason, nowMs: number): void {
    const untilMs = nowMs + this.policy.cooldownMs(failedRounds, this.host.random());
    this.enter({ name: 'open', failedRounds, untilMs }, reason);
  }

  private close(reason: TransitionReason, nowMs: number): void {
    const { rampUp } = this.settings;
    const ramps = rampUp !== undefined && this.state.name !== 'closed' && this.forced === undefined;
    this.policy.onClose([], nowMs);
    this.enter({ name: 'closed', ramp: ramps ? new Ramp(nowMs) : undefined }, reason);
  }

  /** Limits a cooldown that began under other settings to the longest one that the current settings could start now. */
  private capped(untilMs: number, failedRounds: number, nowMs: number): number {
    return Math.min(untilMs, nowMs + this.policy.cooldownMs(failedRounds, 1));
  }

  private enter(next: State, reason: TransitionReason): void {
    const from = this.state.name;
    this.state = next;
    if (from === next.name) return;
    this.generation++;
    this.host.onStateChange({ from, to: next.name, reason });
  }
}
