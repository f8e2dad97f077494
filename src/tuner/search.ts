import { isDeepStrictEqual } from 'node:util';
import { DEFAULTS } from '../config/defaults.ts';
import type { BreakerSettings, Settings } from '../core/settings.ts';
import { type Draw, type FaultName, FOR_CHOOSING, FOR_SIFTING, injectedScenarios } from './injected.ts';
import { withOutagesLasting } from './known-outcomes.ts';
import { observedScenarios } from './observed.ts';
import { blipsOf, type Profile } from './profile.ts';
import type { Recovery } from './recovery.ts';
import { misjudged } from './replay.ts';
import { replayScenario, type Scenario } from './scenario.ts';
import type { Trace } from './trace.ts';
import type { Traffic } from './traffic.ts';
import { safeTripRules, type TripRule, tripsByChance, verdictsPerSecond } from './trip-rules.ts';
import { earlyWaits, patientWaits, type WaitInput } from './waits.ts';

/** What a search needs to know. */
export interface SearchInput {
  readonly trace: Trace;
  readonly profile: Profile;
  readonly traffic: Traffic;
  readonly recovery: Recovery;
  /** The timeouts, bulkhead, jitter and slow-call threshold to search with. */
  readonly start: Settings;
  readonly current: BreakerSettings | undefined;
  readonly goodCallWeight: number;
}

/** The best breaker that waits out a typical recovery, and the best that probes sooner. */
export interface Found {
  readonly patient: BreakerSettings;
  readonly early: BreakerSettings;
  readonly tried: number;
}

/** The share of probe rounds that background failures may fail before there are fewer probes. */
const MAX_CHANCE_FAILURE = 0.06;
/** A change must spare this share of the calls made during outages, so that noise doesn't decide. */
const MIN_GAIN = 0.002;
/** A rule that is in force stays unless it is beaten by more: settings that change at every tuning earn no trust. */
const MIN_GAIN_OVER_CURRENT = 0.03;
const LEADERS = 10;
const FINALISTS = 3;
const HOUR_S = 3600;

/** Chooses when to open and how long to wait in turn, on bounded slices. Then the whole log chooses among the best. */
export function searchBreaker(input: SearchInput): Found {
  const { profile, recovery, start, goodCallWeight } = input;
  const trace = withOutagesLasting(input.trace, profile.incidents, recovery.ms);
  const observed = observedScenarios(trace, profile, start.breaker.cooldown.initial);
  const injected = weighedFaults(input, FOR_CHOOSING);
  const tried = new Set<string>();
  const rough = scorer(input, [...observed, ...weighedFaults(input, FOR_SIFTING)], tried);
  const fine = scorer(input, [...observed, ...injected], tried);
  const isWhole = observed[0]?.trace === trace;
  const full = isWhole ? fine : scorer(input, [{ trace, stride: 1, weight: 1 }, ...injected], tried);

  const outageCalls = ((profile.incidents.length + 1) * recovery.ms * profile.callsPerSecond.typical) / 1000;
  /** The first candidate that no other clearly beats. */
  const best = (candidates: readonly BreakerSettings[], score = fine, minGain = MIN_GAIN): BreakerSettings => {
    const limit = Math.min(...candidates.map(score)) + outageCalls * minGain * Math.min(1, goodCallWeight);
    return candidates.find((each) => score(each) <= limit) as BreakerSettings;
  };
  const ranked = (rules: readonly TripRule[], from: BreakerSettings, score: typeof fine): TripRule[] =>
    rules.toSorted((a, b) => score({ ...from, ...a }) - score({ ...from, ...b }));
  const withBestWait = (from: BreakerSettings, score = fine): BreakerSettings =>
    best(
      patientWaits(waitInput(input, from)).map((cooldown) => ({ ...from, cooldown })),
      score,
    );

  const rules = safeTripRules(profile, start, goodCallWeight);
  const first = withBestWait({ ...start.breaker, ...rules[0], probes: probesFor(profile) }, rough);
  const leaders = ranked(rules, first, rough).slice(0, LEADERS);
  const second = withBestWait({ ...first, ...leaders[0] }, rough);

  // Finalists differ in how readily they trip, which is what slices of a long log get wrong.
  const finalists = ranked(leaders, second, fine)
    .filter(({ window }, index, all) => all.findIndex((other) => isDeepStrictEqual(other.window, window)) === index)
    .slice(0, FINALISTS);
  const withRule = (rule: TripRule): BreakerSettings => ({ ...second, ...rule });
  const winner = best(rules.filter((rule) => finalists.includes(rule)).map(withRule), full);
  const inForce = rules.filter((rule) => isDeepStrictEqual({ ...input.current, ...rule }, input.current));
  const chosen = withBestWait(best([...inForce.map(withRule), winner], full, MIN_GAIN_OVER_CURRENT));

  const { slow: _, ...withoutSlow } = chosen;
  const patient = best([chosen, withoutSlow]);
  const sooner = earlyWaits(waitInput(input, patient), patient.cooldown).map((cooldown) => ({ ...patient, cooldown }));
  return { patient, early: best(sooner, rough), tried: tried.size };
}

