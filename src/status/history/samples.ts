import type { Tally } from './tally.ts';

/** A dependency's running totals at the start of each of the latest steps of time. A step with no calls takes no room. */
export class Samples {
  private readonly stepMs: number;
  private readonly steps: number;
  /** Oldest first. */
  private readonly taken: { readonly atMs: number; readonly totals: Tally }[] = [];

  constructor(stepMs: number, steps: number) {
    this.stepMs = stepMs;
    this.steps = steps;
  }

  /** The start of the step that `atMs` is in. */
  startOf(atMs: number): number {
    return Math.floor(atMs / this.stepMs) * this.stepMs;
  }

  /** Keeps the totals if they are the first in their step. Nothing must have been counted in that step before. */
  offer(totals: Tally, nowMs: number): void {
    const { taken } = this;
    const atMs = this.startOf(nowMs);
    if (taken.at(-1)?.atMs === atMs) return;
    taken.push({ atMs, totals });
    if (taken.length > this.steps + 1) taken.shift();
  }

  /** The totals at the start of `count` steps in a row. `present` are the totals now. */
  from(startMs: number, count: number, present: Tally): Tally[] {
    const { taken, stepMs } = this;
    const found: Tally[] = [];
    for (const { atMs, totals } of taken) {
      // Nothing was counted in the steps that were skipped, so they began with the same totals.
      while (found.length < count && startMs + found.length * stepMs <= atMs) found.push(totals);
    }
    while (found.length < count) found.push(present);
    return found;
  }
}
