import { at } from '../../base/trace.ts';
import type { Span } from '../options.ts';
import { backgroundShare, surprise } from './surprise.ts';

// Counts lose the order of calls. Spread evenly over its scrapes, an outage would fade in and out, and seem longer than
// it was. But the share of failures in its first and last scrape tells when it began and ended, and each instance is
// scraped at another moment. So the edges are estimated by maximum likelihood, and the calls are placed by them.

/** Calls that began within a span, and that all went well or all went badly. */
export interface Observation extends Span {
  readonly count: number;
  readonly isBad: boolean;
}

/** A time in which a raised share of the calls went badly. */
export interface Episode extends Span {
  readonly share: number;
}

/** The share of bad calls through time. */
export interface Course {
  readonly background: number;
  /** In order of time. */
  readonly episodes: readonly Episode[];
}

const CELLS_PER_SCRAPE = 4;
/** An episode reaches as far as the share of bad calls stays above this part of its peak. */
const SHOULDER = 0.25;
const TOTAL = 0.999;
/** A short episode is a total failure, as blips mostly are, unless a partial one is this much likelier, in nats. */
const PARTIAL_MARGIN = 5;
const SEARCH = { rounds: 4, points: 12, refinements: 3 };

/** Finds the episodes in the observations of one excerpt. */
export function courseOf(observations: readonly Observation[], scrapeMs: number): Course {
  const grid = gridOf(observations, scrapeMs / CELLS_PER_SCRAPE);
  const [bad, all] = [scrapeSums(grid.bad), scrapeSums(grid.all)];
  const background = backgroundShare(bad, all);
  // The longer the excerpt, the more runs of bad luck it holds.
  const threshold = Math.log(all.length / CELLS_PER_SCRAPE + 1) + 5;
  const seeds = Array.from(all, (calls, cell) => ({ cell, score: surprise(at(bad, cell), calls, background) }))
    .filter(({ score }) => score > threshold)
    .sort((a, b) => b.score - a.score);
  const sorted = observations
    .filter(({ fromMs, toMs }) => toMs - fromMs < 3 * scrapeMs)
    .sort((a, b) => a.fromMs - b.fromMs);

  const claimed = new Uint8Array(all.length);
  const episodes: Episode[] = [];
  for (const { cell } of seeds) {
    if (claimed.subarray(cell, cell + CELLS_PER_SCRAPE).includes(1)) continue;
    const peak = at(bad, cell) / at(all, cell);
    const isRaised = (each: number): boolean =>
      claimed[each] === 0 && at(grid.bad, each) / at(grid.all, each) > background + (peak - background) * SHOULDER;
    let [first, end] = [cell + 1, cell + CELLS_PER_SCRAPE - 1];
    while (isRaised(first - 1)) first--;
    while (isRaised(end)) end++;
    claimed.fill(1, Math.max(0, first - CELLS_PER_SCRAPE), end + CELLS_PER_SCRAPE);

    const inner = (cells: Float64Array): number =>
      cells.subarray(first + CELLS_PER_SCRAPE, end - CELLS_PER_SCRAPE).reduce((sum, each) => sum + each, 0);
    const run = { fromMs: grid.timeOf(first), toMs: grid.timeOf(end) };
    const isLong = end - first >= 3 * CELLS_PER_SCRAPE;
    const shares = isLong ? [Math.max(background, inner(grid.bad) / inner(grid.all))] : [TOTAL, peak];
    // What the episodes found so far explain must not draw this one toward them.
    const near = nearEdges(sorted, run, scrapeMs).map((each) => ({
      ...each,
      expected: shareOver(each, { background, episodes }),
    }));
    const [likeliest, partial] = shares.map((share) =>
      fit(near, { ...run, share: Math.min(TOTAL, share) }, background, scrapeMs),
    ) as [Fit, Fit?];
    episodes.push(
      partial && partial.likelihood > likeliest.likelihood + PARTIAL_MARGIN ? partial.episode : likeliest.episode,
    );
  }
  return { background, episodes: episodes.sort((a, b) => a.fromMs - b.fromMs) };
}

/** The calls in cells of equal length, each observation spread evenly over its span. */
function gridOf(
  observations: readonly Observation[],
  cellMs: number,
): { bad: Float64Array; all: Float64Array; timeOf(cell: number): number } {
  const startMs = observations.reduce((least, { fromMs }) => Math.min(least, fromMs), Number.POSITIVE_INFINITY);
  const endMs = observations.reduce((most, { toMs }) => Math.max(most, toMs), startMs);
  const cells = Math.ceil((endMs - startMs) / cellMs) + 1 || 0;
  const [bad, all] = [new Float64Array(cells), new Float64Array(cells)];
  const timeOf = (cell: number): number => startMs + cell * cellMs;
  for (const each of observations) {
    for (let cell = Math.floor((each.fromMs - startMs) / cellMs); timeOf(cell) < each.toMs; cell++) {
      const calls = each.count * shareWithin(each, timeOf(cell), timeOf(cell + 1));
      all[cell] = at(all, cell) + calls;
      if (each.isBad) bad[cell] = at(bad, cell) + calls;
    }
  }
  return { bad, all, timeOf };
}

