/**
 * The indexes of `values` in ascending order of value, ties in their own order. A log is written as its calls end, so
 * their starts are nearly in order. This merge sort touches only the overlap of two runs, which makes that case linear.
 */
export function ascendingOrder(values: Float64Array): Uint32Array {
  const { length } = values;
  const order = new Uint32Array(length);
  for (let index = 0; index < length; index++) order[index] = index;
  const spare = new Uint32Array(length);
  for (let width = 1; width < length; width *= 2) {
    for (let middle = width; middle < length; middle += 2 * width) {
      merge(values, order, spare, middle - width, middle, Math.min(middle + width, length));
    }
  }
  return order;
}

/** Merges the two ascending runs of `order` that meet at `middle`, in place. */
function merge(
  values: Float64Array,
  order: Uint32Array,
  spare: Uint32Array,
  from: number,
  middle: number,
  to: number,
): void {
  const lowestOnRight = values[order[middle] as number] as number;
  let next = middle;
  while (next > from && (values[order[next - 1] as number] as number) > lowestOnRight) next--;
  const overlap = middle - next;
  for (let index = 0; index < overlap; index++) spare[index] = order[next + index] as number;
  for (let left = 0, right = middle; left < overlap; next++) {
    const rightFirst =
      right < to && (values[order[right] as number] as number) < (values[spare[left] as number] as number);
    order[next] = (rightFirst ? order[right++] : spare[left++]) as number;
  }
}
