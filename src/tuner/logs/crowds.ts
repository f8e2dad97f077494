import { groupBy } from '../base/group-by.ts';
import { ID, isRouteWord } from './fields/paths.ts';

// A name or a slug is spelt like a route's word. What gives it away is the crowd of other words in the same place.

/** How long some calls' good answers took. */
export interface Timing {
  answers: number;
  /** The sum of the logarithms of their durations, which a few very slow calls can't dominate. */
  logMs: number;
}

/** The calls to one path. */
export interface PathCalls extends Timing {
  /** They start with an empty one, as the path starts with a slash. */
  readonly segments: string[];
}

/** More different words than this in one place are ids. A collection such as `/products` has few routes below it. */
const CROWD = { inCollection: 12, elsewhere: 50 };
/** How many times slower than the rest a path must be to stand out, and the margin for chance, in logarithms. */
const SLOW = { times: 3, margin: 3 };

/** The logarithm of the geometric mean duration; `-Infinity` with no answers. */
export function meanLogMs({ answers, logMs }: Timing): number {
  return answers === 0 ? Number.NEGATIVE_INFINITY : logMs / answers;
}

/**
 * Replaces, in place, the words that stand in a crowd with `:id`, and gives the paths below which there are crowds.
 * A slow endpoint keeps its word, since it is the one that needs a timeout of its own.
 */
export function mergeCrowds(paths: readonly PathCalls[], depth = 1, crowded = new Set<string>()): Set<string> {
  const here = paths.filter(({ segments }) => segments.length > depth);
  const wordOf = ({ segments }: PathCalls): string => segments[depth] as string;
  const above = here[0]?.segments.slice(0, depth).join('/') ?? '';
  const unknown = here.filter((path) => !isRouteWord(wordOf(path)));
  if (new Set(unknown.map(wordOf)).size > (above.endsWith('s') ? CROWD.inCollection : CROWD.elsewhere)) {
    crowded.add(above);
    const isEndpoint = slowEndpointTest(here, depth);
    for (const path of unknown.filter((each) => !isEndpoint(each))) path.segments[depth] = ID;
  }
  for (const below of groupBy(here, wordOf).values()) mergeCrowds(below, depth + 1, crowded);
  return crowded;
}

/** A slow `/alice/orders` beside `/bob/orders` is a slow customer and no endpoint, as the shared ending shows. */
function slowEndpointTest(paths: readonly PathCalls[], depth: number): (path: PathCalls) => boolean {
  const sum = (figure: keyof Timing): number => paths.reduce((total, path) => total + path[figure], 0);
  const slowLogMs = meanLogMs({ answers: sum('answers'), logMs: sum('logMs') }) + Math.log(SLOW.times);
  const endingOf = ({ segments }: PathCalls): string =>
    segments
      .slice(depth + 1)
      .filter((segment) => segment !== ID)
      .join('/');
  const byEnding = groupBy(paths, endingOf);
  return (path) => {
    if (path.answers < 2 || meanLogMs(path) < slowLogMs + SLOW.margin / Math.sqrt(path.answers)) return false;
    const ending = endingOf(path);
    return ending === '' || !byEnding.get(ending)?.some(({ segments }) => segments[depth] !== path.segments[depth]);
  };
}

/** A path with `:id` for each word below one of the paths that `mergeCrowds` gave. */
export function withoutCrowds(path: string, crowded: ReadonlySet<string>): string {
  return path
    .split('/')
    .reduce((above, segment) => `${above}/${crowded.has(above) && !isRouteWord(segment) ? ID : segment}`);
}
