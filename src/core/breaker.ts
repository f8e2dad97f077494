import { AutoPolicy } from './auto-policy.ts';
import { patientWaitMs } from './cooldown.ts';
import { FixedPolicy } from './fixed-policy.ts';
import { LatestFailures } from './latest-failures.ts';
import type { Permit, Policy, ProbeCost, Trip, WindowCounts } from './policy.ts';
import { Ramp } from './ramp.ts';
import type { BreakerSettings, Forced } from './settings.ts';
import { type BreakerSnapshot, INITIAL, type Learned } from './snapshot.ts';
import { halfOpen, type State, snapshotOf, stateFrom } from './state.ts';
import type { BreakerState, Transition, TransitionReason } from './transition.ts';
import { type Detail, isAnswered, NO_DETAIL, type Verdict } from './verdict.ts';
import type { Bucket } from './window.ts';

/** What the host is told about a transition besides the change itself. */
export interface Circumstances {
  readonly breaker: Breaker;
  /** Set if the breaker's own calls have just opened it. */
  readonly trip: Trip | undefined;
  readonly nowMs: number;
  /** Set for the breaker of one operation. */
  readonly operation?: string | undefined;
}

/** What `tryAcquire` returns in place of a permit. */
export const REFUSED: Permit = -1;

/** What a breaker needs from outside itself. */
export interface BreakerHost {
  /** A random number from 0 up to 1, for the cooldown's jitter. It is asked for once per opening. */
  random(): number;
  /** Called after the change is complete, so the host may call back into the breaker. */
  onStateChange(transition: Transition, circumstances: Circumstances): void;
  /** Lets the host veto a trip, if it knows of a better answer to these failures than opening. */
  mayOpen?(nowMs: number): boolean;
  /** Lets the host veto a probe. A fleet uses this to limit the probes of all its instances together. */
  mayProbe?(nowMs: number): boolean;
  /** True on a real clock, where a blocked event loop can make calls look overdue whose answers have arrived. */
  readonly mayStall?: boolean | undefined;
}

/** Hears how a breaker's calls go. A fleet uses this to tell whether an instance can reach the upstream. */
export interface CallObserver {
  /** A call is sent through the closed breaker. */
  onSent(nowMs: number): void;
  onAnswer(durationMs: number, nowMs: number): void;
  /** A call has failed, or was slow enough to count against the upstream. */
  onFailure(): void;
}

/**
 * The state machine that the library runs and the tuner replays. Its `Policy` says when it opens, and for how long.
 *
 *     closed ──policy trips──▶ open ──cooldown elapsed──▶ half-open ──all probes succeed──▶ closed
 *                               ▲                             │
 *                               └────a probe fails or is slow─┘
 */
export class Breaker {
  /** The state that the breaker is forced into, whatever its calls show. Change it with `force`. */
  forced: Forced | undefined;
  /** When `forced` last changed. */
  forcedAtMs = 0;
  /** Change them with `configure`. */
  settings: BreakerSettings;
  observer: CallObserver | undefined;
  /** Made with the first failure. */
  latestFailures: LatestFailures | undefined;
  private readonly host: BreakerHost;
  private policy: Policy;
  private state: State = { name: 'closed', ramp: undefined };
  /** The latest permit. Each change of state skips a number, and permits before `firstCurrent` are out of date. */
  private lastPermit: Permit = 0;
  private firstCurrent: Permit = 0;
  /** The ramp-up that began when a force was last released. */
  private releaseRamp: Ramp | undefined;

  /** `timeoutMs` is how long a call waits for its answer. */
  constructor(settings: BreakerSettings, host: BreakerHost, timeoutMs: number = Number.POSITIVE_INFINITY) {
    this.settings = settings;
    this.host = host;
    this.policy = this.newPolicy(timeoutMs);
  }

