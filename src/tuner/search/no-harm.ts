import { DEFAULTS } from '../../config/defaults.ts';
import { MAX_COUNT } from '../../config/schema.ts';
import { answerTimeoutMs, type FixedBreakerSettings, type Settings } from '../../core/settings.ts';
import { sourceOf } from '../base/estimate.ts';
import { showCount } from '../base/format.ts';
import type { Reason } from '../base/reason.ts';
import type { Trace } from '../base/trace.ts';
import { withLateCallsDoomed } from '../incidents/known-outcomes.ts';
import { slotsFor } from '../plan/derive.ts';
import { SWITCHGEAR } from '../plan/engine.ts';
import { withCeiling } from '../plan/held.ts';
import { pinsAny } from '../plan/pins.ts';
import { type Plan, type StatedFacts, settled } from '../plan/plan.ts';
import { busiestInstance } from '../plan/slots.ts';
import type { Profile } from '../profile/profile.ts';
import { operationsIn } from '../replay/operations.ts';
import { misjudged, type ReplayResult, replay, replayUnguarded } from '../replay/replay.ts';
import { hasFixedBreaker, type Replayable } from '../replay/replayable.ts';
import { insistsOnSelfTuning } from './choose.ts';
import { memoised, type Recommendation, recommendFixed, recommending } from './recommend.ts';

// The last step of tuning. Whatever chose the settings, they are replayed on the whole log, and give way to looser or
// more familiar ones if they misjudge more calls there than no breaker, or than the current settings.

/** What the check needs to know. */
export interface HarmInput {
  readonly trace: Trace;
  /** The log with an outcome for every call. */
  readonly compared: Trace;
  readonly profile: Profile;
  readonly stated: StatedFacts;
  /** The result of settings on `compared`. */
  replayed(settings: Replayable): ReplayResult;
}

/** A recommendation that has been checked. */
export interface Checked {
  readonly recommendation: Recommendation;
  /** What it had to fall back on, if the breaker that was first chosen did harm. */
  readonly fellBackOn?: 'fixed' | 'current' | 'loose' | undefined;
  /** Set if even the best that the user's choices allow is worse than this. */
  readonly worseThan?: 'no breaker' | 'the current settings' | undefined;
}

/** The windows of the last resort: a breaker that opens only when all of so many calls in a row have failed. */
const LOOSE_WINDOWS = [20, 50, 200, 1000, 10_000, 100_000, MAX_COUNT];

/** The first choice if it does no harm on the log; otherwise the first alternative that does none, or the least harmful. */
export function withoutHarm(first: Recommendation, input: HarmInput): Checked {
  const { profile, stated } = input;
  const { current, goodCallWeight = 1 } = stated;
  const judged = withUsersLimits(input, first.plan);
  const run = judged === input.compared ? input.replayed : memoised((settings: Replayable) => replay(judged, settings));
  const unguarded = misjudged(replayUnguarded(judged));
  const inForce = current === undefined ? Number.POSITIVE_INFINITY : misjudged(run(current), goodCallWeight);
  const scoreOf = (settings: Replayable): number => {
    const result = run(settings);
    const byChoice = isBulkheadGiven(settings, first.plan, stated) ? result.lostTo.bulkhead : 0;
    // Under strain the self-tuning breaker sends less, so that the rest succeeds. A replay shows only the first half.
    const unscored = hasFixedBreaker(settings) ? 0 : Math.min(result.lostTo.breaker, profile.strain?.calls ?? 0);
    return misjudged(result, goodCallWeight) - (byChoice + unscored) * goodCallWeight;
  };

  let best: { checked: Checked; score: number } | undefined;
  for (const option of alternatives(first, input, inForce <= unguarded)) {
    for (const recommendation of withWiderBulkheads(option.recommendation, input, run)) {
      const [checked, score] = [{ ...option, recommendation }, scoreOf(recommendation.candidates.recommended)];
      if (score <= Math.min(unguarded, inForce)) return checked;
      if (best === undefined || score < best.score) best = { checked, score };
    }
  }
  const { checked, score } = best as NonNullable<typeof best>;
  return { ...checked, worseThan: score > unguarded ? 'no breaker' : 'the current settings' };
}

