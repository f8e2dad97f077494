import type { Breaker } from './breaker.ts';
import { DEFAULT_COOLDOWN } from './cooldown.ts';
import type { MemberSettings, Opening, Recovery } from './fleet.ts';
import type { Standing } from './fleet-standing.ts';
import { adoptWait } from './fleet-wait.ts';
import { PROBES } from './outage.ts';

/** An answer from before an opening keeps a breaker closed for this many exchange intervals, to see how the next go. */
const FRESH_INTERVALS = 3;
/** It does so for up to this long on an instance with few calls, or in a split fleet, where others' failures say less. */
const LONGEST_FRESH_MS = 60_000;
/** The failure rate that a self-tuning breaker never opens under. */
const AUTO_FAILURE_RATE = 0.5;

/** The fleet's latest opening, with times on this instance's clock. */
interface Followed {
  readonly opening: Opening;
  readonly atMs: number;
  /** When the first opening since the fleet was last closed began. */
  readonly sinceMs: number;
  readonly syncedAtMs: number;
}

/** Applies the fleet's agreement to the local breaker, except where this instance's own calls show otherwise. */
export class Follower {
  /** When probes last succeeded, on any instance. An opening that began before then is out of date. */
  recoveredAtMs = Number.NEGATIVE_INFINITY;
  private readonly settings: MemberSettings;
  private readonly breaker: Breaker;
  private readonly own: Standing;
  private followed: Followed | undefined;
  private recoveryId: string | undefined;

  constructor(settings: MemberSettings, breaker: Breaker, own: Standing) {
    this.settings = settings;
    this.breaker = breaker;
    this.own = own;
  }

  /** Whether the fleet is split, and this instance has had no failure. It then probes for itself alone. */
  get standsApart(): boolean {
    return this.followed?.opening.split === true && !this.own.failing;
  }

  /** Whether a call that it sent after the fleet had opened has been answered. */
  get hasReachedUpstream(): boolean {
    return this.followed !== undefined && this.own.calls.reachedAtMs > this.followed.sinceMs;
  }

  /** Whether the breaker is closed, and the fleet's opening is older than the latest recovery. */
  hasRecovered(nowMs: number): boolean {
    const { followed } = this;
    return followed !== undefined && this.recoveredAtMs > followed.atMs && this.isClosed(nowMs);
  }

  /** Applies a recovery that took place at `atMs`. */
  recover({ id }: Recovery, atMs: number, nowMs: number): void {
    const { breaker, own } = this;
    this.followed = undefined;
    if (id === this.recoveryId) return;
    this.recoveryId = id;
    this.recoveredAtMs = Math.max(this.recoveredAtMs, atMs);
    if (own.openedAtMs > atMs) return;
    if (!own.cutOff) {
      breaker.closeWithFleet(atMs, nowMs);
      return;
    }
    // The recovery may not be this instance's, so it only ends the wait.
    own.withdrawVote();
    const snapshot = breaker.snapshot(nowMs);
    if (snapshot.state === 'open') breaker.restore({ ...snapshot, leftMs: 0 }, 0, 'fleet', nowMs);
  }

  /** Applies an opening that began at `atMs`. */
  follow(opening: Opening, atMs: number, participates: boolean, nowMs: number): void {
    const { breaker, own, followed } = this;
    const before = followed?.opening.id === opening.id ? followed : undefined;
    // An opening with no failed round begins another outage, even if the recovery before it was missed.
    const sinceMs = (opening.failedRounds === 0 ? before : followed)?.sinceMs ?? atMs;
    this.followed = { opening, atMs: before?.atMs ?? atMs, sinceMs, syncedAtMs: nowMs };
    if (opening.split && own.failing) own.cutOff = true;
    if (before === undefined) own.hasFailedRound = false;
    else if (!participates) this.recoveredAtMs = this.looksHealthy(nowMs) ? nowMs : Number.NEGATIVE_INFINITY;
    if (this.hasRecovered(nowMs)) return;

    if (this.yieldsTo(opening, before === undefined, atMs, nowMs)) {
      this.recoveredAtMs = Number.NEGATIVE_INFINITY;
      // The age of the other instances' outage says nothing about one that stands apart.
      const learned = this.standsApart && opening.learned ? { latency: opening.learned.latency } : opening.learned;
      adoptWait(breaker, { ...opening, learned }, nowMs - atMs, nowMs);
    }
    const snapshot = breaker.snapshot(nowMs);
    if (snapshot.state === 'half-open' && snapshot.succeeded < opening.succeeded) {
      breaker.restore({ ...snapshot, succeeded: opening.succeeded }, 0, 'fleet', nowMs);
    }
  }

  /**
   * The followed opening, to write back to a store that has lost its data. It keeps its original start time, so that an
   * instance that has recovered since can overrule it.
   */
  lostOpening(storeMs: number, nowMs: number): Opening | undefined {
    const { followed, breaker, settings } = this;
    if (followed === undefined || this.isClosed(nowMs)) return undefined;
    const keptMs = (breaker.settings.cooldown?.max ?? DEFAULT_COOLDOWN.max) + settings.leaseMs;
    if (nowMs - followed.syncedAtMs > keptMs) return undefined;
    const atMs = Math.floor(storeMs - (nowMs - followed.atMs));
    return { ...followed.opening, atMs, wantedAtMs: undefined, turn: undefined };
  }

  private isClosed(nowMs: number): boolean {
    return this.breaker.stateAt(nowMs) === 'closed';
  }

  /** Whether the breaker should begin the opening's wait. */
  private yieldsTo({ split }: Opening, isNew: boolean, atMs: number, nowMs: number): boolean {
    const { calls } = this.own;
    // A probe that has been answered since the opening began is later news than the failure that led to it.
    if (!this.isClosed(nowMs)) return isNew && !this.standsApart && calls.answeredAtMs <= atMs;
    const graceMs = FRESH_INTERVALS * this.settings.intervalMs;
    if (calls.goWrong(graceMs, nowMs)) return true;
    const freshMs = split ? LONGEST_FRESH_MS : Math.min(Math.max(graceMs, calls.usualSilenceMs), LONGEST_FRESH_MS);
    return !this.hasReachedUpstream && nowMs - calls.answeredAtMs > freshMs;
  }

  /** Whether the calls that this instance sends while forced closed or in shadow mode show that the upstream is back. */
  private looksHealthy(nowMs: number): boolean {
    const { breaker } = this;
    const { settings } = breaker;
    const { probes, failureRate } =
      settings.mode === 'auto' ? { probes: PROBES, failureRate: AUTO_FAILURE_RATE } : settings;
    const { calls, failures } = breaker.windowAt(nowMs);
    const enough = breaker.forced === undefined || calls >= probes;
    return this.isClosed(nowMs) && this.hasReachedUpstream && enough && failures <= (calls * failureRate) / 2;
  }
}
