import type { Detail } from '../../../core/verdict.ts';
import { groupBy } from '../../base/group-by.ts';
import { seededRandom } from '../../base/random.ts';
import { CODE, isGood, isRefused, NO_KEY, NO_OPERATION, type Trace, TraceBuilder } from '../../base/trace.ts';
import { farSlowerMs, lateCancelMs } from '../../incidents/health-labels.ts';
import { InstanceNumbers } from '../../logs/instance-numbers.ts';
import { OperationNumbers } from '../../logs/operation-numbers.ts';
import { type Batch, callsIn, hasFailed } from '../counts/batch.ts';
import { drawn } from '../counts/durations.ts';
import { possibleConcurrency } from './concurrency.ts';
import { courseOf, type Observation, placer } from './episodes.ts';
import { withinRoom, withRefusalsLast } from './trimming.ts';

/** The duration of a call of which nothing is known. */
const UNTIMED_MS = 10;
const THROTTLED: Detail = { throttled: true };

/** Turns batches into single calls, with a start and a duration each. The same batches always give the same calls. */
export class Rebuilder {
  /** An upper estimate of the good calls that one instance had running at once. */
  concurrency = 0;
  private readonly builder = new TraceBuilder();
  private readonly operations = new OperationNumbers();
  private readonly instances = new InstanceNumbers();
  private readonly random = seededRandom(7);
  private readonly usualMs: number;

  /** `usualMs` is the usual duration of a good call, or `NaN`. */
  constructor(usualMs: number) {
    this.usualMs = usualMs;
  }

  /** Adds up to `room` of an excerpt's calls. */
  add(counted: Batch[], scrapeMs: number, room: number): void {
    this.concurrency = Math.max(this.concurrency, possibleConcurrency(counted.filter((batch) => !this.isBad(batch))));
    const batches = withRefusalsLast(counted);
    const course = courseOf(this.observations(batches, scrapeMs), scrapeMs);
    for (const own of groupBy(
      withinRoom(batches, course.episodes, room, this.random),
      ({ instance }) => instance,
    ).values()) {
      const scrapes = groupBy(own, ({ toMs }) => toMs).size;
      const callsPerMs = callsIn(own) / (scrapes * scrapeMs);
      for (const batch of own.sort((a, b) => a.toMs - b.toMs)) {
        const place = placer(this.observationOf(batch), course, callsPerMs);
        for (let call = 0; call < batch.count; call++) this.addCall(batch, place(this.random()));
      }
    }
  }

  /** Adds one call of each batch, anywhere in its span. */
  addSingle(batches: Iterable<Batch>): void {
    for (const batch of batches) this.addCall(batch, batch.fromMs + this.random() * (batch.toMs - batch.fromMs));
  }

  /** The calls so far. */
  finish(): Trace {
    const trace = this.builder.build();
    return { ...trace, ...this.operations.finish(trace), ...this.instances.finish(trace) };
  }

  private addCall(batch: Batch, startMs: number): void {
    const { ending, operation, isOwnName } = batch.kind;
    const good = isGood(ending.code);
    // Failures of one bucket are mostly timeouts, which all take equally long.
    const durationMs = good && batch.durations ? drawn(batch.durations, this.random) : this.meanMsOf(batch);
    this.builder.add(startMs, durationMs, ending.code, NO_KEY, ending.isThrottled ? THROTTLED : undefined);
    this.builder.label(
      operation === '' ? NO_OPERATION : this.operations.numberOf(operation, isOwnName, good ? durationMs : undefined),
      this.instances.numberOf(batch.instance, 'the metrics'),
    );
  }

  private meanMsOf({ kind, durations }: Batch): number {
    return isRefused(kind.ending.code) ? 0 : (durations?.meanMs ?? (this.usualMs || UNTIMED_MS));
  }

  private isBad(batch: Batch): boolean {
    const limitMs = batch.kind.ending.code === CODE.cancelled ? lateCancelMs(this.usualMs) : farSlowerMs(this.usualMs);
    return hasFailed(batch) || this.meanMsOf(batch) > limitMs;
  }

  /** A call is counted when it ends, so it began that much earlier. */
  private observationOf(batch: Batch, tookMs: number = this.meanMsOf(batch)): Observation {
    return { fromMs: batch.fromMs - tookMs, toMs: batch.toMs - tookMs, count: batch.count, isBad: this.isBad(batch) };
  }

  /** Batches whose durations differ by far less than a scrape are one observation, which makes the fit quicker. */
  private observations(batches: readonly Batch[], scrapeMs: number): Observation[] {
    const grainMs = scrapeMs / 100;
    const all = batches.map((batch) => this.observationOf(batch, Math.round(this.meanMsOf(batch) / grainMs) * grainMs));
    const alike = groupBy(all, ({ fromMs, toMs, isBad }) => `${fromMs} ${toMs} ${isBad}`);
    return Array.from(alike.values(), (each) => ({ ...(each[0] as Observation), count: callsIn(each) }));
  }
}