  /** The state at `nowMs`. Reading it can end a cooldown, but takes no probe. */
  stateAt(nowMs: number): BreakerState {
    return this.advance(nowMs).name;
  }

  /** Opens the breaker if its calls in flight are overdue. `tryAcquire` does this too. */
  checkOverdue(nowMs: number): void {
    if (this.state.name === 'closed') this.openOn(this.policy.onCall(nowMs), nowMs);
  }

  /**
   * Gives a permit for one call, or `REFUSED`. The permit must go through `send` and `record`, or come back through
   * `release`.
   */
  tryAcquire(nowMs: number, cost: ProbeCost = 'low'): Permit {
    this.checkOverdue(nowMs);
    if (this.state.name !== 'closed' && this.policy.onCallWhileOpen(nowMs)) this.endCooldown(nowMs);
    const state = this.advance(nowMs);
    if (state.name === 'closed') {
      return state.ramp === undefined || state.ramp.admit(this.shareAt(nowMs)) ? this.lastPermit : REFUSED;
    }
    if (state.name === 'open' || !this.probeIsFree(nowMs, cost)) return REFUSED;
    if (state.pending++ === 0) state.probingSinceMs = nowMs;
    this.policy.onProbeStart(++this.lastPermit, cost, nowMs);
    return this.lastPermit;
  }

  /** Notes that a call is leaving, which may be long after it got its permit. Returns the permit to use from now on. */
  send(permit: Permit, nowMs: number, isLong: boolean = false): Permit {
    if (this.state.name !== 'closed' || !this.isCurrent(permit)) return permit;
    this.policy.onSent(++this.lastPermit, nowMs, isLong);
    if (!isLong) this.observer?.onSent(nowMs);
    return this.lastPermit;
  }

  /** Whether the breaker is half-open and would admit a probe now. Asking takes no probe. */
  probeIsFree(nowMs: number, cost: ProbeCost = 'low'): boolean {
    const state = this.advance(nowMs);
    if (state.name !== 'half-open' || !this.policy.mayProbe(state, cost, nowMs)) return false;
    return this.host.mayProbe?.(nowMs) ?? true;
  }

  /** Whether the breaker is half-open, and would take a probe now only if it costs little. */
  refusesCostlyProbes(nowMs: number): boolean {
    const state = this.advance(nowMs);
    const { policy } = this;
    return state.name === 'half-open' && policy.mayProbe(state, 'low', nowMs) && !policy.mayProbe(state, 'high', nowMs);
  }

  /** Whether the breaker is half-open, and its cooldown ended less than `withinMs` ago. */
  hasJustHalfOpened(withinMs: number, nowMs: number): boolean {
    const state = this.advance(nowMs);
    return state.name === 'half-open' && nowMs - state.sinceMs < withinMs;
  }

  /** Whether a probe is under way. */
  get probing(): boolean {
    return this.state.name === 'half-open' && this.state.pending > 0;
  }

  /**
   * Fails a self-tuning breaker's round if its probes are overdue and none has succeeded. A late answer still counts.
   * A fleet uses this to pass the probing on to another instance.
   */
  giveUpOnOverdueProbes(nowMs: number): void {
    const { state, policy } = this;
    if (state.name !== 'half-open' || state.pending === 0 || state.succeeded > 0) return;
    if (nowMs - (state.probingSinceMs ?? nowMs) >= policy.probeOverdueMs) {
      this.open(state.failedRounds + 1, 'probe-slow', nowMs);
    }
  }

  /** Whether it opened because calls are overdue, and none has failed yet. Their answers may still close it. */
  get awaitsLateAnswers(): boolean {
    return this.policy.awaitsLateAnswers;
  }

  /** Whether a call that has just been refused had better wait for the probes that are under way. */
  expectsToClose(nowMs: number): boolean {
    const { state } = this;
    if (state.name !== 'half-open' || state.pending === 0) return false;
    state.isAwaited ||= this.policy.expectsRecovery(state, nowMs);
    return state.isAwaited;
  }

