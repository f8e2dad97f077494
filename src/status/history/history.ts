import type { Clock } from '../../config/options.ts';
import type { Outcome } from '../../core/verdict.ts';
import { epochMs } from '../../runtime/platform/system-clock.ts';
import type { CallWatcher, Counters } from '../../runtime/telemetry/stats.ts';
import type { Rates, Timeline } from '../status.ts';
import { Samples } from './samples.ts';
import { Spell } from './spell.ts';
import { answeredIn, between, type Tally, tallyOf } from './tally.ts';

const SECOND_MS = 1000;
const CURRENT_MS = 10_000;
const MINUTE_MS = 60_000;
const STEP_MS = 10_000;
const STEPS = 90;

/** The latest spell of one kind of trouble. Its times are in epoch milliseconds. */
export interface Trouble {
  readonly since: number;
  readonly latest: number;
  /** How often it has come since the last answer. */
  readonly inARow: number;
  readonly isOver: boolean;
}

/** What a dependency's calls have been doing lately. Its times are in epoch milliseconds. */
export interface Activity {
  /** The last 10 seconds, the last minute, and all of the timeline. */
  readonly current: Tally;
  readonly minute: Tally;
  readonly whole: Tally;
  readonly rates: Rates;
  readonly timeline: Timeline;
  /** Each is undefined until there has been one. */
  readonly failure: Trouble | undefined;
  readonly refusal: Trouble | undefined;
  readonly lastCall: number | undefined;
  /** When the first call was sent after which none has ended or begun to flow. */
  readonly silentSince: number | undefined;
}

/**
 * A dependency's last 15 minutes. The first call of each second samples the counters, so no timer runs: an idle
 * dependency costs nothing, and nothing but the dependency keeps its history alive.
 */
export class History implements CallWatcher {
  private readonly counters: Counters;
  private readonly clock: Clock;
  private readonly seconds = new Samples(SECOND_MS, MINUTE_MS / SECOND_MS);
  private readonly steps = new Samples(STEP_MS, STEPS);
  private readonly failures = new Spell();
  private readonly refusals = new Spell();
  private sinceMs: number;
  private nextSampleMs = Number.NEGATIVE_INFINITY;
  private lastCallMs = Number.NaN;
  private silentSinceMs = Number.NaN;

  /** The history of these counters, which begins now unless it has already. All handlers share it. */
  static of(counters: Counters, clock: Clock): History {
    counters.watcher ??= new History(counters, clock);
    return counters.watcher as History;
  }

  private constructor(counters: Counters, clock: Clock) {
    this.counters = counters;
    this.clock = clock;
    // Outside a request, workerd's time is 0. The history then begins when it first sees the real time.
    this.sinceMs = epochMs(clock) === 0 ? Number.NaN : clock.now();
  }

  onSent(nowMs: number): void {
    if (Number.isNaN(this.silentSinceMs)) this.silentSinceMs = nowMs;
    // A retry is counted when it is sent.
    this.sample(nowMs);
  }

  onFlowing(): void {
    this.silentSinceMs = Number.NaN;
  }

  onOutcome(outcome: Outcome, nowMs: number): void {
    this.sample(nowMs);
    this.lastCallMs = nowMs;
    if (outcome === 'refused') this.refusals.onTrouble(nowMs);
    else this.silentSinceMs = Number.NaN;
    if (outcome === 'failure') this.failures.onTrouble(nowMs);
    else if (outcome === 'success' || outcome === 'ignored') {
      this.failures.onAnswer();
      this.refusals.onAnswer();
    }
  }

  onFallback(nowMs: number): void {
    this.sample(nowMs);
  }

  read(): Activity {
    const { clock, seconds, steps } = this;
    const nowMs = clock.now();
    this.sample(nowMs);
    const originMs = epochMs(clock) - nowMs;
    const timeOf = (atMs: number): number => Math.round(originMs + atMs);
    const timeIfAny = (atMs: number): number | undefined => (Number.isNaN(atMs) ? undefined : timeOf(atMs));
    const troubleOf = (spell: Spell): Trouble | undefined => {
      const { sinceMs, latestMs, inARow } = spell;
      if (Number.isNaN(sinceMs)) return undefined;
      return { since: timeOf(sinceMs), latest: timeOf(latestMs), inARow, isOver: spell.isOver(nowMs) };
    };

    const totals = tallyOf(this.counters);
    const currentFromMs = seconds.startOf(nowMs - CURRENT_MS);
    const countedSince = (atMs: number): Tally => between(seconds.from(atMs, 1, totals)[0] as Tally, totals);
    const current = countedSince(currentFromMs);
    const firstStepMs = steps.startOf(nowMs) - (STEPS - 1) * STEP_MS;
    const edges = steps.from(firstStepMs, STEPS + 1, totals);
    const series = (of: (tally: Tally) => number): number[] =>
      edges.slice(1).map((after, step) => of(after) - of(edges[step] as Tally));
    return {
      current,
      minute: countedSince(seconds.startOf(nowMs - MINUTE_MS)),
      whole: between(edges[0] as Tally, totals),
      rates: ratesOf(current, Math.round(nowMs - Math.max(currentFromMs, this.sinceMs))),
      timeline: {
        since: timeOf(this.sinceMs),
        start: timeOf(firstStepMs),
        end: timeOf(nowMs),
        stepMs: STEP_MS,
        answered: series(answeredIn),
        slow: series(({ slow }) => slow),
        failed: series(({ failures }) => failures),
        refused: series(({ refusals }) => refusals),
        cancelled: series(({ cancelled }) => cancelled),
      },
      failure: troubleOf(this.failures),
      refusal: troubleOf(this.refusals),
      lastCall: timeIfAny(this.lastCallMs),
      silentSince: timeIfAny(this.silentSinceMs),
    };
  }

  private sample(nowMs: number): void {
    if (nowMs < this.nextSampleMs) return;
    const totals = tallyOf(this.counters);
    this.seconds.offer(totals, nowMs);
    this.steps.offer(totals, nowMs);
    this.nextSampleMs = this.seconds.startOf(nowMs) + SECOND_MS;
    if (Number.isNaN(this.sinceMs)) this.sinceMs = nowMs;
  }
}

function ratesOf(tally: Tally, overMs: number): Rates {
  // A history that has only just begun would make a few calls look like a flood.
  const rate = (count: number): number => Number(((count * SECOND_MS) / Math.max(overMs, SECOND_MS)).toPrecision(3));
  return {
    overMs,
    calls: rate(tally.calls),
    failures: rate(tally.failures),
    refusals: rate(tally.refusals),
    rateLimited: rate(tally.rateLimited),
    bulkheadFull: rate(tally.bulkheadFull),
    wouldRefuse: rate(tally.wouldRefuse),
    fallbacks: rate(tally.fallbacks),
    retries: rate(tally.retries),
    retriesOverBudget: rate(tally.retriesOverBudget),
  };
}