/** Together the injected faults weigh as one more incident. Where blips are a habit, a longer one is to be expected. */
function weighedFaults({ traffic, profile, recovery }: SearchInput, draw: Draw): Scenario[] {
  const faults = injectedScenarios(traffic, profile, recovery.ms, draw);
  const isExpected = (fault: FaultName): boolean => fault === 'blip' && blipsOf(profile).length > 1;
  return faults.map((each) => ({ ...each, weight: each.weight / (isExpected(each.fault) ? 1 : faults.length) }));
}

/** Misjudged calls in the scenarios, and those that trips by chance would add. Each candidate is replayed once. */
function scorer(
  { profile, start, goodCallWeight }: SearchInput,
  scenarios: readonly Scenario[],
  tried: Set<string>,
): (breaker: BreakerSettings) => number {
  const scores = new Map<string, number>();
  const { typical } = profile.callsPerSecond;
  // The injected incident comes with an hour of calm.
  const calmResults = profile.calls - profile.ignored + HOUR_S * verdictsPerSecond(profile).typical;
  return (breaker) => {
    const { window, minCalls, failureRate, slow, cooldown } = breaker;
    const key = JSON.stringify([window, minCalls, failureRate, slow, cooldown]);
    let score = scores.get(key);
    if (score === undefined) {
      const { perCall, perFill } = tripsByChance(breaker, profile);
      const trips = perCall * calmResults + perFill * (profile.incidents.length + 1);
      score = (trips * cooldown.initial * typical * goodCallWeight) / 1000;
      for (const each of scenarios) score += misjudged(replayScenario(each, { ...start, breaker }), goodCallWeight);
      scores.set(key, score);
      tried.add(key);
    }
    return score;
  };
}

function chanceFailure({ backgroundFailureRate }: Profile, probes: number): number {
  return 1 - (1 - backgroundFailureRate) ** probes;
}

/** A replay holds few rounds of probes, so where chance fails some it would reward luck. Arithmetic decides instead. */
function probesFor(profile: Profile): number {
  return [DEFAULTS.probes, 2].find((probes) => chanceFailure(profile, probes) <= MAX_CHANCE_FAILURE) ?? 1;
}

function waitInput({ profile, recovery, goodCallWeight }: SearchInput, breaker: BreakerSettings): WaitInput {
  const { window, failureRate, probes, cooldown } = breaker;
  const background = profile.backgroundFailureRate;
  const gapMs = 1000 / verdictsPerSecond(profile).typical;
  const spanMs = 'time' in window ? window.time : window.calls * gapMs;
  return {
    recovery,
    jitter: cooldown.jitter,
    // Outages in the busiest hours are found soonest, so this errs on the early side.
    tripMs: ((spanMs * (failureRate - background)) / (1 - background)) * 0.7,
    chanceFailure: chanceFailure(profile, probes),
    roundCostMs: (gapMs * probes) / goodCallWeight,
  };
}
