import { at } from '../../base/trace.ts';
import type { Span } from '../options.ts';
import type { Survey } from './survey.ts';

// A week of a busy service has far more calls than can be rebuilt, and more samples than can be read in a minute. The
// incidents are what a replay needs, with enough ordinary traffic to compare them with.

/** What one dependency may take. */
export interface Budget {
  /** The calls to rebuild. */
  readonly calls: number;
  /** The samples to read of ordinary traffic. Trouble may take ten times as many. */
  readonly samples: number;
}

/** A part of the period whose calls are rebuilt. */
export interface Excerpt extends Span {
  readonly isTroubled: boolean;
  /** Set if there is no room to read its scrapes, so that the survey's steps must do. */
  readonly isCoarse: boolean;
  /** The most calls to rebuild. */
  readonly room: number;
}

interface Run {
  readonly first: number;
  last: number;
}

const TROUBLE_FACTOR = 10;
/** Ordinary traffic is read in this many pieces, spread over the period's calls. */
const ORDINARY_PIECES = 12;
/** Runs of calls that are closer than this many steps are read together, which saves requests. */
const JOINED_STEPS = 12;

/** The spans that hold all of the period's calls, if those fit the budget. */
export function wholeOf(survey: Survey, samplesPerStep: number, budget: Budget): Span[] | undefined {
  const { calls } = survey;
  const [all, broken] = [total(calls), new Set(survey.broken())];
  const active = runsWhere(calls.length, (step) => at(calls, step) > 0 || broken.has(step), JOINED_STEPS);
  const fits = all <= budget.calls && total(active.map(lengthOf)) <= stepsWithin(budget, samplesPerStep);
  return fits ? active.map((run) => survey.spanOf(run.first, run.last)) : undefined;
}

/** The excerpts that stand for a period: all its trouble, and pieces of its ordinary traffic. */
export function excerptsOf(survey: Survey, scrapeMs: number, samplesPerStep: number, budget: Budget): Excerpt[] {
  const { calls } = survey;
  const callsOf = ({ first, last }: Run): number => total(calls.subarray(first, last + 1));
  const maxSteps = stepsWithin(budget, samplesPerStep);
  const flags = survey.troubled(scrapeMs);
  const isNearTrouble = (step: number): boolean => [step - 1, step, step + 1].some((each) => flags[each] === 1);
  const troubled = runsWhere(calls.length, isNearTrouble).sort((a, b) => lengthOf(a) - lengthOf(b));
  // With less ordinary traffic than trouble, the trouble would look like the norm.
  const ordinarySteps = Math.min(maxSteps * TROUBLE_FACTOR, Math.max(maxSteps, total(troubled.map(lengthOf))));
  const ordinary = ordinaryRuns(survey, isNearTrouble, ordinarySteps, budget.calls);
  const forTrouble = Math.max(budget.calls / 2, budget.calls - total(ordinary.map(callsOf)));
  const troubledRoom = sharesOf(troubled.map(callsOf), forTrouble);
  const ordinaryRoom = sharesOf(ordinary.map(callsOf), budget.calls - total(troubledRoom));

  let steps = 0;
  const excerpt = (run: Run, room: number, isTroubled: boolean): Excerpt => {
    if (isTroubled) steps += lengthOf(run);
    const isCoarse = isTroubled && steps > maxSteps * TROUBLE_FACTOR;
    return {
      ...survey.spanOf(run.first, run.last),
      isTroubled,
      isCoarse,
      room: room < callsOf(run) ? room : Number.POSITIVE_INFINITY,
    };
  };
  return [
    ...troubled.map((run, index) => excerpt(run, at(troubledRoom, index), true)),
    ...ordinary.map((run, index) => excerpt(run, at(ordinaryRoom, index), false)),
  ];
}

function stepsWithin({ samples }: Budget, samplesPerStep: number): number {
  return Math.max(ORDINARY_PIECES, Math.floor(samples / samplesPerStep));
}

/** The busiest step, and pieces that start at even intervals of the calls. They are no longer than their calls need. */
function ordinaryRuns(survey: Survey, isTaken: (step: number) => boolean, steps: number, room: number): Run[] {
  const calls = survey.calls.map((each, step) => (isTaken(step) ? 0 : each));
  const all = total(calls);
  const chosen = new Uint8Array(calls.length);
  chosen[survey.busiest()] = 1;
  for (let step = 0, passed = 0, piece = 0; step < calls.length; step++) {
    passed += at(calls, step);
    if (passed === 0 || passed < ((piece + 0.5) * all) / ORDINARY_PIECES) continue;
    piece = Math.round((passed / all) * ORDINARY_PIECES);
    for (let next = step, taken = 0; next < step + steps / ORDINARY_PIECES && taken < room / ORDINARY_PIECES; next++) {
      chosen[next] = 1;
      taken += calls[next] ?? 0;
    }
  }
  return runsWhere(calls.length, (step) => chosen[step] === 1 && !isTaken(step));
}

function runsWhere(length: number, isIn: (step: number) => boolean, joinedSteps = 1): Run[] {
  const runs: Run[] = [];
  for (let step = 0; step < length; step++) {
    if (!isIn(step)) continue;
    const latest = runs.at(-1);
    if (latest !== undefined && step - latest.last <= joinedSteps) latest.last = step;
    else runs.push({ first: step, last: step });
  }
  return runs;
}

/** Max-min fair shares: the small needs are met in full, and the large ones split the rest. */
function sharesOf(needs: readonly number[], room: number): number[] {
  let [left, level] = [room, Number.POSITIVE_INFINITY];
  for (const [index, need] of needs.toSorted((a, b) => a - b).entries()) {
    level = left / (needs.length - index);
    if (need > level) break;
    left -= need;
  }
  return needs.map((need) => Math.min(need, level));
}

function lengthOf({ first, last }: Run): number {
  return last + 1 - first;
}

function total(numbers: readonly number[] | Float64Array): number {
  return [...numbers].reduce((sum, each) => sum + each, 0);
}
