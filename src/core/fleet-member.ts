import type { Breaker } from './breaker.ts';
import {
  type Agreement,
  type FleetView,
  failedByAfter,
  MAX_FAILED_ROUNDS,
  type MemberSettings,
  type Opening,
  votesNeeded,
} from './fleet.ts';
import { Follower } from './fleet-follower.ts';
import { Standing } from './fleet-standing.ts';
import { Turns } from './fleet-turns.ts';
import { proposedWait } from './fleet-wait.ts';
import type { Settings } from './settings.ts';
import type { Transition } from './transition.ts';

/** What a member needs of its dependency. */
export interface MemberHost {
  readonly gate: { readonly breaker: Breaker };
  readonly settings: Settings;
  random(): number;
}

/**
 * While the fleet is closed, only an instance's first failed rounds bring an exchange forward, to hear whether the
 * fleet has opened. A self-tuning breaker can fail many rounds a second.
 */
const URGENT_ROUNDS = 2;

/**
 * One instance's side of the fleet protocol: what it reports to the shared store, and when it may probe. Only the local
 * breaker judges calls. `Standing` keeps what that has found, this class turns it into votes and proposals, `Follower`
 * applies the fleet's `Agreement` to the breaker, and `Turns` lets one instance probe at a time.
 */
export class FleetMember {
  connected = false;
  /** The store's answer to the latest exchange. */
  view: FleetView | undefined;
  private readonly settings: MemberSettings;
  private readonly host: MemberHost;
  private readonly breaker: Breaker;
  private readonly own = new Standing();
  private readonly follower: Follower;
  private readonly turns: Turns;
  private syncedAtMs = 0;
  private wantedAtMs = Number.NEGATIVE_INFINITY;
  /**
   * The fleet's largest recent size, which the quorum is based on. A store that has lost its data counts too few
   * instances until all have reported again.
   */
  private peak = { instances: 0, atMs: 0 };
  private proposals = 0;

  constructor(settings: MemberSettings, host: MemberHost) {
    this.settings = settings;
    this.host = host;
    this.breaker = host.gate.breaker;
    this.follower = new Follower(settings, this.breaker, this.own);
    this.turns = new Turns(settings, host);
    this.breaker.observer = this.own.calls;
  }

  /**
   * Whether this instance may vote and propose. An instance that is forced or in shadow mode only reads the agreement.
   */
  get participates(): boolean {
    return this.host.settings.shadow !== true && this.breaker.forced === undefined;
  }

  /**
   * Whether this instance votes to open the fleet: its own calls opened its breaker recently. Calls that are only
   * overdue may be a false alarm, so the vote waits until one has failed.
   */
  votes(nowMs: number): boolean {
    return this.participates && nowMs < this.own.voteUntilMs && !this.breaker.awaitsLateAnswers;
  }

  /** Notes a transition of the dependency's own breaker. Returns whether to sync now and not at the next interval. */
  onStateChange(transition: Transition, nowMs: number): boolean {
    const { own, follower, participates, opening } = this;
    const { reason } = transition;
    if (reason === 'probes-succeeded' && participates && !follower.standsApart) follower.recoveredAtMs = nowMs;
    // The vote expires `probeMs` after the cooldown. An idle instance sends no probe, so its evidence gets stale.
    own.onStateChange(transition, participates ? this.breaker.retryAfterMs(nowMs) + this.turns.probeMs : 0, nowMs);

    if (reason === 'fleet' || reason === 'cooldown-elapsed') return false;
    if (reason === 'late-answer') return opening !== undefined;
    if (reason !== 'probe-failed' && reason !== 'probe-slow') return true;
    if (!participates) return false;
    return opening === undefined ? own.failedRounds <= URGENT_ROUNDS : !opening.failedBy.includes(this.settings.id);
  }

  /** Whether a probe may be sent now. `ask` means not yet: the caller should sync, to ask for the turn. */
  mayProbe(nowMs: number): 'yes' | 'no' | 'ask' {
    const { opening, turns } = this;
    if (opening === undefined || !this.takesTurns) return 'yes';
    const storeMs = (this.view?.nowMs ?? 0) + nowMs - this.syncedAtMs;
    if (turns.allows(opening, storeMs)) return 'yes';
    this.wantedAtMs = nowMs;
    // Its vote must not lapse while it waits for the turn, or the healthy instances would close the fleet.
    if (this.own.cutOff) this.own.voteUntilMs = Math.max(this.own.voteUntilMs, nowMs + turns.probeMs);
    return turns.claim(opening, storeMs) === undefined ? 'no' : 'ask';
  }

