import type { Detail, Outcome } from '../../core/verdict.ts';
import type { Estimate } from './estimate.ts';
import { ascendingOrder } from './order.ts';

/** How a trace stores each outcome. */
export const CODE = { success: 0, failure: 1, ignored: 2, cancelled: 3, refused: 4 } as const satisfies Record<
  Outcome,
  number
>;

/**
 * The outcome code of a call that was refused by a ramp-up, the rate limit or `force: 'open'`. Unlike `CODE.refused`,
 * it is no evidence that the dependency was failing.
 */
export const REFUSED_BY_POLICY = 5;

/** The key number of a call without a key, in a trace where other calls have keys. */
export const NO_KEY = 0;

/** The operation number of a call that has no name of its own, in a trace where other calls have. */
export const NO_OPERATION = 0;

/** The instance number of a call whose row names none, in a trace where other rows do. */
export const NO_INSTANCE = 0;

/** Whether a call with this code was never sent. */
export function isRefused(code: number | undefined): boolean {
  return code === CODE.refused || code === REFUSED_BY_POLICY;
}

/** Whether a call with this code got an answer worth having: a success or a 4xx. */
export function isGood(code: number | undefined): boolean {
  return code === CODE.success || code === CODE.ignored;
}

/** One dependency's calls in order of their start, as columns: ten million calls must fit in memory. */
export interface Trace {
  readonly length: number;
  /** Epoch milliseconds. */
  readonly startMs: Float64Array;
  readonly durationMs: Float64Array;
  /** Values of `CODE`, or `REFUSED_BY_POLICY`. */
  readonly outcome: Uint8Array;
  /** A number for each call's key, if any call has one. The keys themselves may name customers, and are not kept. */
  readonly key?: Uint32Array | undefined;
  /** Each call's index in `details`, if any call has one. Only a recording tells these. */
  readonly detail?: Uint32Array | undefined;
  /** The different details of the calls. The first is undefined, for those that have none. */
  readonly details?: readonly (Detail | undefined)[] | undefined;
  /** Each call's index in `operations`, if the log names any call's operation or path. */
  readonly operation?: Uint16Array | undefined;
  /** The names of at most 100 operations, after an empty one at `NO_OPERATION`. */
  readonly operations?: readonly string[] | undefined;
  /** Set if those names come from paths or labels, so that the program may not use them as operations' names yet. */
  readonly operationsFromPaths?: boolean | undefined;
  /** A number for the instance that made each call, if the log has several. Their names are not kept. */
  readonly instance?: Uint16Array | undefined;
  /** How many instances ran at once. Where a deploy replaced some, `instance` has more numbers than this. */
  readonly instances?: number | undefined;
  /**
   * `cooldown.initial` of the breaker that was running when the log was made, if a refused call records it.
   * A self-tuning breaker with no floor records the fixed default.
   */
  readonly cooldownMs?: number | undefined;
  readonly usage?: Usage | undefined;
  /** Set if the log's times are whole seconds. It is then unknown which calls within a second overlapped. */
  readonly wholeSeconds?: boolean | undefined;
  /** Set if the calls were rebuilt from metrics. */
  readonly estimate?: Estimate | undefined;
}

/** How many calls are reads or writes, and HTTP or not. A call whose row doesn't tell is counted in neither. */
export interface Usage {
  readonly reads: number;
  /** Calls that may write: their method, statement or operation is known, and is not one that only reads. */
  readonly writes: number;
  readonly http: number;
  /** Calls over anything but HTTP, such as a database's protocol or gRPC. */
  readonly other: number;
}

/** What the breaker was told of a call besides its outcome, if the log says. */
export function detailAt({ detail, details }: Trace, index: number): Detail | undefined {
  return detail === undefined ? undefined : details?.[at(detail, index)];
}

/** Reads a column at an index that is known to be in range. */
export function at(column: ArrayLike<number>, index: number): number {
  return column[index] as number;
}

/** Collects calls in any order, and builds a `Trace` that is sorted by start time. */
export class TraceBuilder {
  private length = 0;
  private startMs = new Float64Array(64);
  private durationMs = new Float64Array(64);
  private outcome = new Uint8Array(64);
  private key: Uint32Array | undefined;
  private detail: Uint32Array | undefined;
  private operation: Uint16Array | undefined;
  private instance: Uint16Array | undefined;
  private readonly details: (Detail | undefined)[] = [undefined];
  private readonly detailIndexes = new Map<string, number>();
  private sorted = true;
  private cooldown: { atMs: number; ms: number } | undefined;

  add(startMs: number, durationMs: number, outcome: number, key: number = NO_KEY, detail?: Detail): void {
    const index = this.length++;
    if (index === this.outcome.length) {
      this.startMs = copyInto(new Float64Array(index * 2), this.startMs);
      this.durationMs = copyInto(new Float64Array(index * 2), this.durationMs);
      this.outcome = copyInto(new Uint8Array(index * 2), this.outcome);
      this.key &&= copyInto(new Uint32Array(index * 2), this.key);
      this.detail &&= copyInto(new Uint32Array(index * 2), this.detail);
      this.operation &&= copyInto(new Uint16Array(index * 2), this.operation);
      this.instance &&= copyInto(new Uint16Array(index * 2), this.instance);
    }
    if (index > 0 && startMs < (this.startMs[index - 1] as number)) this.sorted = false;
    this.startMs[index] = startMs;
    this.durationMs[index] = durationMs;
    this.outcome[index] = outcome;
    if (detail !== undefined) this.setDetail(index, detail);
    if (key === NO_KEY) return;
    this.key ??= new Uint32Array(this.outcome.length);
    this.key[index] = key;
  }

