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
  /** The time between exchanges. An exchange is one round trip to the shared store. */
  readonly intervalMs: number;
  /** How long after its last exchange an instance still counts as alive. */
  readonly leaseMs: number;
}

/** What a member needs of its dependency. */
export interface MemberHost {
  readonly gate: { readonly breaker: Breaker };
  readonly settings: Settings;
  random(): number;
}

/** An instance that has calls to probe with asks for the turn within this many exchange intervals. */
const TURN_INTERVALS = 3;
/** If a round of probes has no result after this many turns, traffic is so low that any instance may probe. */
const LIMITED_TURNS = 3;

/**
 * One instance's side of the fleet protocol: what it reports to the shared store, what it adopts from there, and when
 * it may probe. Only the local breaker judges calls. This class turns the breaker's transitions into votes and
 * proposals, and applies the fleet's `Agreement` to the breaker. A "turn" is a lease on the right to probe, which one
 * instance holds at a time.
 */
export class FleetMember {
  connected = false;
  /** The store's answer to the latest exchange. */
  view: FleetView | undefined;
  private readonly settings: MemberSettings;
  private readonly host: MemberHost;
  private syncedAtMs = 0;
  /** The fleet's opening that the local breaker follows. `atMs` is its start on this instance's clock. */
  private followed: { opening: Opening; atMs: number; syncedAtMs: number } | undefined;
  private recoveryId: string | undefined;
  /** When the local breaker last opened for a reason other than following the fleet. */
  private openedAtMs = Number.NEGATIVE_INFINITY;
  /** When probes last succeeded, on any instance. An opening that began before then is out of date. */
  private recoveredAtMs = Number.NEGATIVE_INFINITY;
  private voteUntilMs = Number.NEGATIVE_INFINITY;
  private wantedAtMs = Number.NEGATIVE_INFINITY;
  private failedRound = false;
  /**
   * The fleet's largest recent size, which the quorum is based on. A store that has lost its data counts too few
   * instances until all have reported again.
   */
  private peak = { instances: 0, atMs: 0 };
  private proposals = 0;

  constructor(settings: MemberSettings, host: MemberHost) {
    this.settings = settings;
    this.host = host;
  }

  /**
   * Whether this instance may vote and propose. An instance that is forced or in shadow mode only reads the agreement.
   */
  get participates(): boolean {
    return this.host.settings.shadow !== true && this.host.gate.breaker.forced === undefined;
  }

  /** Whether this instance votes to open the fleet: its own calls opened its breaker recently. */
  votes(nowMs: number): boolean {
    return this.participates && nowMs < this.voteUntilMs;
  }

  /** Notes a transition of the dependency's own breaker. Returns whether to sync now and not at the next interval. */
  onStateChange({ to, reason }: Transition, nowMs: number): boolean {
    if (to === 'closed' || reason === 'forced' || reason === 'restored') {
      this.voteUntilMs = Number.NEGATIVE_INFINITY;
      this.failedRound = false;
    }
    if (reason === 'fleet' || reason === 'cooldown-elapsed') return false;
    if (to !== 'closed') this.openedAtMs = nowMs;
    if (!this.participates || reason === 'restored' || reason === 'released') return true;

    if (to === 'closed') this.recoveredAtMs = nowMs;
    else {
      // The vote expires `probeMs` after the cooldown. An idle instance sends no probe, so its evidence gets stale.
      this.voteUntilMs = nowMs + this.host.gate.breaker.retryAfterMs(nowMs) + this.probeMs;
      this.failedRound = reason === 'probe-failed' || reason === 'probe-slow';
    }
    return true;
  }

  /** Whether a probe may be sent now. `ask` means not yet: the caller should sync, to ask for the turn. */
  mayProbe(nowMs: number): 'yes' | 'no' | 'ask' {
    const opening = this.view?.agreement;
    if (!this.connected || !this.participates || opening?.state !== 'open') return 'yes';
    const storeMs = this.storeMs(nowMs);
    // The holder stops one interval before its turn ends, so that it isn't still probing when the next holder starts.
    const holds = this.ownTurnAgeMs(opening, storeMs) < this.turnMs - this.settings.intervalMs;
    if (holds || this.isUnlimited(opening, storeMs)) return 'yes';
    this.wantedAtMs = nowMs;
    return this.claim(opening, storeMs) === undefined ? 'no' : 'ask';
  }

