/** A run has about this many calls at most, so a busy one is shorter. */
const MAX_CALLS = 50_000;

/** The longest that a run may last at a rate. */
export const longestRunMs = (rate) => (MAX_CALLS * 1000) / rate;

/** Draws `count` lengths from a range. */
export function drawLengthsMs(random, count, [fromMs, toMs]) {
  return Array.from({ length: count }, () => random.logUniform(fromMs, toMs));
}

/**
 * Lays out spells of trouble in a random order, with healthy time of about `gapMs` before, between and after them.
 * A run that would have too many calls drops its last spells, down to `atLeast`, and then shrinks as a whole.
 */
export function drawTimeline(random, { rate, lengthsMs, gapMs, atLeast = 3 }) {
  const kept = [...lengthsMs];
  const totalMs = () => kept.reduce((sum, lengthMs) => sum + lengthMs + gapMs, gapMs);
  while (kept.length > atLeast && totalMs() > longestRunMs(rate)) kept.pop();
  const scale = Math.min(1, longestRunMs(rate) / totalMs());
  const drawGapMs = () => gapMs * random.uniform(0.5, 1.5) * scale;

  let durationMs = drawGapMs();
  const spells = random.shuffled(kept).map((lengthMs) => {
    const spell = { startMs: durationMs, endMs: durationMs + lengthMs * scale };
    durationMs = spell.endMs + drawGapMs();
    return spell;
  });
  const seconds = (ms) => Number(((ms * scale) / 1000).toPrecision(2));
  return {
    spells,
    durationMs,
    spellAt: (atMs) => spells.find(({ startMs, endMs }) => startMs <= atMs && atMs < endMs),
    summary: `${kept.length}×${seconds(Math.min(...kept))}..${seconds(Math.max(...kept))}s/${seconds(totalMs())}s`,
  };
}
