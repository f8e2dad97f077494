// Faults in which demand is 1.3 to 5 times the capacity for a while.
import { drawFailures, failsAfterMs, failure } from '../upstreams/failures.mjs';
import { concurrencyCap, fixedWindow, randomShedding, tokenBucket } from '../upstreams/limiters.mjs';
import { answerable, DISCIPLINES } from '../upstreams/workers.mjs';
import { drawLengthsMs, drawTimeline, longestRunMs } from './timeline.mjs';
import { drawCalls, drawShape, drawTimeoutMs, MAX_CONCURRENCY, slowestMs } from './traffic.mjs';

/** Draws the figures that hold during the shortage: `rate`, `demand` against `capacity`, `workers` and `latencyMs`. */
function drawShortage(random, minWorkers) {
  const rate = random.logUniform(20, 2000);
  const demand = random.logUniform(1.3, 5);
  const capacity = rate / demand;
  const maxWorkers = Math.max(minWorkers, Math.min(MAX_CONCURRENCY / demand, capacity / 2));
  const workers = Math.floor(random.logUniform(minWorkers, maxWorkers));
  return { rate, demand, capacity, workers, latencyMs: (workers * 1000) / capacity, ...drawShape(random) };
}

/**
 * Spells of shortage, each caused by more load or by less capacity. Between them, 20 to 60% of the capacity is in use.
 * `spareAt(nowMs)` is the capacity as a multiple of what it is during a spell.
 */
function drawSpells(random, shortage, cause) {
  const { rate, demand } = shortage;
  const relief = demand / random.uniform(0.2, 0.6);
  const lengthsMs = drawLengthsMs(random, 3, [30_000, 240_000]);
  const timeline = drawTimeline(random, { rate, lengthsMs, gapMs: random.logUniform(30_000, 120_000), atLeast: 1 });
  const reliefAt = (nowMs) => (timeline.spellAt(nowMs) ? 1 : relief);
  const rateAt = (nowMs) => (cause === 'more-load' ? rate / reliefAt(nowMs) : rate);
  return {
    drawn: { ...shortage, cause, relief, spells: timeline.summary },
    timeline,
    // A queue that takes most of the spell to reach the timeout does little harm.
    timeoutMs: drawTimeoutMs(random, slowestMs(shortage), Math.min(10_000, timeline.durationMs / 20)),
    calls: drawCalls(random, shortage, timeline.durationMs, rateAt),
    spareAt: (nowMs) => (cause === 'more-load' ? 1 : reliefAt(nowMs)),
  };
}

/** Completes a scenario with an upstream that queues what it can't yet work on. */
function queueing(random, scenario, poolAt) {
  const { drawn, calls, timeoutMs } = scenario;
  const discipline = random.pick(Object.keys(DISCIPLINES));
  return {
    ...scenario,
    drawn: { ...drawn, discipline },
    possible: answerable(calls, poolAt, timeoutMs, drawn.latencyMs),
    createUpstream: (clock) => DISCIPLINES[discipline](clock, poolAt),
  };
}

/** An upstream that queues, and goes on working for callers who have left. */
export function overload(random) {
  const shortage = drawShortage(random, 2);
  const cause = random.pick(['more-load', 'more-load', 'fewer-workers', 'slower-workers']);
  const { spareAt, ...scenario } = drawSpells(random, shortage, cause);
  const { workers } = shortage;
  return queueing(random, scenario, (nowMs) =>
    cause === 'slower-workers'
      ? { workers, speed: spareAt(nowMs) }
      : { workers: Math.ceil(workers * spareAt(nowMs)), speed: 1 },
  );
}

/** An upstream that is too slow for its load from the first call on, and speeds up as it warms. */
export function coldStart(random) {
  const shortage = drawShortage(random, 2);
  const { rate, demand, workers } = shortage;
  const relief = demand / random.uniform(0.4, 0.8);
  const warmMs = Math.min(random.logUniform(20_000, 120_000), longestRunMs(rate) / 2);
  const scenario = {
    drawn: { ...shortage, relief, warmMs },
    timeoutMs: drawTimeoutMs(random, slowestMs(shortage), warmMs / 20),
    calls: drawCalls(random, shortage, 2 * warmMs),
  };
  // Most of the speed comes late, as it does when a cache fills.
  return queueing(random, scenario, (nowMs) => ({ workers, speed: relief ** (Math.min(1, nowMs / warmMs) ** 3) }));
}

/** An upstream that answers `status` to the calls that one of the named limiters turns away. */
function limited(random, status, limiters, retryAfterShare) {
  // With fewer workers, chance alone would often fill a concurrency cap between spells.
  const shortage = drawShortage(random, 8);
  const { spareAt, ...scenario } = drawSpells(random, shortage, random.pick(['more-load', 'less-capacity']));
  const limiter = random.pick(limiters);
  const burstSeconds = limiter === 'bucket' ? random.logUniform(0.2, 2) : undefined;
  // No limiter here stays shut for over a second, which is the least that the header can ask for.
  const retryAfter = random.chance(retryAfterShare) ? 1 : undefined;
  const style = drawFailures(random, [status]);
  const capacityAt = (nowMs) => shortage.capacity * spareAt(nowMs);
  const createLimiter = {
    bucket: () => tokenBucket(capacityAt, burstSeconds),
    window: () => fixedWindow(capacityAt),
    concurrency: () => concurrencyCap((nowMs) => shortage.workers * spareAt(nowMs)),
    random: () => randomShedding(capacityAt),
  }[limiter];
  return {
    ...scenario,
    drawn: { ...scenario.drawn, ...style, limiter, burstSeconds, retryAfter },
    createUpstream(clock) {
      const accepts = createLimiter();
      return (call, answer) => {
        if (accepts(call, clock.now())) clock.after(call.latencyMs, answer);
        else clock.after(failsAfterMs(call, style), () => answer(failure(status, retryAfter)));
      };
    },
  };
}

/** A quota that is enforced with 429. */
export const rateLimit = (random) => limited(random, 429, ['bucket', 'window'], 0.5);

/** An upstream that protects itself with 503. */
export const shedding = (random) => limited(random, 503, ['concurrency', 'bucket', 'random'], 0);
