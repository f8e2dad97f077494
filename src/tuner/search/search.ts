import { isDeepStrictEqual } from 'node:util';
import type { BreakerSettings, CooldownSettings, FixedBreakerSettings } from '../../core/settings.ts';
import type { Trace } from '../base/trace.ts';
import type { Recovery } from '../incidents/recovery.ts';
import type { Engine } from '../plan/engine.ts';
import { blipsOf, breakerRates, type Profile } from '../profile/profile.ts';
import { misjudged } from '../replay/replay.ts';
import type { FixedReplayable, Replayable } from '../replay/replayable.ts';
import { replayScenario, type Scenario } from '../replay/scenario.ts';
import { type CooldownInput, conservativeCooldowns, earlyCooldowns } from './cooldowns.ts';
import { COARSE_SAMPLE, type FaultName, FINE_SAMPLE, injectedScenarios, type SampleSpec } from './injected.ts';
import { observedScenarios } from './observed.ts';
import type { Traffic } from './traffic.ts';
import { binomial, safeTripRules, type TripRule, tripsByChance, verdictsPerSecond } from './trip-rules.ts';

/** What a search needs to know. */
export interface SearchInput {
  /** The log, with an outcome for every call that was refused. */
  readonly trace: Trace;
  readonly profile: Profile;
  readonly traffic: Traffic;
  readonly recovery: Recovery;
  /** The timeouts, bulkhead, jitter and slow-call threshold to search with. */
  readonly start: FixedReplayable;
  /** Gives a candidate the values that are not the search's to choose. */
  settle(breaker: FixedBreakerSettings): FixedBreakerSettings;
  readonly engine: Engine;
  readonly current: BreakerSettings | undefined;
  readonly goodCallWeight: number;
}

/**
 * The best breaker whose cooldown outlasts the typical recovery, and the best for `--probe-early`.
 */
export interface SearchResult {
  readonly conservative: FixedBreakerSettings;
  readonly early: FixedBreakerSettings;
}

type Rule = TripRule & Pick<FixedBreakerSettings, 'probes'>;

/** In the order of preference. */
const PROBES = [3, 4, 5, 2, 1];
/** Use fewer probes if background failures alone would fail more than this share of probe rounds. */
const MAX_CHANCE_FAILURE = 0.06;
/** To beat an earlier candidate, a later one must save this share of the calls made during outages. Less is noise. */
const MIN_GAIN = 0.002;
/** The larger margin needed to replace the user's current rule, so that settings don't change at every tuning. */
const MIN_GAIN_OVER_CURRENT = 0.03;
/**
 * The penalty for doing worse on the log than a breaker that never opens. Gains on injected faults must not offset
 * that.
 */
const HARM_WEIGHT = 10;
const LEADERS = 10;
const FINALISTS = 3;
const HOUR_S = 3600;

/**
 * Coordinate descent over the trip rule (when to open) and the cooldown (how long to stay open). Candidates are
 * narrowed with three scorers of rising cost: `coarse` and `fine` replay slices of the log and injected faults, and
 * `full` replays the whole log.
 */
export function searchBreaker(input: SearchInput): SearchResult {
  const { trace, profile, recovery, start, goodCallWeight } = input;
  const observed = observedScenarios(trace, profile, start.breaker.cooldown.initial);
  const injected = weightedFaults(input, FINE_SAMPLE);
  const coarse = scorer(input, observed, weightedFaults(input, COARSE_SAMPLE));
  const fine = scorer(input, observed, injected);
  const full = observed[0]?.trace === trace ? fine : scorer(input, [{ trace, stride: 1, weight: 1 }], injected);

  const outageCalls = ((profile.incidents.length + 1) * recovery.ms * breakerRates(profile).typical) / 1000;
  /** The first candidate that no other clearly beats. */
  const best = (
    candidates: readonly FixedBreakerSettings[],
    score = fine,
    minGain = MIN_GAIN,
  ): FixedBreakerSettings => {
    const limit = Math.min(...candidates.map(score)) + outageCalls * minGain * Math.min(1, goodCallWeight);
    return candidates.find((each) => score(each) <= limit) as FixedBreakerSettings;
  };
  const ranked = (rules: readonly Rule[], from: FixedBreakerSettings, score: typeof fine): Rule[] =>
    rules.toSorted((a, b) => score({ ...from, ...a }) - score({ ...from, ...b }));
  const withBestCooldown = (from: FixedBreakerSettings, score = fine): FixedBreakerSettings =>
    best(
      (recovery.backsOff ? [start.breaker.cooldown] : conservativeCooldowns(cooldownInput(input, from))).map(
        (cooldown) => ({ ...from, cooldown }),
      ),
      score,
    );

  const rules = safeTripRules(profile, start, goodCallWeight, input.engine).map((rule) => withProbes(input, rule));
  const first = withBestCooldown({ ...start.breaker, ...rules[0] }, coarse);
  const leaders = ranked(rules, first, coarse).slice(0, LEADERS);
  const second = withBestCooldown({ ...first, ...leaders[0] }, coarse);

  // Keep one finalist for each window. Slices of a long log misjudge how often a window trips, so the whole log
  // decides.
  const finalists = ranked(leaders, second, fine)
    .filter(({ window }, index, all) => all.findIndex((other) => isDeepStrictEqual(other.window, window)) === index)
    .slice(0, FINALISTS);
  const withRule = (rule: Rule): FixedBreakerSettings => ({ ...second, ...rule });
  const winner = best(rules.filter((rule) => finalists.includes(rule)).map(withRule), full);
  const inForce = rules.find(({ probes: _, ...rule }) =>
    isDeepStrictEqual({ ...input.current, ...rule }, input.current),
  );
  // A rule that opens later also probes later, and may win only because its probe lands just after the outage. So keep
  // the current rule if it is competitive under either the winner's cooldown or a longer one.
  const isCompetitive = (rule: Rule): boolean =>
    [winner.cooldown, longer(winner.cooldown)].some((cooldown) => {
      const own = { ...withRule(rule), cooldown };
      return best([own, { ...winner, cooldown }], full, MIN_GAIN_OVER_CURRENT) === own;
    });
  const chosen = withBestCooldown(inForce !== undefined && isCompetitive(inForce) ? withRule(inForce) : winner);

  const { slow: _, ...withoutSlow } = chosen;
  const conservative = best([chosen, withoutSlow]);
  const sooner = earlyCooldowns(cooldownInput(input, conservative), conservative.cooldown).map((cooldown) => ({
    ...conservative,
    cooldown,
  }));
  return { conservative, early: best(sooner, coarse) };
}

