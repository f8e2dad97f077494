import { randomGapMs } from '../base/random.ts';
import { at, CODE, NO_KEY, type Trace, TraceBuilder } from '../base/trace.ts';
import { incidentMask } from '../incidents/incidents.ts';
import type { Profile } from '../profile/profile.ts';

/** The effect of a fault at one moment: the share of calls that fail, and whether they hang. */
export interface Trouble {
  readonly failing: number;
  readonly hangs?: boolean;
}

/** Enough calls to show a background failure rate to within a fraction of a point. */
const POOL_CALLS = 50_000;

/** With no timeout, a hang lasts until something on the way drops the connection. */
const HANG_MS = 300_000;

/** Generates synthetic traffic by resampling the calls outside a log's incidents (a bootstrap). */
export class Traffic {
  private readonly trace: Trace;
  private readonly pool: number[] = [];

  constructor(trace: Trace, { incidents }: Profile) {
    this.trace = trace;
    const inIncident = incidentMask(trace, incidents);
    const stride = Math.ceil(trace.length / POOL_CALLS);
    for (let index = 0, seen = 0; index < trace.length; index++) {
      if (!inIncident[index] && trace.outcome[index] !== CODE.cancelled && seen++ % stride === 0) this.pool.push(index);
    }
  }

  /** Draws Poisson arrivals from time 0, and applies `troubleAt` to each. If the log has keys, all calls get one key. */
  draw(spanMs: number, callsPerSecond: number, random: () => number, troubleAt: (nowMs: number) => Trouble): Trace {
    const builder = new TraceBuilder();
    const key = this.trace.key === undefined ? NO_KEY : NO_KEY + 1;
    const gapMs = (): number => randomGapMs(random, callsPerSecond);
    for (let nowMs = gapMs(); nowMs < spanMs; nowMs += gapMs()) {
      const model = at(this.pool, Math.floor(random() * this.pool.length));
      const durationMs = at(this.trace.durationMs, model);
      const { failing, hangs } = troubleAt(nowMs);
      if (random() > failing) builder.add(nowMs, durationMs, at(this.trace.outcome, model), key);
      else builder.add(nowMs, hangs ? HANG_MS : durationMs, CODE.failure, key);
      builder.label(this.trace.operation?.[model]);
    }
    const { operations, operationsFromPaths } = this.trace;
    return { ...builder.build(), operations, operationsFromPaths };
  }
}
