/** Seeded numbers strictly between 0 and 1, by the Park–Miller generator: the same input must give the same settings. */
export function seededRandom(seed: number): () => number {
  let state = (seed * 1_103_515_245) % 2_147_483_647;
  return () => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
}

/** The time to the next of some arrivals that come at random. */
export function randomGapMs(random: () => number, callsPerSecond: number): number {
  return (-Math.log(random()) * 1000) / callsPerSecond;
}

/** Its multiples, less their whole part, spread evenly from 0 to 1 however few there are. */
export const GOLDEN_RATIO = 0.618033988749895;