  /** Notes that the store can't be used. The breaker then decides alone. */
  onDisconnect(): void {
    this.connected = false;
  }

  /** Stops watching the breaker's calls. */
  leave(): void {
    this.breaker.observer = undefined;
  }

  /** Takes the answer to an exchange that began at `askedAtMs`, and applies its agreement to the local breaker. */
  applyView(view: FleetView, askedAtMs: number, nowMs: number): void {
    const { agreement, instances } = view;
    if (!this.connected || nowMs - this.syncedAtMs > this.settings.leaseMs) this.peak.atMs = nowMs;
    if (instances >= this.peak.instances || nowMs - this.peak.atMs > this.settings.leaseMs) {
      this.peak = { instances, atMs: nowMs };
    }
    this.connected = true;
    this.view = view;
    this.syncedAtMs = nowMs;
    if (agreement === undefined) return;
    // The store read its clock between `askedAtMs` and `nowMs`. Date a recovery from the first and an opening from the
    // second, so that a slow answer can't make a recovery look newer than the opening that came after it.
    const ageMs = Math.max(0, view.nowMs - agreement.atMs);
    if (agreement.state === 'closed') this.follower.recover(agreement, askedAtMs - ageMs, nowMs);
    else {
      this.follower.follow(agreement, nowMs - ageMs, this.participates, nowMs);
      if (this.takesTurns && this.turns.isOwn(agreement, view.nowMs)) this.breaker.giveUpOnOverdueProbes(nowMs);
    }
  }

  /** The agreement that this instance wants in place of the one in `view`, if any. */
  propose(nowMs: number): Agreement | undefined {
    const { view, opening } = this;
    if (view === undefined || !this.participates) return undefined;
    if (opening !== undefined) {
      const isClosed = this.breaker.stateAt(nowMs) === 'closed';
      return isClosed ? this.whileClosed(opening, view, nowMs) : this.whileProbing(opening, view, nowMs);
    }
    const lost = view.agreement === undefined ? this.follower.lostOpening(view.nowMs, nowMs) : undefined;
    if (lost !== undefined) return lost;
    const needed = votesNeeded(this.settings.quorum, this.peak.instances);
    return this.votes(nowMs) && view.votes >= needed ? this.newOpening(0, [], view, nowMs) : undefined;
  }

  private get opening(): Opening | undefined {
    const agreement = this.view?.agreement;
    return agreement?.state === 'open' ? agreement : undefined;
  }

  private get takesTurns(): boolean {
    return this.connected && this.participates && !this.follower.standsApart;
  }

  /** What an instance whose breaker is closed has to say to a fleet that is open. */
  private whileClosed(opening: Opening, view: FleetView, nowMs: number): Agreement | undefined {
    const { hasReachedUpstream } = this.follower;
    if (this.follower.hasRecovered(nowMs) || (hasReachedUpstream && view.votes === 0)) {
      return { state: 'closed', id: this.newId(), atMs: view.nowMs };
    }
    // Its calls succeed while others fail. Closing the fleet would only make those instances open it again.
    return hasReachedUpstream && !opening.split ? { ...opening, split: true } : undefined;
  }

  private whileProbing(opening: Opening, view: FleetView, nowMs: number): Agreement | undefined {
    const { breaker, turns } = this;
    const { id, intervalMs } = this.settings;
    if (this.follower.standsApart) return undefined;
    if (this.own.hasFailedRound && !opening.failedBy.includes(id)) {
      const failedRounds = Math.min(opening.failedRounds + 1, MAX_FAILED_ROUNDS);
      return this.newOpening(failedRounds, failedByAfter(opening, id, this.peak.instances), view, nowMs);
    }
    const snapshot = breaker.snapshot(nowMs);
    if (snapshot.state !== 'half-open') return undefined;
    if (snapshot.succeeded > opening.succeeded) return { ...opening, succeeded: snapshot.succeeded };
    if (breaker.probing && turns.isOwn(opening, view.nowMs)) return turns.renew(opening, view.nowMs);
    return nowMs - this.wantedAtMs <= intervalMs ? turns.claim(opening, view.nowMs) : undefined;
  }

  private newOpening(failedRounds: number, failedBy: readonly string[], view: FleetView, nowMs: number): Opening {
    return {
      state: 'open',
      id: this.newId(),
      atMs: view.nowMs,
      ...proposedWait(this.breaker, failedRounds, this.peak.instances, () => this.host.random(), nowMs),
      failedRounds,
      failedBy,
      succeeded: 0,
      ...((this.own.cutOff || this.opening?.split) && { split: true }),
    };
  }

  private newId(): string {
    return `${this.settings.id}.${++this.proposals}`;
  }
}
