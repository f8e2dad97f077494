// Faults that come and go whatever the load.
import { drawFailures, failingWhen } from '../upstreams/failures.mjs';
import { drawLengthsMs, drawTimeline } from './timeline.mjs';
import { drawCalls, drawTimeoutMs, drawTraffic, slowestMs } from './traffic.mjs';

const drawRareErrors = (random) => (random.chance(0.5) ? 0 : random.logUniform(0.001, 0.02));

/** An upstream that fails every call during a spell, and the share `background` of them at other times. */
function failingInSpells(random, { rates, background = drawRareErrors(random), ...spells }) {
  const traffic = drawTraffic(random, rates);
  const timeline = drawTimeline(random, { rate: traffic.rate, ...spells });
  const style = drawFailures(random);
  const timeoutMs = drawTimeoutMs(random, slowestMs(traffic));
  const calls = drawCalls(random, traffic, timeline.durationMs);
  const isUnlucky = (call) => call.luck < background;
  return {
    drawn: { ...traffic, ...style, background, spells: timeline.summary },
    timeline,
    timeoutMs,
    calls,
    unforeseeable: calls.filter((call) => isUnlucky(call) && !timeline.spellAt(call.atMs)).length,
    createUpstream: (clock) => failingWhen(clock, style, (call, nowMs) => isUnlucky(call) || timeline.spellAt(nowMs)),
  };
}

/** Lengths around one that is drawn from a range: from nearly equal to ninefold apart. */
function drawRelatedLengthsMs(random, count, range) {
  const usualMs = random.logUniform(...range);
  const factor = random.logUniform(1.1, 3);
  return drawLengthsMs(random, count, [usualMs / factor, usualMs * factor]);
}

/** Outages of which the longest lasts 10 to 60 times as long as the shortest. */
export function outages(random) {
  const shortestMs = random.logUniform(2000, 15_000);
  const range = [shortestMs, shortestMs * random.logUniform(10, 60)];
  const lengthsMs = [...range, ...drawLengthsMs(random, 6, range)];
  return failingInSpells(random, { rates: [1, 2000], lengthsMs, gapMs: random.logUniform(40_000, 300_000) });
}

/** Outages of two seconds at most. */
export function blips(random) {
  const lengthsMs = drawLengthsMs(random, 20, [200, 2000]);
  return failingInSpells(random, { rates: [5, 2000], lengthsMs, gapMs: random.logUniform(8000, 60_000) });
}

/** Outages at under one call a second. */
export function sparse(random) {
  const lengthsMs = drawRelatedLengthsMs(random, 8, [40_000, 900_000]);
  return failingInSpells(random, { rates: [0.1, 1], lengthsMs, gapMs: random.logUniform(300_000, 1_800_000) });
}

/** Outages of an upstream that fails 15% of its calls at the best of times. */
export function noisy(random) {
  const lengthsMs = drawRelatedLengthsMs(random, 6, [10_000, 120_000]);
  const gapMs = random.logUniform(60_000, 300_000);
  return failingInSpells(random, { rates: [1, 2000], background: 0.15, lengthsMs, gapMs });
}

/** An upstream that is down about as long as it is up, every few seconds. */
export function flapping(random) {
  const lengthsMs = drawRelatedLengthsMs(random, 25, [2000, 15_000]);
  const gapMs = lengthsMs[0] * random.logUniform(0.5, 2);
  return failingInSpells(random, { rates: [2, 2000], lengthsMs, gapMs, atLeast: 5 });
}

/** An upstream that takes calls and holds them, either until it recovers or for good. */
export function hangs(random) {
  const traffic = drawTraffic(random, [1, 2000]);
  const lengthsMs = drawRelatedLengthsMs(random, 6, [10_000, 120_000]);
  const gapMs = random.logUniform(40_000, 300_000);
  const timeline = drawTimeline(random, { rate: traffic.rate, lengthsMs, gapMs, atLeast: 2 });
  const held = random.pick(['answered', 'dropped']);
  // A hang that ends before any call has timed out is only a rise in latency.
  const longestMs = Math.max(...timeline.spells.map(({ startMs, endMs }) => endMs - startMs));
  return {
    drawn: { ...traffic, held, spells: timeline.summary },
    timeline,
    timeoutMs: drawTimeoutMs(random, slowestMs(traffic), Math.min(10_000, longestMs / 3)),
    calls: drawCalls(random, traffic, timeline.durationMs),
    createUpstream: (clock) => (call, answer) => {
      const spell = timeline.spellAt(clock.now());
      if (spell === undefined) clock.after(call.latencyMs, answer);
      else if (held === 'answered') clock.wakeAt(spell.endMs + call.latencyMs, answer);
    },
  };
}
