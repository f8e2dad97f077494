import type { MemberSettings, Opening } from './fleet.ts';
import type { Settings } from './settings.ts';

/** An instance that has calls to probe with asks for the turn within this many exchange intervals. */
const TURN_INTERVALS = 3;
/** If a round of probes has no result after this many turns, traffic is so low that any instance may probe. */
const LIMITED_TURNS = 3;

/**
 * The rules of the turn, which is a lease on the right to probe that one instance holds at a time. Each `storeMs` is
 * the time on the store's clock.
 */
export class Turns {
  private readonly member: MemberSettings;
  private readonly host: { readonly settings: Settings };

  constructor(member: MemberSettings, host: { readonly settings: Settings }) {
    this.member = member;
    this.host = host;
  }

  /** The time to ask for a turn and send a probe. */
  get probeMs(): number {
    return this.host.settings.timeout.total + TURN_INTERVALS * this.member.intervalMs;
  }

  /** Whether this instance may probe. */
  allows(opening: Opening, storeMs: number): boolean {
    // The holder stops one interval before its turn ends, so that it isn't still probing when the next holder starts.
    const holds = this.ownAgeMs(opening, storeMs) < this.turnMs - this.member.intervalMs;
    return holds || this.isUnlimited(opening, storeMs);
  }

  /** Whether this instance took the latest turn, and the others still wait for it. */
  isOwn(opening: Opening, storeMs: number): boolean {
    return opening.turn?.holder === this.member.id && !this.isUnlimited(opening, storeMs);
  }

  /** The opening with this instance's request for the turn added, or undefined if asking would change nothing. */
  claim(opening: Opening, storeMs: number): Opening | undefined {
    const { id, intervalMs } = this.member;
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

  /** The opening with this instance's turn renewed, or undefined if that has just been done. */
  renew(opening: Opening, storeMs: number): Opening | undefined {
    const { id, intervalMs } = this.member;
    if (this.ownAgeMs(opening, storeMs) < intervalMs / 2) return undefined;
    // An instance that failed a round may be cut off, so it can't put off the time at which anyone may probe.
    const wantedAtMs = opening.failedBy.includes(id) ? opening.wantedAtMs : storeMs;
    return { ...opening, wantedAtMs, turn: { holder: id, atMs: storeMs } };
  }

  /** How long a turn lasts after its last renewal. The holder renews it while a probe is in flight. */
  private get turnMs(): number {
    return Math.min(this.probeMs, this.member.leaseMs);
  }

  private ownAgeMs({ turn }: Opening, storeMs: number): number {
    return turn?.holder === this.member.id ? storeMs - turn.atMs : Number.POSITIVE_INFINITY;
  }

  private isUnlimited({ wantedAtMs }: Opening, storeMs: number): boolean {
    return wantedAtMs !== undefined && storeMs - wantedAtMs >= LIMITED_TURNS * this.turnMs;
  }
}