/** The log in which the calls that the user's own limits cut are doomed, under any settings. */
function withUsersLimits({ compared, stated }: HarmInput, { start, pins }: Plan): Trace {
  if (stated.callerTimeoutMs === undefined && !pinsAny(pins, 'timeout.', 'operations.')) return compared;
  const operations = operationsIn(compared, start);
  return withLateCallsDoomed(compared, (index) =>
    answerTimeoutMs(operations[compared.operation?.[index] ?? 0]?.timeout ?? start.timeout),
  );
}

function isBulkheadGiven({ bulkhead }: Settings, { pins }: Plan, { bounds }: StatedFacts): boolean {
  return 'bulkhead.max' in pins || (bulkhead.max === bounds?.slots && bulkhead.max <= DEFAULTS.bulkheadMax);
}

/** The settings to try, in the order of preference. */
function* alternatives(first: Recommendation, input: HarmInput, isCurrentHarmless: boolean): Generator<Checked> {
  const { trace, profile, stated } = input;
  const { plan } = first;
  const { current, engine = SWITCHGEAR } = stated;
  yield { recommendation: first };
  const mustTuneItself = insistsOnSelfTuning(plan, stated);
  const instead = (settings: Settings, overrides: Record<string, Reason>): Recommendation => ({
    ...recommending(hasFixedBreaker(settings) ? engine.adapt(settings, profile) : settings, plan, stated),
    overrides,
  });

  if (plan.selfTuning !== undefined && hasFixedBreaker(first.candidates.recommended))
    yield { recommendation: recommending(plan.selfTuning, plan, stated) };
  if (current !== undefined && isCurrentHarmless) {
    const text = `as it is now, since nothing that was tried did better on this ${sourceOf(profile)}`;
    for (const [settings, groups] of likeCurrent(current, plan, stated)) {
      if (hasFixedBreaker(settings) ? mustTuneItself : plan.selfTuning === undefined) continue;
      const overrides = Object.fromEntries(groups.map((group) => [group, { basis: 'measured', text } as const]));
      yield { recommendation: instead(settings, overrides), fellBackOn: 'current' };
    }
  }
  if (mustTuneItself) return;
  const mode: Reason = {
    basis: 'measured',
    text: `the self-tuning breaker lost more calls on this ${sourceOf(profile)} than it spared`,
  };
  const ofMode: Record<string, Reason> = plan.selfTuning === undefined ? {} : { 'breaker.mode': mode };
  if (!hasFixedBreaker(first.candidates.recommended)) {
    const recommendation = { ...recommendFixed(trace, profile, plan, stated), overrides: ofMode };
    yield { recommendation, fellBackOn: 'fixed' };
  }

  // The harm may come from a value that was held for want of evidence, such as a long wait. This log is that evidence.
  if (Object.keys(plan.held).length > 0) {
    const recommendation = { ...recommendFixed(trace, profile, { ...plan, held: {} }, stated), overrides: ofMode };
    yield { recommendation, fellBackOn: 'fixed' };
  }

  const loose: Reason = {
    basis: 'measured',
    text: `a breaker that opens sooner lost more calls on this ${sourceOf(profile)} than it spared`,
  };
  const { slow: _, ...cautious } = plan.start.breaker;
  for (const calls of LOOSE_WINDOWS) {
    const breaker = { ...cautious, window: { calls }, minCalls: calls, failureRate: 1 };
    const overrides = { ...ofMode, 'breaker.window': loose, 'breaker.minCalls': loose, 'breaker.failureRate': loose };
    const settings = { ...plan.start, breaker: settled(breaker, { ...plan, held: {} }, stated) };
    yield { recommendation: instead(settings, overrides), fellBackOn: 'loose' };
  }
}