function longer(cooldown: CooldownSettings): CooldownSettings {
  return { ...cooldown, initial: cooldown.initial * 1.1, max: cooldown.max * 1.1 };
}

/**
 * The injected faults, weighted so that together they count as one incident. If the log has several blips, another is
 * likely, so the blip keeps its full weight.
 */
function weightedFaults({ traffic, profile, recovery }: SearchInput, sample: SampleSpec): Scenario[] {
  const faults = [...injectedScenarios(traffic, profile, recovery.ms, sample)];
  const isExpected = (fault: FaultName): boolean => fault === 'blip' && blipsOf(profile).length > 1;
  return faults.map((each) => ({ ...each, weight: each.weight / (isExpected(each.fault) ? 1 : faults.length) }));
}

/**
 * Makes the memoised function that scores a breaker; lower is better. The score is its misjudged calls in the
 * scenarios, plus the expected cost of trips by chance, plus the `HARM_WEIGHT` penalty.
 */
function scorer(
  { profile, start, settle, engine, goodCallWeight }: SearchInput,
  observed: readonly Scenario[],
  injected: readonly Scenario[],
): (breaker: FixedBreakerSettings) => number {
  const scores = new Map<string, number>();
  const total = (scenarios: readonly Scenario[], settings: Replayable | undefined): number =>
    scenarios.reduce((sum, each) => sum + misjudged(replayScenario(each, settings), goodCallWeight), 0);
  // Baseline: a breaker that never opens (`minCalls` is infinite), so that losses to timeouts aren't blamed on a
  // candidate.
  const never = { ...start.breaker, window: { time: 1000 }, minCalls: Number.POSITIVE_INFINITY };
  const unguarded = total(observed, undefined);
  let neverOpen: number | undefined;
  const harmOf = (onLog: number): number => {
    if (onLog <= unguarded) return 0;
    neverOpen ??= total(observed, { ...start, breaker: never });
    return Math.max(0, onLog - neverOpen);
  };
  const { typical } = breakerRates(profile);
  // The results that could trip the breaker by chance: the log's, plus an hour of healthy traffic for the injected
  // incident.
  const calmResults = profile.calls - profile.ignored + HOUR_S * verdictsPerSecond(profile).typical;
  return (candidate) => {
    const breaker = settle(candidate);
    const key = JSON.stringify(breaker);
    let score = scores.get(key);
    if (score === undefined) {
      const { perCall, perFill } = tripsByChance(breaker, profile, engine);
      const trips = perCall * calmResults + perFill * (profile.incidents.length + 1);
      score = (trips * breaker.cooldown.initial * typical * goodCallWeight) / 1000;
      const onLog = total(observed, { ...start, breaker });
      score += onLog + HARM_WEIGHT * harmOf(onLog) + total(injected, { ...start, breaker });
      scores.set(key, score);
    }
    return score;
  };
}

/** The share of probe rounds that background failures alone would fail. */
function chanceFailure({ profile, engine }: SearchInput, breaker: Rule): number {
  const failing = Math.min(0.999, Math.max(1e-9, profile.backgroundFailureRate));
  let chance = 0;
  for (let failures = engine.failuresToReopen(breaker); failures <= breaker.probes; failures++) {
    chance += binomial(breaker.probes, failures, failing);
  }
  return chance;
}

/**
 * Adds the most preferred number of probes that background failures rarely fail. This is calculated from the binomial
 * distribution, because a replay has too few probe rounds and would reward luck.
 */
function withProbes(input: SearchInput, rule: TripRule): Rule {
  const rules = PROBES.map((probes) => ({ ...rule, probes }));
  const limit = Math.max(MAX_CHANCE_FAILURE, Math.min(...rules.map((each) => chanceFailure(input, each))));
  return rules.find((each) => chanceFailure(input, each) <= limit) as Rule;
}

function cooldownInput(input: SearchInput, breaker: FixedBreakerSettings): CooldownInput {
  const { profile, recovery, goodCallWeight } = input;
  const { window, failureRate, probes, cooldown } = breaker;
  const background = profile.backgroundFailureRate;
  const gapMs = 1000 / verdictsPerSecond(profile).typical;
  const spanMs = 'time' in window ? window.time : window.calls * gapMs;
  return {
    recovery,
    jitter: cooldown.jitter,
    // The time to open at the typical rate, less 30%, because the breaker opens sooner in busy hours.
    tripMs: ((spanMs * (failureRate - background)) / (1 - background)) * 0.7,
    chanceFailure: chanceFailure(input, breaker),
    roundCostMs: (gapMs * probes) / goodCallWeight,
  };
}
