/** Seeded chance (SplitMix32). The same label always gives the same draws. */
export function seeded(label) {
  // FNV-1a, so that neighbouring labels start far apart.
  let state = 0x811c9dc5;
  for (const letter of label) state = Math.imul(state ^ letter.codePointAt(0), 0x01000193);

  /** A number strictly between 0 and 1. */
  function next() {
    state = (state + 0x9e3779b9) | 0;
    let mixed = Math.imul(state ^ (state >>> 16), 0x21f0aaad);
    mixed = Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97);
    return (((mixed ^ (mixed >>> 15)) >>> 0) + 0.5) / 2 ** 32;
  }

  return {
    next,
    chance: (share) => next() < share,
    pick: (choices) => choices[Math.floor(next() * choices.length)],
    uniform: (from, to) => from + (to - from) * next(),
    logUniform: (from, to) => from * (to / from) ** next(),
    normal: () => Math.sqrt(-2 * Math.log(next())) * Math.cos(2 * Math.PI * next()),
    shuffled: (items) =>
      items
        .map((item) => ({ item, place: next() }))
        .sort((a, b) => a.place - b.place)
        .map(({ item }) => item),
  };
}
