import type { Breaker, Transition } from './breaker.ts';
import { cooldownMs } from './cooldown.ts';
import {
  type Agreement,
  type FleetView,
  failedByAfter,
  MAX_FAILED_ROUNDS,
  type Opening,
  type Recovery,
  votesNeeded,
} from './fleet.ts';
import { Ramp } from './ramp.ts';
import type { Settings } from './settings.ts';

/** How one instance takes part in its fleet. */
export interface MemberSettings {
  readonly id: string;
  readonly quorum: number;
  /** The time between exchanges. */
  readonly intervalMs: number;
  /** How long an instance counts after its last exchange. */
  readonly leaseMs: number;
}

/** What a member needs of its dependency. */
export interface MemberHost {
  readonly gate: { readonly breaker: Breaker };
  readonly settings: Settings;
  random(): number;
}

/** An instance with calls to probe with has asked for the turn within this many exchanges. */
const TURN_INTERVALS = 3;
/** A round with no result after this many turns has too little traffic to need a limit. */
const LIMITED_TURNS = 3;

/**
 * One instance's side of a fleet: what it tells the others, what it takes from them, and when it may probe.
 * Its breaker makes every judgement on calls. This only carries those judgements to and from the agreement.
 */
export class FleetMember {
  connected = false;
  /** The last that it heard. */
  view: FleetView | undefined;
  private readonly settings: MemberSettings;
  private readonly host: MemberHost;
  private heardAtMs = 0;
  /** The opening that the breaker has taken over, with its start by this instance's clock. */
  private followed: { opening: Opening; atMs: number; heardAtMs: number } | undefined;
  private recoveryId: string | undefined;
  /** When the breaker last opened other than on the fleet's word. */
  private openedAtMs = Number.NEGATIVE_INFINITY;
  /** When probes last succeeded, here or elsewhere. An opening from before then is out of date. */
  private recoveredAtMs = Number.NEGATIVE_INFINITY;
  private voteUntilMs = Number.NEGATIVE_INFINITY;
  private wantedAtMs = Number.NEGATIVE_INFINITY;
  private failedRound = false;
  /** The fleet's largest recent size. A store that has lost its data counts too few until all have reported again. */
  private peak = { instances: 0, atMs: 0 };
  private proposals = 0;

  constructor(settings: MemberSettings, host: MemberHost) {
    this.settings = settings;
    this.host = host;
  }

  /** Whether it has a say. One that is forced or in shadow only listens. */
  get counts(): boolean {
    return this.host.settings.shadow !== true && this.host.gate.breaker.forced === undefined;
  }

  /** Whether its breaker is open on recent evidence of its own. */
  votes(nowMs: number): boolean {
    return this.counts && nowMs < this.voteUntilMs;
  }

  /** Notes a change of the dependency's own breaker, and says whether the fleet should hear of it at once. */
  onStateChange({ to, reason }: Transition, nowMs: number): boolean {
    if (to === 'closed' || reason === 'forced' || reason === 'restored') {
      this.voteUntilMs = Number.NEGATIVE_INFINITY;
      this.failedRound = false;
    }
    if (reason === 'fleet' || reason === 'cooldown-elapsed') return false;
    if (to !== 'closed') this.openedAtMs = nowMs;
    if (!this.counts || reason === 'restored' || reason === 'released') return true;

    if (to === 'closed') this.recoveredAtMs = nowMs;
    else {
      // The vote outlasts the cooldown by the time to probe, and no more: an idle instance has no news.
      this.voteUntilMs = nowMs + this.host.gate.breaker.retryAfterMs(nowMs) + this.probeMs;
      this.failedRound = reason === 'probe-failed' || reason === 'probe-slow';
    }
    return true;
  }

  /** Whether a probe may be sent now: `ask` is a no that an exchange could turn into a yes. */
  mayProbe(nowMs: number): 'yes' | 'no' | 'ask' {
    const opening = this.view?.agreement;
    if (!this.connected || !this.counts || opening?.state !== 'open') return 'yes';
    const storeMs = this.storeMs(nowMs);
    // It stops an exchange early, so that the next holder can't be probing before it has heard.
    const holds = this.ownTurnAgeMs(opening, storeMs) < this.turnMs - this.settings.intervalMs;
    if (holds || this.isUnlimited(opening, storeMs)) return 'yes';
    this.wantedAtMs = nowMs;
    return this.claim(opening, storeMs) === undefined ? 'no' : 'ask';
  }

