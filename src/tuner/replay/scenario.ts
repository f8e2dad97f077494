import type { Trace } from '../base/trace.ts';
import { type ReplayResult, replay, replayUnguarded, scaled } from './replay.ts';
import type { Replayable } from './replayable.ts';
import { hasFixedBreaker } from './replayable.ts';

/** Traffic to try settings on. */
export interface Scenario {
  readonly trace: Trace;
  /** Heavy traffic is thinned to bound the time: each call here stands for this many. */
  readonly stride: number;
  /** The multiplier of this scenario's results in a candidate's score. */
  readonly weight: number;
}

/** The calls a second that the search thins traffic to. Below this rate, results get too noisy. */
export const SEARCH_RATE = 25;
/** `thinned` scales no count below this, or a single failure would open the breaker. */
const FEWEST = 10;

/** What some settings, or no guard at all, would have done in a scenario, at its full rate and weight. */
export function replayScenario({ trace, stride, weight }: Scenario, settings: Replayable | undefined): ReplayResult {
  const result = settings === undefined ? replayUnguarded(trace) : replay(trace, thinned(settings, stride));
  return scaled(result, stride * weight, weight);
}

/**
 * Divides the settings' counts by `stride`, so that they react as fast on thinned traffic as the originals do on all of
 * it. A self-tuning breaker has no counts to divide, so thinning overstates its cost.
 */
function thinned(settings: Replayable, stride: number): Replayable {
  const fewer = (count: number): number => Math.max(Math.min(count, FEWEST), Math.round(count / stride));
  const bulkhead = { ...settings.bulkhead, max: fewer(settings.bulkhead.max) };
  if (!hasFixedBreaker(settings)) return { ...settings, bulkhead };
  const { breaker } = settings;
  const window = 'calls' in breaker.window ? { calls: fewer(breaker.window.calls) } : breaker.window;
  return { ...settings, breaker: { ...breaker, window, minCalls: fewer(breaker.minCalls) }, bulkhead };
}
