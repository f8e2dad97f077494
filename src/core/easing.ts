/** An upstream has fallen over if it fails again within this time, and within this share of its first outage's length. */
const QUICK_MS = 5000;
const QUICK_SHARE = 1 / 3;
/** Fewer calls a millisecond than this are no flood. */
const FLOOD_RATE = 0.003;

/** The share of calls that the first easing holds. It shrinks by `SHARE_CUT` each time that even this is too much. */
const FIRST_SHARE = 0.2;
const SHARE_CUT = 0.4;
const LOWEST_SHARE = 0.02;
/** The share is held for as long as the first outage lasted, within these bounds. That doubles if it is too short. */
const SHORTEST_HOLD_MS = 2000;
const LONGEST_FIRST_HOLD_MS = 20_000;
const LONGEST_HOLD_MS = 80_000;
/** After the hold, the share grows to all of the calls over this share of the hold's length. */
const RISE_SHARE = 0.5;
/** The wait before the first probe starts at this, and doubles with each relapse. */
const FIRST_REST_MS = 500;
/** Once easing has not helped, it is not tried again for this long. */
const FUTILE_MS = 600_000;

/** How the load is brought back: `share` of the calls for `holdMs`, and then more and more. */
export interface EasingPlan {
  readonly share: number;
  readonly holdMs: number;
  readonly relapses: number;
}

/**
 * Eases the load back onto an upstream that passes its probes and then falls over again. An upstream may also come and
 * go by itself, and easing would only lose its good spells. So easing starts only after a spell that was short beside
 * the outage, and stops if the upstream fails in its own time under a small share of the load.
 */
export class Easing {
  /** Undefined while the breaker closes to the full load. */
  plan: EasingPlan | undefined;
  private recoveredAtMs = Number.NEGATIVE_INFINITY;
  /** The length of the last outage that was no relapse. */
  private firstOutageMs = 0;
  private futileUntilMs = Number.NEGATIVE_INFINITY;

  /** The least wait before the first probe. */
  get restMs(): number {
    return this.plan === undefined ? 0 : FIRST_REST_MS * 2 ** (this.plan.relapses - 1);
  }

  /** The share of calls to admit, this long after closing. */
  shareAt(ageMs: number): number {
    if (this.plan === undefined) return 1;
    const { share, holdMs } = this.plan;
    const risen = Math.max(0, ageMs - holdMs) / (holdMs * RISE_SHARE);
    return risen >= 1 ? 1 : share ** (1 - risen);
  }

  onRecovery(outageMs: number, nowMs: number): void {
    this.recoveredAtMs = nowMs;
    if (this.plan === undefined) this.firstOutageMs = outageMs;
  }

  /** The upstream has been down since `sinceMs`. `barelyUp` is whether it answered hardly more than its probes. */
  onOutage(sinceMs: number, callsPerMs: number, barelyUp: boolean): void {
    const { plan, firstOutageMs } = this;
    const upMs = sinceMs - this.recoveredAtMs;
    const quickMs = Math.min(QUICK_MS, firstOutageMs * QUICK_SHARE);
    this.plan = undefined;
    if (callsPerMs < FLOOD_RATE) return;
    if (plan === undefined) {
      if (upMs >= quickMs || (sinceMs < this.futileUntilMs && !barelyUp)) return;
      const holdMs = Math.min(Math.max(firstOutageMs, SHORTEST_HOLD_MS), LONGEST_FIRST_HOLD_MS);
      this.plan = { share: FIRST_SHARE, holdMs, relapses: 1 };
      return;
    }
    const { share, holdMs } = plan;
    const relapses = plan.relapses + 1;
    if (upMs < quickMs) this.plan = { share: Math.max(share * SHARE_CUT, LOWEST_SHARE), holdMs, relapses };
    else if (upMs < holdMs) this.futileUntilMs = sinceMs + FUTILE_MS;
    else if (upMs < holdMs * (1 + RISE_SHARE) + quickMs) {
      this.plan = { share, holdMs: Math.min(2 * holdMs, LONGEST_HOLD_MS), relapses };
    }
  }
}
