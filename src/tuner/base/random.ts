/**
 * A Park–Miller generator of numbers strictly between 0 and 1. It is seeded, so a log always gives the same settings.
 */
export function seededRandom(seed: number): () => number {
  let state = (seed * 1_103_515_245) % 2_147_483_647;
  return () => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
}

/** The time to the next arrival of a Poisson process: an exponentially distributed gap. */
export function randomGapMs(random: () => number, callsPerSecond: number): number {
  return (-Math.log(random()) * 1000) / callsPerSecond;
}

/** For a low-discrepancy sequence: `(n * GOLDEN_RATIO) % 1` covers 0 to 1 evenly, even for the first few `n`. */
export const GOLDEN_RATIO = 0.618033988749895;
