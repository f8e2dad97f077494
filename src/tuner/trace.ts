import type { Outcome } from '../core/verdict.ts';

/** How a trace stores each outcome. */
export const CODE = { success: 0, failure: 1, ignored: 2, cancelled: 3, refused: 4 } as const satisfies Record<
  Outcome,
  number
>;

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
  /** Values of `CODE`. */
  readonly outcome: Uint8Array;
  /** The first cooldown of the breaker that last refused one of these calls, if the log says. */
  readonly cooldownMs?: number | undefined;
  readonly usage?: Usage | undefined;
  /** Set where the log has only whole seconds, so that nothing shows which calls of a second ran together. */
  readonly wholeSeconds?: boolean | undefined;
}

/** How many calls the log shows to be of each kind. A call that doesn't say counts as neither of a pair. */
export interface Usage {
  readonly reads: number;
  readonly writes: number;
  readonly http: number;
  /** Calls over anything but HTTP, such as a database's protocol or gRPC. */
  readonly other: number;
}

/** Reads a column at an index that is known to be in range. */
export function at(column: ArrayLike<number>, index: number): number {
  return column[index] as number;
}

/** Collects calls in any order. */
export class TraceBuilder {
  private length = 0;
  private startMs = new Float64Array(64);
  private durationMs = new Float64Array(64);
  private outcome = new Uint8Array(64);
  private sorted = true;
  private cooldown: { atMs: number; ms: number } | undefined;

  add(startMs: number, durationMs: number, outcome: number): void {
    const index = this.length++;
    if (index === this.outcome.length) {
      this.startMs = copyInto(new Float64Array(index * 2), this.startMs);
      this.durationMs = copyInto(new Float64Array(index * 2), this.durationMs);
      this.outcome = copyInto(new Uint8Array(index * 2), this.outcome);
    }
    if (index > 0 && startMs < at(this.startMs, index - 1)) this.sorted = false;
    this.startMs[index] = startMs;
    this.durationMs[index] = durationMs;
    this.outcome[index] = outcome;
  }

  noteCooldown(atMs: number, ms: number): void {
    if (this.cooldown === undefined || atMs >= this.cooldown.atMs) this.cooldown = { atMs, ms };
  }

  build(): Trace {
    const { length, startMs, durationMs, outcome } = this;
    const trace = { ...slice({ length, startMs, durationMs, outcome }, 0, length), cooldownMs: this.cooldown?.ms };
    if (this.sorted) return trace;
    const order = Uint32Array.from({ length }, (_, index) => index).sort((a, b) => at(startMs, a) - at(startMs, b));
    return {
      ...trace,
      startMs: trace.startMs.map((_, index) => at(startMs, at(order, index))),
      durationMs: trace.durationMs.map((_, index) => at(durationMs, at(order, index))),
      outcome: trace.outcome.map((_, index) => at(outcome, at(order, index))),
    };
  }
}

function copyInto<Column extends Float64Array | Uint8Array>(larger: Column, column: Column): Column {
  larger.set(column);
  return larger;
}

/** The calls from index `from` up to `to`, sharing the trace's memory. */
export function slice({ startMs, durationMs, outcome }: Trace, from: number, to: number): Trace {
  return {
    length: to - from,
    startMs: startMs.subarray(from, to),
    durationMs: durationMs.subarray(from, to),
    outcome: outcome.subarray(from, to),
  };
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