  /** The store can't be used, so the breaker carries on alone. */
  lose(): void {
    this.connected = false;
  }

  /** Takes the answer to an exchange that began at `askedAtMs`, and brings the breaker into line with it. */
  hear(view: FleetView, askedAtMs: number, nowMs: number): void {
    const { agreement, instances } = view;
    if (!this.connected || nowMs - this.heardAtMs > this.settings.leaseMs) this.peak.atMs = nowMs;
    if (instances >= this.peak.instances || nowMs - this.peak.atMs > this.settings.leaseMs) {
      this.peak = { instances, atMs: nowMs };
    }
    this.connected = true;
    this.view = view;
    this.heardAtMs = nowMs;
    if (agreement === undefined) return;
    // The store read its time between the two moments. A recovery is dated early and an opening late, so that a slow
    // answer can't make a recovery look newer than the opening that came after it.
    const ageMs = Math.max(0, view.nowMs - agreement.atMs);
    if (agreement.state === 'closed') this.recover(agreement, askedAtMs - ageMs, nowMs);
    else this.follow(agreement, nowMs - ageMs, nowMs);
  }

  /** What should replace the agreement that it has just heard, if anything. */
  propose(nowMs: number): Agreement | undefined {
    const { view } = this;
    if (view === undefined || !this.counts) return undefined;
    const { agreement } = view;
    if (agreement?.state === 'open') return this.afterProbes(agreement, view, nowMs);
    const lost = agreement === undefined ? this.remembered(view, nowMs) : undefined;
    if (lost !== undefined) return lost;
    const needed = votesNeeded(this.settings.quorum, this.peak.instances);
    return this.votes(nowMs) && view.votes >= needed ? this.opening(0, [], view.nowMs) : undefined;
  }

  /** The time to ask for a turn and send a probe. */
  private get probeMs(): number {
    return this.host.settings.timeout.total + TURN_INTERVALS * this.settings.intervalMs;
  }

  /** How long a turn lasts once its holder has stopped renewing it, which it does while a probe is under way. */
  private get turnMs(): number {
    return Math.min(this.probeMs, this.settings.leaseMs);
  }

  private ownTurnAgeMs({ turn }: Opening, storeMs: number): number {
    return turn?.holder === this.settings.id ? storeMs - turn.atMs : Number.POSITIVE_INFINITY;
  }

  private storeMs(nowMs: number): number {
    return (this.view?.nowMs ?? 0) + nowMs - this.heardAtMs;
  }

  /** No longer than its own settings allow, whatever the store holds. */
  private cooldownOf(opening: Opening): number {
    return Math.min(opening.cooldownMs, cooldownMs(this.host.settings.breaker.cooldown, opening.failedRounds, 1));
  }

  private isUnlimited({ wantedAtMs }: Opening, storeMs: number): boolean {
    return wantedAtMs !== undefined && storeMs - wantedAtMs >= LIMITED_TURNS * this.turnMs;
  }

  private recover({ id }: Recovery, atMs: number, nowMs: number): void {
    this.followed = undefined;
    if (id === this.recoveryId) return;
    this.recoveryId = id;
    this.recoveredAtMs = Math.max(this.recoveredAtMs, atMs);
    const { breaker } = this.host.gate;
    if (this.openedAtMs > atMs || breaker.stateAt(nowMs) === 'closed') return;
    const ramp = this.host.settings.breaker.rampUp === undefined ? undefined : new Ramp(nowMs).snapshot(nowMs);
    breaker.restore({ state: 'closed', window: [], ramp }, 0, 'fleet', nowMs);
  }

  private follow(opening: Opening, atMs: number, nowMs: number): void {
    const { breaker } = this.host.gate;
    const { failedRounds, succeeded } = opening;
    const before = this.followed?.opening.id === opening.id ? this.followed : undefined;
    this.followed = { opening, atMs: before?.atMs ?? atMs, heardAtMs: nowMs };
    if (before === undefined) this.failedRound = false;
    else if (!this.counts) this.recoveredAtMs = this.looksWell(nowMs) ? nowMs : Number.NEGATIVE_INFINITY;
    if (this.hasRecovered(nowMs)) return;

    // One in shadow closes by its own probes, and would flap if it were opened again by the same opening.
    if (before === undefined || (this.counts && breaker.stateAt(nowMs) === 'closed')) {
      this.recoveredAtMs = Number.NEGATIVE_INFINITY;
      breaker.restore({ state: 'open', failedRounds, leftMs: this.cooldownOf(opening) }, nowMs - atMs, 'fleet', nowMs);
    }
    const snapshot = breaker.snapshot(nowMs);
    if (snapshot.state === 'half-open' && snapshot.succeeded < succeeded) {
      breaker.restore({ ...snapshot, succeeded }, 0, 'fleet', nowMs);
    }
  }