  /** Whether the calls in the bulkhead's queue should stay there, because answers that may close it are on their way. */
  get holdsWaiters(): boolean {
    const { state } = this;
    return this.awaitsLateAnswers || (state.name === 'half-open' && state.pending > 0 && state.isAwaited === true);
  }

  /** Whether the breaker is still in the state that gave this permit. */
  isCurrent(permit: Permit): boolean {
    return permit >= this.firstCurrent;
  }

  /** Whether the breaker gave this permit while closed, and has stayed closed. */
  isClosedSince(permit: Permit): boolean {
    return this.state.name === 'closed' && this.isCurrent(permit);
  }

  /** How many calls have been sent after the one with this permit. */
  sentSince(permit: Permit): number {
    return this.lastPermit - permit;
  }

  /** Takes back the permit of a call that was never sent. */
  release(permit: Permit): void {
    if (this.state.name === 'closed') return;
    this.policy.onProbeEnd(permit);
    if (this.isCurrent(permit) && this.state.name === 'half-open') this.state.pending--;
  }

  /**
   * Notes that a call's answer is a stream, and that data is flowing. That is enough for a probe, which is then over.
   * Returns the permit to use from now on.
   */
  flowing(permit: Permit, durationMs: number, nowMs: number, detail: Detail = NO_DETAIL): Permit {
    if (this.isClosedSince(permit)) {
      this.policy.onFlowing(permit, durationMs, nowMs, detail);
      this.observer?.onAnswer(durationMs, nowMs);
      return permit;
    }
    this.record(permit, 'success', durationMs, nowMs, detail);
    return REFUSED;
  }

  /** Records a call's result. */
  record(permit: Permit, verdict: Verdict, durationMs: number, nowMs: number, detail: Detail = NO_DETAIL): void {
    const { state, policy, observer } = this;
    if (observer !== undefined && (verdict === 'failure' || isAnswered(verdict, detail))) {
      if (verdict !== 'failure' && !policy.isSlow(durationMs, detail)) observer.onAnswer(durationMs, nowMs);
      else if (this.isCurrent(permit)) observer.onFailure();
    }
    if (state.name === 'closed') {
      if (this.isCurrent(permit)) this.openOn(policy.onResult(permit, verdict, durationMs, nowMs, detail), nowMs);
      return;
    }
    const failed = verdict === 'failure';
    const isProbe = state.name === 'half-open' && this.isCurrent(permit);
    const isNews = permit !== REFUSED && this.forced === undefined && (failed || isAnswered(verdict, detail));
    const counts = isNews && policy.onResultWhileOpen(permit, isProbe, failed, durationMs, nowMs, detail);
    this.release(permit);
    if (!counts) return;

    if (failed) this.open(state.failedRounds + 1, 'probe-failed', nowMs);
    else if (policy.isSlow(durationMs, detail)) this.open(state.failedRounds + 1, 'probe-slow', nowMs);
    else if (state.name === 'open') this.enter(halfOpen(state.failedRounds, nowMs, 1), 'late-answer', nowMs);
    else if (++state.succeeded >= policy.probes) this.close('probes-succeeded', nowMs);
  }

  /** Notes what a failure was like, before it is recorded. No decision depends on this. */
  noteFailure(detail: Detail): void {
    this.latestFailures ??= new LatestFailures();
    this.latestFailures.add(detail);
  }

  /** Opens a closed breaker, unless it is forced. */
  trip(trip: Trip, nowMs: number): void {
    if (this.state.name !== 'closed' || this.forced !== undefined) return;
    this.policy.onOpen(trip, nowMs);
    this.open(0, trip.reason, nowMs, trip);
  }