  /** Gives the latest call its operation and instance. A column is allocated only once it has a number other than 0. */
  label(operation: number = NO_OPERATION, instance: number = NO_INSTANCE): void {
    if (operation !== NO_OPERATION) {
      this.operation ??= new Uint16Array(this.outcome.length);
      this.operation[this.length - 1] = operation;
    }
    if (instance !== NO_INSTANCE) {
      this.instance ??= new Uint16Array(this.outcome.length);
      this.instance[this.length - 1] = instance;
    }
  }

  noteCooldown(atMs: number, ms: number): void {
    if (this.cooldown === undefined || atMs >= this.cooldown.atMs) this.cooldown = { atMs, ms };
  }

  build(): Trace {
    const { length, startMs, durationMs, outcome, key, detail, operation, instance } = this;
    const details = detail && this.details;
    const columns = { length, startMs, durationMs, outcome, key, detail, details, operation, instance };
    const trace = { ...slice(columns, 0, length), cooldownMs: this.cooldown?.ms };
    if (!this.sorted) sortByStart(trace);
    this.sorted = true;
    return trace;
  }

  private setDetail(index: number, detail: Detail): void {
    const name = JSON.stringify(detail);
    if (!this.detailIndexes.has(name)) this.detailIndexes.set(name, this.details.push(detail) - 1);
    this.detail ??= new Uint32Array(this.outcome.length);
    this.detail[index] = this.detailIndexes.get(name) as number;
  }
}

type Column = Float64Array | Uint32Array | Uint16Array | Uint8Array;

/** Sorts in place, since a second copy of every column would be the peak of the tuner's memory. */
function sortByStart({ length, startMs, durationMs, outcome, key, detail, operation, instance }: Trace): void {
  const order = ascendingOrder(startMs);
  const placed = new Uint8Array(length);
  for (const column of [startMs, durationMs, outcome, key, detail, operation, instance]) {
    if (column !== undefined) permute(column, order, placed.fill(0));
  }
}

/** Moves the value at `order[index]` to each `index`, one cycle of the permutation at a time. */
function permute(column: Column, order: Uint32Array, placed: Uint8Array): void {
  for (let first = 0; first < order.length; first++) {
    if (placed[first]) continue;
    const displaced = column[first] as number;
    let to = first;
    for (let from = order[to] as number; from !== first; from = order[to] as number) {
      column[to] = column[from] as number;
      placed[from] = 1;
      to = from;
    }
    column[to] = displaced;
  }
}

function copyInto<Each extends Column>(larger: Each, column: Each): Each {
  larger.set(column);
  return larger;
}

/** What holds for any part of a trace as it does for the whole. */
export function factsOf(trace: Trace): Partial<Trace> {
  const { details, operations, operationsFromPaths, instances, cooldownMs, estimate } = trace;
  return { details, operations, operationsFromPaths, instances, cooldownMs, ...(estimate && { estimate }) };
}

/** The calls from index `from` up to `to`, sharing the trace's memory. */
export function slice(trace: Trace, from: number, to: number): Trace {
  const { startMs, durationMs, outcome, key, detail, operation, instance, wholeSeconds } = trace;
  return {
    ...factsOf(trace),
    length: to - from,
    startMs: startMs.subarray(from, to),
    durationMs: durationMs.subarray(from, to),
    outcome: outcome.subarray(from, to),
    key: key?.subarray(from, to),
    detail: detail?.subarray(from, to),
    operation: operation?.subarray(from, to),
    instance: instance?.subarray(from, to),
    wholeSeconds,
  };
}

/** A copy of the calls at these indexes. */
export function pick(trace: Trace, indexes: Uint32Array): Trace {
  const { startMs, durationMs, outcome, key, detail, operation, instance } = trace;
  const { length } = indexes;
  const picked = <Each extends Column>(into: Each, from: Each): Each => {
    for (let index = 0; index < length; index++) into[index] = at(from, at(indexes, index));
    return into;
  };
  return {
    ...factsOf(trace),
    length,
    startMs: picked(new Float64Array(length), startMs),
    durationMs: picked(new Float64Array(length), durationMs),
    outcome: picked(new Uint8Array(length), outcome),
    key: key && picked(new Uint32Array(length), key),
    detail: detail && picked(new Uint32Array(length), detail),
    operation: operation && picked(new Uint16Array(length), operation),
    instance: instance && picked(new Uint16Array(length), instance),
  };
}

/** Groups call indexes by key, each group ascending. It uses a counting sort, since there may be millions of keys. */
export function* byKey(key: Uint32Array | Uint16Array | Uint8Array): Generator<[key: number, indexes: Uint32Array]> {
  let most = 0;
  for (const each of key) most = Math.max(most, each);
  const next = new Uint32Array(most + 2);
  for (const each of key) next[each + 1] = at(next, each + 1) + 1;
  for (let each = 1; each < next.length; each++) next[each] = at(next, each) + at(next, each - 1);
  const order = new Uint32Array(key.length);
  key.forEach((each, index) => {
    order[at(next, each)] = index;
    next[each] = at(next, each) + 1;
  });
  for (let each = 0, from = 0; from < order.length; from = at(next, each++)) {
    if (at(next, each) > from) yield [each, order.subarray(from, at(next, each))];
  }
}

/** The index of the first call that starts at or after `timeMs`. */
export function indexAt({ startMs, length }: Trace, timeMs: number): number {
  let low = 0;
  let high = length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (at(startMs, middle) < timeMs) low = middle + 1;
    else high = middle;
  }
  return low;
}