  /** Whether the calls that it sends while forced closed or in shadow show that the opening is out of date. */
  private looksWell(nowMs: number): boolean {
    const { gate, settings } = this.host;
    const { calls, failures } = gate.breaker.windowAt(nowMs);
    const enough = gate.breaker.forced === undefined || calls >= settings.breaker.probes;
    return gate.breaker.stateAt(nowMs) === 'closed' && enough && failures <= (calls * settings.breaker.failureRate) / 2;
  }

  private hasRecovered(nowMs: number): boolean {
    const { followed } = this;
    if (followed === undefined || this.recoveredAtMs <= followed.atMs) return false;
    return this.host.gate.breaker.stateAt(nowMs) === 'closed';
  }

  private afterProbes(opening: Opening, view: FleetView, nowMs: number): Agreement | undefined {
    const { id, intervalMs } = this.settings;
    if (this.hasRecovered(nowMs)) return { state: 'closed', id: this.newId(), atMs: view.nowMs };
    if (this.failedRound && !opening.failedBy.includes(id)) {
      const failedRounds = Math.min(opening.failedRounds + 1, MAX_FAILED_ROUNDS);
      return this.opening(failedRounds, failedByAfter(opening, id, this.peak.instances), view.nowMs);
    }
    const snapshot = this.host.gate.breaker.snapshot(nowMs);
    if (snapshot.state !== 'half-open') return undefined;
    if (snapshot.succeeded > opening.succeeded) return { ...opening, succeeded: snapshot.succeeded };
    const ageMs = this.ownTurnAgeMs(opening, view.nowMs);
    if (this.host.gate.breaker.probing && Number.isFinite(ageMs) && !this.isUnlimited(opening, view.nowMs)) {
      const renewed = { ...opening, wantedAtMs: view.nowMs, turn: { holder: id, atMs: view.nowMs } };
      return ageMs < intervalMs / 2 ? undefined : renewed;
    }
    return nowMs - this.wantedAtMs <= intervalMs ? this.claim(opening, view.nowMs) : undefined;
  }

  /** The opening as it would be once this instance has asked to probe, unless that changes nothing. */
  private claim(opening: Opening, storeMs: number): Opening | undefined {
    const { id, intervalMs } = this.settings;
    const { turn, wantedAtMs = Math.floor(storeMs) } = opening;
    if (this.isUnlimited(opening, storeMs)) return undefined;
    if (turn !== undefined && storeMs - turn.atMs < this.turnMs) return undefined;
    // One that failed a round goes last. It can't sit out for good, as it may be the only one with calls.
    if (opening.failedBy.includes(id) && storeMs - wantedAtMs < TURN_INTERVALS * intervalMs) {
      return opening.wantedAtMs === undefined ? { ...opening, wantedAtMs } : undefined;
    }
    return { ...opening, wantedAtMs, turn: { holder: id, atMs: Math.floor(storeMs) } };
  }

  /** The opening that the store has lost, at its true age, so that an instance that has recovered since overrules it. */
  private remembered(view: FleetView, nowMs: number): Opening | undefined {
    const { followed } = this;
    if (followed === undefined || this.host.gate.breaker.stateAt(nowMs) === 'closed') return undefined;
    if (nowMs - followed.heardAtMs > this.host.settings.breaker.cooldown.max + this.settings.leaseMs) return undefined;
    const atMs = Math.floor(view.nowMs - (nowMs - followed.atMs));
    return { ...followed.opening, atMs, wantedAtMs: undefined, turn: undefined };
  }

  private opening(failedRounds: number, failedBy: readonly string[], atMs: number): Opening {
    const lengthMs = Math.ceil(cooldownMs(this.host.settings.breaker.cooldown, failedRounds, this.host.random()));
    return { state: 'open', id: this.newId(), atMs, cooldownMs: lengthMs, failedRounds, failedBy, succeeded: 0 };
  }

  private newId(): string {
    return `${this.settings.id}.${++this.proposals}`;
  }
}