  /** Notes that the store can't be used. The breaker then decides alone. */
  onDisconnect(): void {
    this.connected = false;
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
    if (agreement.state === 'closed') this.recover(agreement, askedAtMs - ageMs, nowMs);
    else this.follow(agreement, nowMs - ageMs, nowMs);
  }

  /** The agreement that this instance wants in place of the one in `view`, if any. */
  propose(nowMs: number): Agreement | undefined {
    const { view } = this;
    if (view === undefined || !this.participates) return undefined;
    const { agreement } = view;
    if (agreement?.state === 'open') return this.afterProbes(agreement, view, nowMs);
    const lost = agreement === undefined ? this.lostOpening(view, nowMs) : undefined;
    if (lost !== undefined) return lost;
    const needed = votesNeeded(this.settings.quorum, this.peak.instances);
    return this.votes(nowMs) && view.votes >= needed ? this.opening(0, [], view.nowMs) : undefined;
  }

  /** The time to ask for a turn and send a probe. */
  private get probeMs(): number {
    return this.host.settings.timeout.total + TURN_INTERVALS * this.settings.intervalMs;
  }

  /** How long a turn lasts after its last renewal. The holder renews it while a probe is in flight. */
  private get turnMs(): number {
    return Math.min(this.probeMs, this.settings.leaseMs);
  }

  private ownTurnAgeMs({ turn }: Opening, storeMs: number): number {
    return turn?.holder === this.settings.id ? storeMs - turn.atMs : Number.POSITIVE_INFINITY;
  }

  private storeMs(nowMs: number): number {
    return (this.view?.nowMs ?? 0) + nowMs - this.syncedAtMs;
  }

  /** The opening's cooldown, capped by this instance's own settings in case the store holds a longer one. */
  private cooldownOf(opening: Opening): number {
    return Math.min(opening.cooldownMs, this.host.gate.breaker.longestCooldownMs(opening.failedRounds));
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
    this.followed = { opening, atMs: before?.atMs ?? atMs, syncedAtMs: nowMs };
    if (before === undefined) this.failedRound = false;
    else if (!this.participates) this.recoveredAtMs = this.looksHealthy(nowMs) ? nowMs : Number.NEGATIVE_INFINITY;
    if (this.hasRecovered(nowMs)) return;

    // Follow a new opening, or the same one again if the breaker has closed since. Skip the latter in shadow mode:
    // there the breaker closes by its own probes, and reopening it would make it flap.
    if (before === undefined || (this.participates && breaker.stateAt(nowMs) === 'closed')) {
      this.recoveredAtMs = Number.NEGATIVE_INFINITY;
      breaker.restore({ state: 'open', failedRounds, leftMs: this.cooldownOf(opening) }, nowMs - atMs, 'fleet', nowMs);
    }
    const snapshot = breaker.snapshot(nowMs);
    if (snapshot.state === 'half-open' && snapshot.succeeded < succeeded) {
      breaker.restore({ ...snapshot, succeeded }, 0, 'fleet', nowMs);
    }
  }

  /**
   * Whether the calls that this instance sends while forced closed or in shadow mode show that the upstream is back.
   */
  private looksHealthy(nowMs: number): boolean {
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

  /** The opening with this instance's request for the turn added, or undefined if asking would change nothing. */
  private claim(opening: Opening, storeMs: number): Opening | undefined {
    const { id, intervalMs } = this.settings;
    const { turn, wantedAtMs = Math.floor(storeMs) } = opening;
    if (this.isUnlimited(opening, storeMs)) return undefined;
    if (turn !== undefined && storeMs - turn.atMs < this.turnMs) return undefined;
    // An instance that failed a round lets the others ask first. It gets the turn after a delay, because it may be the
    // only instance with traffic.
    if (opening.failedBy.includes(id) && storeMs - wantedAtMs < TURN_INTERVALS * intervalMs) {
      return opening.wantedAtMs === undefined ? { ...opening, wantedAtMs } : undefined;
    }
    return { ...opening, wantedAtMs, turn: { holder: id, atMs: Math.floor(storeMs) } };
  }

  /**
   * The followed opening, to write back to a store that has lost its data. It keeps its original start time, so that an
   * instance that has recovered since can overrule it.
   */
  private lostOpening(view: FleetView, nowMs: number): Opening | undefined {
    const { followed } = this;
    if (followed === undefined || this.host.gate.breaker.stateAt(nowMs) === 'closed') return undefined;
    if (nowMs - followed.syncedAtMs > this.host.settings.breaker.cooldown.max + this.settings.leaseMs) return undefined;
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
