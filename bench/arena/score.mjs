import { play } from './play.mjs';

/**
 * Plays a scenario with no breaker and with each contender, and gives their counts by name, with:
 * - `lost`: successes short of what was possible. Unless the scenario says otherwise, that is what no breaker gets: where
 *   a failed call costs the upstream nothing, sending every call takes all that it will give.
 * - `misjudged`: that, plus calls sent that failed, less the background errors, which are the same for every contender.
 */
export async function score(scenario, contenders) {
  const results = {};
  for (const name of new Set(['none', ...contenders])) results[name] = await play(scenario, name);
  const possible = Math.max(scenario.possible ?? 0, results.none.succeeded);
  for (const result of Object.values(results)) {
    // A guard that holds calls back can beat `possible` by a few. That must not cancel its failures.
    result.lost = Math.max(0, possible - result.succeeded);
    result.misjudged = Math.max(0, result.lost + result.failed - (scenario.unforeseeable ?? 0));
  }
  return results;
}

/** A perfect run counts as one misjudged call, since a zero would swamp a geometric mean. */
const ratio = (ours, theirs) => Math.max(1, ours) / Math.max(1, theirs);

/** A contender's misjudged calls in one run, against no breaker's. */
export const againstNone = (results, name) => ratio(results[name].misjudged, results.none.misjudged);

/** Switchgear's misjudged calls in one run, against the fewest of any other contender, no breaker included. */
export function againstBestPeer({ switchgear, ...peers }) {
  return ratio(switchgear.misjudged, Math.min(...Object.values(peers).map(({ misjudged }) => misjudged)));
}

/** The share of no breaker's successes that a contender lost in one run. */
export const shareLost = (results, name) => results[name].lost / results.none.succeeded;
