const isBefore = (a, b) => a.key < b.key || (a.key === b.key && a.order < b.order);

/** A binary heap that gives the value with the least key first, and equal keys in the order they were added. */
export class Heap {
  #entries = [];
  #added = 0;

  get size() {
    return this.#entries.length;
  }

  get leastKey() {
    return this.#entries[0]?.key ?? Number.POSITIVE_INFINITY;
  }

  push(key, value) {
    const entries = this.#entries;
    const entry = { key, order: this.#added++, value };
    let index = entries.length;
    while (index > 0 && isBefore(entry, entries[(index - 1) >> 1])) {
      entries[index] = entries[(index - 1) >> 1];
      index = (index - 1) >> 1;
    }
    entries[index] = entry;
  }

  pop() {
    const entries = this.#entries;
    const { value } = entries[0];
    const last = entries.pop();
    if (entries.length === 0) return value;
    let index = 0;
    for (let child = 1; child < entries.length; child = 2 * index + 1) {
      if (child + 1 < entries.length && isBefore(entries[child + 1], entries[child])) child++;
      if (!isBefore(entries[child], last)) break;
      entries[index] = entries[child];
      index = child;
    }
    entries[index] = last;
    return value;
  }
}