  /** Closes the breaker as its own probes would, because another instance's succeeded at `recoveredAtMs`. */
  closeWithFleet(recoveredAtMs: number, nowMs: number): void {
    if (this.state.name === 'closed' || this.forced !== undefined) return;
    // If its calls were only overdue, it has seen neither an outage nor a late answer to learn from.
    if (!this.awaitsLateAnswers) this.policy.onRecovery(recoveredAtMs);
    this.close('fleet', nowMs);
  }

  /** What is left of the cooldown; 0 unless open. A forced-open breaker has no cooldown, and reports a long one. */
  retryAfterMs(nowMs: number): number {
    if (this.forced === 'open') return patientWaitMs(this.settings);
    return this.state.name === 'open' ? Math.max(0, Math.ceil(this.state.untilMs - nowMs)) : 0;
  }

  /** The part of `retryAfterMs` that is owed to the settings or the upstream, and that a fleet must not shorten. */
  owedWaitMs(nowMs: number): number {
    return Math.min(this.retryAfterMs(nowMs), this.policy.owedWaitMs(nowMs));
  }

  /** The longest cooldown that its settings could give after this many failed rounds of probes. */
  longestCooldownMs(failedRounds: number): number {
    return this.policy.longestCooldownMs(failedRounds);
  }

  /** The share of calls admitted, not counting probes: under 1 during a ramp-up, and 0 unless closed. */
  shareAt(nowMs: number): number {
    const state = this.advance(nowMs);
    if (state.name !== 'closed') return 0;
    const share = state.ramp === undefined ? 1 : this.policy.rampShare(nowMs - state.ramp.sinceMs);
    if (share === 1) state.ramp = undefined;
    return share;
  }

  /** The outcomes being judged at `nowMs`. Only a closed breaker has any. */
  windowAt(nowMs: number): WindowCounts {
    return this.state.name === 'closed' ? this.policy.counts(nowMs) : { calls: 0, failures: 0, slow: 0 };
  }

  /** What a self-tuning breaker has learned. */
  learned(nowMs: number): Learned | undefined {
    return this.policy.learned(nowMs);
  }

