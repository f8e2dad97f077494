import { MAX_OPERATIONS } from '../../core/operations.ts';
import { groupBy } from '../base/group-by.ts';
import { at, NO_OPERATION, type Trace } from '../base/trace.ts';
import { meanLogMs, mergeCrowds, type Timing, withoutCrowds } from './crowds.ts';
import { detached } from './fields/names.ts';

/** After each this many new names, the crowds among them are found, so that further ids take no memory. */
const NAMES_PER_ROUND = 1000;
/** A slow call's path is noted even in a crowd, until there are `forSlow` names. Past `all`, a new one is unnamed. */
const MAX_NAMES = { forSlow: 15_000, all: 20_000 };
const SLOW_LOG = Math.log(8);
/** Durations are rounded up to this, since 0 has no logarithm. */
const SHORTEST_MS = 0.1;
const PATH_START = /^(?:[A-Z]+ )?(?=\/)/;

/** The calls that have had one name so far. */
interface Tally extends Timing {
  readonly number: number;
  readonly name: string;
  /** Whether it is a name that the program gave, which must stay as it is. */
  readonly own: boolean;
  calls: number;
}

/**
 * Numbers one dependency's operations in bounded memory. The numbers are provisional, because only the whole log shows
 * which words of its paths are ids, and which operations matter most.
 */
export class OperationNumbers {
  private readonly tallies = new Map<string, Tally>();
  private readonly all: Timing = { answers: 0, logMs: 0 };
  private crowded: ReadonlySet<string> = new Set();

  /** The provisional number of a call's operation. `answerMs` is its duration, if it got a good answer. */
  numberOf(name: string, own: boolean, answerMs: number | undefined): number {
    const logMs = answerMs === undefined ? undefined : Math.log(Math.max(answerMs, SHORTEST_MS));
    const tally = this.tallies.get(name) ?? this.tallyOfNew(name, own, logMs);
    if (tally === undefined) return NO_OPERATION;
    tally.calls++;
    if (logMs !== undefined) {
      addAnswer(tally, logMs);
      addAnswer(this.all, logMs);
    }
    return tally.number;
  }

  /** Turns a trace's provisional numbers into the final ones, in place, and gives their names. */
  finish({ operation }: Trace): Pick<Trace, 'operations' | 'operationsFromPaths'> {
    if (operation === undefined) return {};
    const merged = [...groupBy(this.templated().tallies, ({ name }) => name)].map(([name, parts]) => {
      const sum = (figure: 'calls' | keyof Timing): number => parts.reduce((total, part) => total + part[figure], 0);
      return { name, parts, calls: sum('calls'), answers: sum('answers'), logMs: sum('logMs') };
    });
    const kept = mostImportant(merged);
    const final = new Uint16Array(this.tallies.size + 1);
    for (const [index, { parts }] of kept.entries()) for (const { number } of parts) final[number] = index + 1;
    for (let index = 0; index < operation.length; index++) operation[index] = at(final, at(operation, index));
    return {
      operations: ['', ...kept.map(({ name }) => name)],
      operationsFromPaths: kept.some(({ parts }) => parts.every(({ own }) => !own)),
    };
  }

  private tallyOfNew(logged: string, own: boolean, logMs: number | undefined): Tally | undefined {
    const { tallies, crowded } = this;
    const isSlow = logMs !== undefined && logMs > meanLogMs(this.all) + SLOW_LOG && tallies.size < MAX_NAMES.forSlow;
    const [method, path] = own || isSlow || crowded.size === 0 ? [logged, ''] : splitAtPath(logged);
    const name = method + withoutCrowds(path, crowded);
    if (!tallies.has(name) && tallies.size < MAX_NAMES.all) {
      const kept = detached(name);
      tallies.set(kept, { number: tallies.size + 1, name: kept, own, calls: 0, answers: 0, logMs: 0 });
      if (tallies.size % NAMES_PER_ROUND === 0) this.crowded = this.templated().crowded;
    }
    return tallies.get(name);
  }

  /** Copies of the tallies, with `:id` in their names for the words that stand in a crowd. */
  private templated(): { tallies: Tally[]; crowded: Set<string> } {
    const paths = [...this.tallies.values()].map((tally) => {
      const [method, path] = tally.own ? [tally.name, ''] : splitAtPath(tally.name);
      return { ...tally, method, segments: path.split('/') };
    });
    const crowded = mergeCrowds(paths);
    return { tallies: paths.map((each) => ({ ...each, name: each.method + each.segments.join('/') })), crowded };
  }
}

function addAnswer(timing: Timing, logMs: number): void {
  timing.answers++;
  timing.logMs += logMs;
}

/** What stands before a name's path, and the path. A label is all in the first part. */
function splitAtPath(name: string): [before: string, path: string] {
  const length = PATH_START.exec(name)?.[0].length ?? name.length;
  return [name.slice(0, length), name.slice(length)];
}

/** As many operations as a dependency keeps, the busiest first. Half the places go to the slowest, however rare. */
function mostImportant<Each extends Timing & { name: string; calls: number }>(operations: Each[]): Each[] {
  const busiestFirst = (a: Each, b: Each): number => b.calls - a.calls || (a.name < b.name ? -1 : 1);
  const busiest = operations.sort(busiestFirst).slice(0, MAX_OPERATIONS / 2);
  const others = operations.slice(busiest.length).sort((a, b) => meanLogMs(b) - meanLogMs(a) || 0);
  return [...busiest, ...others.slice(0, MAX_OPERATIONS - busiest.length).sort(busiestFirst)];
}
