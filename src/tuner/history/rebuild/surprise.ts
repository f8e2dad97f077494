import { at } from '../../base/trace.ts';

/** The lowest background share. Below it, a single failure would be a surprise. */
const MIN_BACKGROUND = 0.001;
const MIN_BAD_CALLS = 3;
/** A block that is this surprising is left out of the background. */
const NOT_BACKGROUND = 5;

/**
 * How unlikely so many bad calls are at the background share, as minus the logarithm of the Chernoff bound. It is 0 if
 * they are no more than usual.
 */
export function surprise(bad: number, all: number, background: number): number {
  const share = bad / all;
  if (bad < MIN_BAD_CALLS || !(share > background)) return 0;
  const ofGood = share >= 1 ? 0 : (all - bad) * Math.log((1 - share) / (1 - background));
  return bad * Math.log(share / background) + ofGood;
}

/** The share of bad calls in ordinary blocks of time. The surprising ones are left out until it settles. */
export function backgroundShare(bad: ArrayLike<number>, all: ArrayLike<number>): number {
  let background = 1;
  for (let round = 0; round < 5; round++) {
    let [ofBad, ofAll] = [0, 0];
    for (let index = 0; index < all.length; index++) {
      if (surprise(at(bad, index), at(all, index), background) > NOT_BACKGROUND) continue;
      ofBad += at(bad, index);
      ofAll += at(all, index);
    }
    background = Math.min(0.9, Math.max(MIN_BACKGROUND, ofBad / Math.max(1, ofAll)));
  }
  return background;
}
