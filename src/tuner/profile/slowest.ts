import { at, isGood, NO_OPERATION, type Trace } from '../base/trace.ts';

/** The slow end of some good calls, in incidents or not. A timeout must cut none of them. */
export interface Slowest {
  readonly calls: number;
  /** The longest durations, descending: ten of them, if there are as many calls. */
  readonly durationsMs: readonly number[];
}

/** The same for one operation. `name` is undefined for the calls that have none. */
export interface OperationSlowest extends Slowest {
  readonly name: string | undefined;
}

const KEPT = 10;

/** Finds the slowest good calls of each operation that has any. */
export function slowestByOperation({ length, durationMs, outcome, operation, operations }: Trace): OperationSlowest[] {
  const all: { calls: number; durationsMs: number[] }[] = [];
  for (let index = 0; index < length; index++) {
    if (!isGood(outcome[index])) continue;
    const number = operation === undefined ? NO_OPERATION : at(operation, index);
    all[number] ??= { calls: 0, durationsMs: [] };
    const own = all[number];
    const ms = at(durationMs, index);
    if (own.calls++ < KEPT || ms > at(own.durationsMs, KEPT - 1)) own.durationsMs = longest([...own.durationsMs, ms]);
  }
  return all.flatMap((own, number) => ({ ...own, name: number === NO_OPERATION ? undefined : operations?.[number] }));
}

/** The slow end of several operations together. */
export function slowestOf(operations: readonly Slowest[]): Slowest {
  return {
    calls: operations.reduce((sum, { calls }) => sum + calls, 0),
    durationsMs: longest(operations.flatMap(({ durationsMs }) => durationsMs)),
  };
}

function longest(durationsMs: number[]): number[] {
  return durationsMs.sort((a, b) => b - a).slice(0, KEPT);
}