  /** Forces the breaker open or closed. `undefined` releases it, and it starts closed with an empty window. */
  force(forced: Forced | undefined, nowMs: number): void {
    if (forced === this.forced) return;
    this.forced = forced;
    this.forcedAtMs = nowMs;
    if (forced !== 'open') this.close(forced === undefined ? 'released' : 'forced', nowMs);
    else {
      this.leaveClosed(nowMs);
      this.enter({ name: 'open', failedRounds: 0, untilMs: Number.POSITIVE_INFINITY }, 'forced', nowMs);
    }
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
  configure(settings: BreakerSettings, nowMs: number, timeoutMs: number = Number.POSITIVE_INFINITY): void {
    const { state, policy: before } = this;
    this.settings = settings;
    if (!before.configure(settings, timeoutMs, nowMs)) {
      this.policy = this.newPolicy(timeoutMs);
      this.policy.onClose(before.buckets(nowMs), nowMs, this.lastPermit);
      if (state.name !== 'closed') this.policy.onOpen(undefined, nowMs);
    }
    if (state.name === 'half-open') state.succeeded = Math.min(state.succeeded, this.policy.probes - 1);
    else if (state.name === 'open' && this.forced === undefined)
      state.untilMs = this.capped(state.untilMs, state.failedRounds, nowMs);
  }

  /** The breaker's state as plain data. A breaker that is forced open gives the initial state. */
  snapshot(nowMs: number): BreakerSnapshot {
    const state = this.advance(nowMs);
    if (this.forced === 'open') return INITIAL;
    const snapshot = snapshotOf(state, this.policy.buckets(nowMs), nowMs);
    const learned = this.learned(nowMs) ?? {};
    return Object.keys(learned).length > 0 ? { ...snapshot, learned } : snapshot;
  }

  /**
   * Restores a snapshot that is `ageMs` old, unless the breaker is forced. If the state stays the same, the permits of
   * calls in flight stay valid.
   */
  restore(snapshot: BreakerSnapshot, ageMs: number, reason: 'restored' | 'fleet' | 'forced', nowMs: number): void {
    if (this.forced !== undefined) return;
    const { state, policy } = this;
    const takenAtMs = nowMs - ageMs;
    let next = stateFrom(snapshot, takenAtMs, nowMs);
    if (snapshot.state === 'closed') this.startWindow(snapshot.window, takenAtMs);
    else this.leaveClosed(nowMs);
    if (snapshot.learned !== undefined) policy.restore(snapshot.learned, takenAtMs);
    if (next.name === 'open') {
      next = { ...next, untilMs: this.capped(next.untilMs, next.failedRounds, nowMs), isFleets: reason === 'fleet' };
    } else if (next.name === 'half-open') {
      const succeeded = Math.min(next.succeeded, policy.probes - 1);
      next = { ...(state.name === 'half-open' ? state : next), failedRounds: next.failedRounds, succeeded };
    }
    this.enter(next, reason, nowMs);
  }

  private newPolicy(timeoutMs: number): Policy {
    const { settings, host } = this;
    return settings.mode === 'auto'
      ? new AutoPolicy(settings, timeoutMs, host.mayStall === true)
      : new FixedPolicy(settings);
  }

  private advance(nowMs: number): State {
    const { state } = this;
    if (state.name === 'open' && nowMs >= state.untilMs) {
      this.enter(halfOpen(state.failedRounds, state.untilMs), 'cooldown-elapsed', nowMs);
    }
    return this.state;
  }

  private endCooldown(nowMs: number): void {
    const { state } = this;
    // The policy knows nothing of the fleet's wait, which may be a `Retry-After` that another instance was given.
    if (state.name !== 'open' || state.isFleets || this.forced !== undefined) return;
    state.untilMs = Math.min(state.untilMs, nowMs);
  }

  private openOn(trip: Trip | undefined, nowMs: number): void {
    if (trip !== undefined && this.host.mayOpen?.(nowMs) !== false) this.trip(trip, nowMs);
  }

  /** Tells the policy that the breaker is about to open for a reason from outside. */
  private leaveClosed(nowMs: number): void {
    if (this.state.name === 'closed') this.policy.onOpen(undefined, nowMs);
  }

  private open(failedRounds: number, reason: TransitionReason, nowMs: number, trip?: Trip): void {
    const untilMs = nowMs + this.policy.cooldownMs(failedRounds, this.host.random(), nowMs);
    this.enter({ name: 'open', failedRounds, untilMs }, reason, nowMs, trip);
  }

  private close(reason: TransitionReason, nowMs: number): void {
    if (reason === 'probes-succeeded') this.policy.onRecovery(nowMs);
    const ramps = this.state.name !== 'closed' && this.forced === undefined && this.policy.rampShare(0) < 1;
    this.startWindow([], nowMs);
    this.enter({ name: 'closed', ramp: ramps ? new Ramp(nowMs) : undefined }, reason, nowMs);
  }

  /** Tells the policy that the breaker is about to close, or to start afresh while closed. */
  private startWindow(window: readonly Bucket[], takenAtMs: number): void {
    const skipped = this.state.name === 'closed' ? 0 : 1;
    this.policy.onClose(window, takenAtMs, this.lastPermit + skipped);
  }

  /** Limits a cooldown that began under other settings to the longest one that the current settings could start now. */
  private capped(untilMs: number, failedRounds: number, nowMs: number): number {
    return Math.min(untilMs, nowMs + this.longestCooldownMs(failedRounds));
  }

  private enter(next: State, reason: TransitionReason, nowMs: number, trip?: Trip): void {
    const from = this.state.name;
    this.state = next;
    if (from === next.name) return;
    this.firstCurrent = ++this.lastPermit;
    this.host.onStateChange({ from, to: next.name, reason }, { breaker: this, trip, nowMs });
  }
}
