import { cooldownMs } from '../../core/cooldown.ts';
import type { CooldownSettings } from '../../core/settings.ts';
import { quantile } from '../base/quantile.ts';
import { boundedCooldownMs, MAX_COOLDOWN_MS, type Recovery } from '../incidents/recovery.ts';

// A log holds few outages, and replaying only those would overfit: the winner would be the cooldown that happens to end
// just after each. So cooldowns are first ranked by their expected cost over a smoothed distribution of outage lengths,
// and only the best go on to the replay.

/** What ranking cooldowns needs to know. */
export interface CooldownInput {
  readonly recovery: Recovery;
  readonly jitter: number;
  /** How far into an outage the breaker opens. */
  readonly tripMs: number;
  /** The share of probe rounds that background failures alone would fail. */
  readonly chanceFailure: number;
  /** The cost of probing while the dependency is still down, in milliseconds of staying open needlessly. */
  readonly roundCostMs: number;
}

/** A cooldown is only ever slightly longer than the typical recovery: up to this many times it. */
const MAX_MARGIN = 1.5;
const BACK_OFF = { factors: [1.5, 2], cap: 4 };
const EARLY = { initialsMs: [2000, 5000], factors: [2, 1.5, 1.25, 1.1] };
/** Roughly equally likely z-scores of a normal distribution, with the tails stretched a little. */
const NORMAL = [-2.2, -1.5, -1.04, -0.67, -0.39, -0.13, 0.13, 0.39, 0.67, 1.04, 1.5, 2.2];
const MAX_LENGTHS = 40;
const MAX_ROUNDS = 200;
const SHORTLIST = { count: 3, within: 1.1 };

/** The best cooldowns that outlast the typical recovery, best first. */
export function conservativeCooldowns(input: CooldownInput): CooldownSettings[] {
  const { recovery, jitter } = input;
  const shortlist = shortlister(input);
  const initials = recovery.keptCooldownMs === undefined ? outlastingMs(recovery.ms) : [recovery.keptCooldownMs];
  const cooldowns = initials.map((initial) => {
    const max = Math.min(initial * BACK_OFF.cap, MAX_COOLDOWN_MS);
    const growing = BACK_OFF.factors.map((factor) => ({ initial, factor, max, jitter }));
    // The constant cooldown goes first and so wins a tie: it costs least if an outage is longer than any seen.
    return shortlist([{ initial, factor: 1, max: initial, jitter }, ...growing])[0] as CooldownSettings;
  });
  return shortlist(cooldowns);
}

function outlastingMs(recoveryMs: number): number[] {
  const initials = new Set<number>();
  for (let margin = 1.01; margin <= MAX_MARGIN; margin += 0.015) initials.add(boundedCooldownMs(recoveryMs * margin));
  return [...initials];
}

/** The best cooldowns for `--probe-early`: they start short, and back off up to the given cooldown. */
export function earlyCooldowns(input: CooldownInput, usual: CooldownSettings): CooldownSettings[] {
  const [max, jitter] = [input.recovery.backsOff ? usual.max : usual.initial, usual.jitter];
  const initials = EARLY.initialsMs.filter((initial) => initial < usual.initial);
  return shortlister(input)(
    initials.flatMap((initial) => EARLY.factors.map((factor) => ({ initial, factor, max, jitter }))),
  );
}

/** Makes the function that keeps the best of some cooldowns, best first. */
function shortlister(input: CooldownInput): (cooldowns: readonly CooldownSettings[]) => CooldownSettings[] {
  const lengthsMs = likelyLengthsMs(input.recovery);
  return (cooldowns) => {
    const ranked = cooldowns
      .map((cooldown) => ({
        cooldown,
        cost: lengthsMs.reduce((sum, lengthMs) => sum + costMs(cooldown, lengthMs, input), 0),
      }))
      .sort((a, b) => a.cost - b.cost);
    const limit = (ranked[0]?.cost ?? 0) * SHORTLIST.within;
    return ranked.flatMap(({ cooldown, cost }, rank) => (cost <= limit && rank < SHORTLIST.count ? [cooldown] : []));
  };
}

/**
 * Plausible outage lengths: a log-normal kernel density estimate around the observed ones. The kernel is wider when
 * there are fewer outages, and when their lengths differ more.
 */
function likelyLengthsMs({ lengthsMs, ms, basis }: Recovery): number[] {
  const count = lengthsMs.length;
  const deviations = lengthsMs.map((each) => Math.abs(Math.log(each / ms))).sort((a, b) => a - b);
  const spread = Math.hypot(1.48 * quantile(deviations, 0.6), (basis === 'stated' ? 0.02 : 0.04) / count);
  const blur = spread * count ** -0.4;
  const kept = Math.min(count, MAX_LENGTHS);
  return Array.from({ length: kept }, (_, index) => quantile(lengthsMs, (index + 0.5) / kept)).flatMap((lengthMs) =>
    NORMAL.map((z) => lengthMs * Math.exp(z * blur)),
  );
}

/** The expected time that a breaker stays open after an outage of this length has ended, plus the cost of its early probes. */
function costMs(
  cooldown: CooldownSettings,
  lengthMs: number,
  { tripMs, chanceFailure, roundCostMs }: CooldownInput,
): number {
  let cost = 0;
  let stillOpen = 1;
  for (let round = 0, nowMs = tripMs; round < MAX_ROUNDS && stillOpen > 0.01; round++) {
    const waitMs = cooldownMs(cooldown, round, 0.5);
    nowMs += waitMs;
    cost += stillOpen * Math.min(waitMs, Math.max(0, nowMs - lengthMs));
    if (nowMs < lengthMs) cost += roundCostMs;
    else stillOpen *= chanceFailure;
  }
  return cost;
}
