import { at } from '../base/trace.ts';

/** The values of `column` at the indexes that `keep` accepts, in their order. */
export function valuesWhere(column: Float64Array, keep: (index: number) => boolean): Float64Array {
  const kept = new Float64Array(column.length);
  let length = 0;
  for (let index = 0; index < column.length; index++) if (keep(index)) kept[length++] = at(column, index);
  return kept.subarray(0, length);
}

/**
 * The nearest-rank quantile of values in any order; `NaN` if there are none. It reorders them by Hoare's quickselect,
 * which takes linear time, where a sort would be a large part of profiling a long log.
 */
export function select(values: Float64Array, share: number): number {
  if (values.length === 0) return Number.NaN;
  const rank = Math.max(0, Math.ceil(share * values.length - 1e-9) - 1);
  for (let low = 0, high = values.length - 1; low < high; ) {
    const [left, right] = partition(values, low, high);
    if (rank <= right) high = right;
    else if (rank >= left) low = left;
    else break;
  }
  return at(values, rank);
}

/** Moves values below the middle one to `right` or before, and those above it to `left` or after. */
function partition(values: Float64Array, low: number, high: number): [left: number, right: number] {
  const pivot = at(values, (low + high) >>> 1);
  let [left, right] = [low, high];
  while (left <= right) {
    while (at(values, left) < pivot) left++;
    while (at(values, right) > pivot) right--;
    if (left > right) break;
    const moved = at(values, left);
    values[left++] = at(values, right);
    values[right--] = moved;
  }
  return [left, right];
}
