// Traffic that looks like trouble, and in which the right thing is to send every call.
import { drawFailures, failingWhen, healthy } from '../upstreams/failures.mjs';
import { fifo } from '../upstreams/workers.mjs';
import { drawLengthsMs, drawTimeline, longestRunMs } from './timeline.mjs';
import { drawCall, drawCalls, drawTimeoutMs, drawTraffic, slowestMs } from './traffic.mjs';

/** The ceiling of Switchgear's default bulkhead. */
const CEILING = 100;

function drawSpells(random, { rate }) {
  const lengthsMs = drawLengthsMs(random, 3, [30_000, 600_000]);
  return drawTimeline(random, { rate, lengthsMs, gapMs: random.logUniform(30_000, 200_000), atLeast: 1 });
}

/** Spells in which a third of the calls fail, whatever the load. */
export function brownout(random) {
  const traffic = drawTraffic(random, [0.5, 2000]);
  const timeline = drawSpells(random, traffic);
  const style = drawFailures(random, [500, 503]);
  return {
    drawn: { ...traffic, ...style, spells: timeline.summary },
    timeline,
    timeoutMs: drawTimeoutMs(random, slowestMs(traffic)),
    calls: drawCalls(random, traffic, timeline.durationMs),
    createUpstream: (clock) => failingWhen(clock, style, (call, nowMs) => call.luck < 1 / 3 && timeline.spellAt(nowMs)),
  };
}

/** Spells in which latency is ten times the usual, reached at once or over the first half of the spell. */
export function latencyRise(random) {
  const slowdown = 10;
  const traffic = drawTraffic(random, [0.5, 2000], slowdown);
  const timeline = drawSpells(random, traffic);
  const onset = random.pick(['step', 'ramp']);
  function slowdownAt(nowMs) {
    const spell = timeline.spellAt(nowMs);
    if (spell === undefined) return 1;
    const progress = onset === 'step' ? 1 : (2 * (nowMs - spell.startMs)) / (spell.endMs - spell.startMs);
    return 1 + (slowdown - 1) * Math.min(1, progress);
  }
  const slowestCallMs = slowdown * slowestMs(traffic);
  return {
    drawn: { ...traffic, onset, spells: timeline.summary },
    timeline,
    timeoutMs: Math.ceil(slowestCallMs * random.logUniform(1.1, 4)),
    calls: drawCalls(random, traffic, timeline.durationMs),
    createUpstream: (clock) => (call, answer) => clock.after(call.latencyMs * slowdownAt(clock.now()), answer),
  };
}

/** Fast calls, mixed with a share of calls that take 20 to 200 times as long. */
export function mixedLatency(random) {
  const slowShare = random.logUniform(0.02, 0.5);
  const slowdown = random.logUniform(20, 200);
  const overall = drawTraffic(random, [0.5, 2000]);
  const traffic = { ...overall, latencyMs: overall.latencyMs / (1 - slowShare + slowShare * slowdown) };
  const calls = drawCalls(random, traffic, Math.min(1_800_000, longestRunMs(traffic.rate)));
  for (const call of calls) if (call.luck < slowShare) call.latencyMs *= slowdown;
  return {
    drawn: { ...traffic, slowShare, slowdown },
    timeoutMs: Math.ceil(slowdown * slowestMs(traffic) * random.logUniform(1.1, 4)),
    calls,
    createUpstream: healthy,
  };
}

/** Hundreds of calls in one tick, on top of a trickle. In half the runs a burst is the first that the guard sees. */
export function bursts(random) {
  const traffic = drawTraffic(random, [0.1, 10]);
  const size = Math.round(random.logUniform(200, 900));
  const workers = random.chance(0.5) ? Number.POSITIVE_INFINITY : Math.round(random.logUniform(16, 100));
  // The timeout leaves time for a whole burst to pass through the workers, or through the ceiling if that is narrower.
  const drainMs = (size * traffic.latencyMs) / Math.min(workers, CEILING) + slowestMs(traffic);
  const timeoutMs = Math.ceil(drainMs * random.logUniform(1.5, 6));
  const gapMs = Math.max(2 * drainMs, random.logUniform(5000, 60_000));
  const firstMs = random.pick([0, gapMs]);
  const count = 8;
  const calls = drawCalls(random, traffic, firstMs + count * gapMs);
  for (let burst = 0; burst < count; burst++) {
    for (let index = 0; index < size; index++) calls.push(drawCall(random, traffic, firstMs + burst * gapMs));
  }
  return {
    drawn: { ...traffic, size, workers, firstMs, gapMs },
    timeoutMs,
    calls: calls.sort((a, b) => a.atMs - b.atMs),
    createUpstream: (clock) => fifo(clock, () => ({ workers, speed: 1 })),
  };
}
