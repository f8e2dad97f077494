import { at } from './trace.ts';

/** The nearest-rank quantile of ascending values; `NaN` if there are none. */
export function quantile(sorted: ArrayLike<number>, share: number): number {
  if (sorted.length === 0) return Number.NaN;
  // The small subtraction keeps a product such as 0.07 × 100, which is a hair over 7, from taking the next rank.
  return at(sorted, Math.max(0, Math.ceil(share * sorted.length - 1e-9) - 1));
}

/**
 * The values of `column` at the indexes that `keep` accepts, ascending. With a `stride`, only every nth is considered.
 */
export function sortedWhere(column: Float64Array, keep: (index: number) => boolean, stride = 1): Float64Array {
  const kept = new Float64Array(Math.ceil(column.length / stride));
  let length = 0;
  for (let index = 0; index < column.length; index += stride) if (keep(index)) kept[length++] = at(column, index);
  return kept.subarray(0, length).sort();
}