/** For each cell, the sum over the scrape's length of cells that starts with it. */
function scrapeSums(cells: Float64Array): Float64Array {
  return cells.map((_, cell) => cells.subarray(cell, cell + CELLS_PER_SCRAPE).reduce((sum, each) => sum + each, 0));
}

function shareWithin(span: Span, fromMs: number, toMs: number): number {
  return Math.max(0, Math.min(span.toMs, toMs) - Math.max(span.fromMs, fromMs)) / (span.toMs - span.fromMs);
}

function shareOver(span: Span, { background, episodes }: Course): number {
  return episodes.reduce(
    (sum, { fromMs, toMs, share }) => sum + (share - background) * shareWithin(span, fromMs, toMs),
    background,
  );
}

/** The observations that bear on where a run's edges lie. */
function nearEdges(sorted: readonly Observation[], { fromMs, toMs }: Span, scrapeMs: number): Observation[] {
  const firstFrom = (ms: number): number => {
    let [low, high] = [0, sorted.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((sorted[middle] as Observation).fromMs < ms) low = middle + 1;
      else high = middle;
    }
    return low;
  };
  const around = (ms: number): Observation[] =>
    sorted.slice(firstFrom(ms - 3 * scrapeMs), firstFrom(ms + 2 * scrapeMs));
  return [...new Set([...around(fromMs), ...around(toMs)])];
}

interface Fit {
  readonly episode: Episode;
  readonly likelihood: number;
}

/** Coordinate ascent on an episode's edges: it moves its start, its end and both in turn, each by a narrowing search. */
function fit(
  observations: readonly (Observation & { expected: number })[],
  run: Episode,
  background: number,
  scrapeMs: number,
): Fit {
  const scored = (fromMs: number, toMs: number): Fit => {
    const isAllowed =
      fromMs < toMs && Math.max(Math.abs(fromMs - run.fromMs), Math.abs(toMs - run.toMs)) <= 2 * scrapeMs;
    let likelihood = isAllowed ? 0 : Number.NEGATIVE_INFINITY;
    for (const each of isAllowed ? observations : []) {
      const share = Math.min(TOTAL, each.expected + (run.share - background) * shareWithin(each, fromMs, toMs));
      likelihood += each.count * Math.log(each.isBad ? share : 1 - share);
    }
    return { episode: { fromMs, toMs, share: run.share }, likelihood };
  };
  let best = scored(run.fromMs, run.toMs);
  for (let round = 0; round < SEARCH.rounds; round++) {
    for (const [ofStart, ofEnd] of [
      [1, -1],
      [1, 0],
      [0, 1],
      [1, 1],
    ] as const) {
      for (let level = 0, reachMs = 1.5 * scrapeMs; level < SEARCH.refinements; level++, reachMs /= SEARCH.points / 2) {
        const { fromMs, toMs } = best.episode;
        for (let point = 0; point <= SEARCH.points; point++) {
          const byMs = reachMs * ((2 * point) / SEARCH.points - 1);
          const tried = scored(fromMs + ofStart * byMs, toMs + ofEnd * byMs);
          if (tried.likelihood > best.likelihood + 1e-6) best = tried;
        }
      }
    }
  }
  return best;
}

/** Makes the function that turns a number from 0 to 1 into a likely start for one of an observation's calls. */
export function placer(
  observation: Observation,
  { background, episodes }: Course,
  callsPerMs: number,
): (chance: number) => number {
  const { fromMs, toMs, count, isBad } = observation;
  const evenly = (chance: number): number => fromMs + chance * (toMs - fromMs);
  const pieces: { fromMs: number; toMs: number; weight: number }[] = [];
  const extend = (untilMs: number, share: number): void => {
    const [startMs, endMs] = [pieces.at(-1)?.toMs ?? fromMs, Math.min(untilMs, toMs)];
    if (endMs > startMs)
      pieces.push({ fromMs: startMs, toMs: endMs, weight: (endMs - startMs) * (isBad ? share : 1 - share) });
  };
  for (const episode of episodes) {
    if (episode.toMs <= fromMs || episode.fromMs >= toMs) continue;
    extend(episode.fromMs, background);
    extend(episode.toMs, episode.share);
  }
  extend(toMs, background);
  const weights = pieces.reduce((sum, { weight }) => sum + weight, 0);
  // An instance that fares otherwise than the rest must not have its calls crowded into their moment.
  if (pieces.length === 1 || count > 4 * weights * callsPerMs + 5) return evenly;
  return (chance) => {
    let left = chance * weights;
    for (const piece of pieces) {
      if (left <= piece.weight) return piece.fromMs + (left / piece.weight) * (piece.toMs - piece.fromMs);
      left -= piece.weight;
    }
    return toMs;
  };
}