/** Settings that take ever more from the current ones, each with the paths that it takes. Pins and the caller's timeout stand. */
function* likeCurrent(current: Settings, plan: Plan, stated: StatedFacts): Generator<[Settings, string[]]> {
  const isAuto = current.breaker.mode === 'auto';
  const base = isAuto ? plan.selfTuning : plan.start;
  if (base === undefined) return;
  const fixed = (breaker: FixedBreakerSettings): FixedBreakerSettings => {
    const whole = { ...breaker, mode: 'fixed', cooldown: withCeiling(breaker.cooldown) } as const;
    // Resilience4j takes a minimum above its window's size for that size.
    const minCalls = Math.min(whole.minCalls, 'calls' in whole.window ? whole.window.calls : whole.minCalls);
    return settled({ ...whole, minCalls }, plan, stated);
  };
  let settings: Settings = current.breaker.mode === 'auto' ? base : { ...base, breaker: fixed(current.breaker) };
  const groups = isAuto ? [] : ['breaker.'];
  if (!isAuto) yield [settings, [...groups]];

  const { mode = 'fixed', max, queue } = current.bulkhead;
  if (Number.isFinite(max) && !pinsAny(plan.pins, 'bulkhead.')) {
    settings = { ...settings, bulkhead: { ...base.bulkhead, mode, max, queue: Number.isFinite(queue) ? queue : 0 } };
    groups.push('bulkhead.');
    yield [settings, [...groups]];
  }
  const { total, read = total, connect = Math.min(total, DEFAULTS.connectMs) } = current.timeout;
  const fitsCaller = total < (stated.callerTimeoutMs ?? Number.POSITIVE_INFINITY);
  if (!fitsCaller || pinsAny(plan.pins, 'timeout.', 'operations.')) return;
  const { operations: _, ...rest } = settings;
  const operations = (stated.engine ?? SWITCHGEAR).hasOperations && current.operations;
  const timeouts = { timeout: { connect, read, total }, ...(operations && { operations }) };
  yield [{ ...rest, ...timeouts }, [...groups, 'timeout.', 'operations.']];
}

/**
 * A recommendation and, if its bulkhead loses good calls, the same with room for the calls that hang beside them: first
 * in the same mode, then as a fixed limit.
 */
function* withWiderBulkheads(
  recommendation: Recommendation,
  { compared, stated }: HarmInput,
  run: (settings: Replayable) => ReplayResult,
): Generator<Recommendation> {
  yield recommendation;
  const { plan, candidates, overrides } = recommendation;
  const { recommended } = candidates;
  const { lostTo } = run(recommended);
  if (lostTo.bulkhead + lostTo.timeout === 0 || isBulkheadGiven(recommended, plan, stated)) return;
  const limitMs = Math.max(...Object.values(plan.timeouts).map(({ value }) => value));
  const peak = busiestInstance(compared, limitMs, () => true);
  const share = compared.key === undefined ? 1 : (recommended.keys ?? DEFAULTS.keys).share;
  const max = Math.max(recommended.bulkhead.max, slotsFor(peak / share));
  const room: Reason = {
    basis: 'measured',
    text: `room for the ${showCount(peak, 'call')} that ran at once, failures included; less lost good calls`,
  };
  const widened = (bulkhead: Partial<Settings['bulkhead']>, reasons: Record<string, Reason>): Recommendation => ({
    ...recommendation,
    candidates: { ...candidates, recommended: { ...recommended, bulkhead: { ...recommended.bulkhead, ...bulkhead } } },
    overrides: { ...overrides, ...reasons },
  });
  if (max > recommended.bulkhead.max) yield widened({ max }, { 'bulkhead.max': room });
  if (recommended.bulkhead.mode !== 'auto' || pinsAny(plan.pins, 'bulkhead.')) return;
  const mode: Reason = {
    basis: 'measured',
    text: `the self-tuning limit held back calls that this ${sourceOf(compared)} shows answered`,
  };
  yield widened({ mode: 'fixed', max, queue: 0 }, { 'bulkhead.mode': mode, 'bulkhead.max': room });
}
