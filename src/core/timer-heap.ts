/** An entry of a `TimerHeap`, which maintains these fields. Start `position` at `UNSCHEDULED`. */
export interface Scheduled {
  dueAtMs: number;
  position: number;
  sequence: number;
}

/** The `position` of an entry that is in no heap. */
export const UNSCHEDULED = -1;

/**
 * An indexed binary min-heap by due time, FIFO at equal times. Any entry can be moved or deleted in O(log n).
 * New entries wait unsorted at the end until `first` is read. Most calls end before that, and cost O(1).
 */
export class TimerHeap<Entry extends Scheduled> {
  private readonly heap: Entry[] = [];
  /** How many entries, from the start, are in heap order. */
  private sorted = 0;
  private sequence = 0;

  /** The entry that is due first. */
  get first(): Entry | undefined {
    while (this.sorted < this.heap.length) {
      const position = this.sorted++;
      this.place(this.heap[position] as Entry, position);
    }
    return this.heap[0];
  }

  /** Adds an entry, or moves it to a new time. */
  set(entry: Entry, dueAtMs: number): void {
    entry.dueAtMs = dueAtMs;
    entry.sequence = this.sequence++;
    if (entry.position === UNSCHEDULED) entry.position = this.heap.push(entry) - 1;
    else if (entry.position < this.sorted) this.place(entry, entry.position);
  }

  /** Drops an entry, if it is here. */
  delete(entry: Entry): void {
    let gap = entry.position;
    if (gap === UNSCHEDULED) return;
    entry.position = UNSCHEDULED;
    // A gap in the sorted part is filled by that part's last entry. Any other gap is filled by the very last one.
    if (gap < this.sorted) {
      const lastSorted = this.heap[--this.sorted] as Entry;
      if (lastSorted !== entry) this.place(lastSorted, gap);
      gap = this.sorted;
    }
    const last = this.heap.pop() as Entry;
    if (gap < this.heap.length) this.move(last, gap);
  }

  /** Drops and returns the first entry if it is due by `nowMs`. */
  takeDue(nowMs: number): Entry | undefined {
    const { first } = this;
    if (first === undefined || first.dueAtMs > nowMs) return undefined;
    this.delete(first);
    return first;
  }

  private place(entry: Entry, from: number): void {
    const { heap, sorted: size } = this;
    let at = from;
    while (at > 0) {
      const parent = heap[(at - 1) >> 1] as Entry;
      if (!precedes(entry, parent)) break;
      at = this.move(parent, at);
    }
    for (let left = at * 2 + 1; left < size; left = at * 2 + 1) {
      let child = heap[left] as Entry;
      if (left + 1 < size && precedes(heap[left + 1] as Entry, child)) child = heap[left + 1] as Entry;
      if (!precedes(child, entry)) break;
      at = this.move(child, at);
    }
    this.move(entry, at);
  }

  /** Puts an entry at a position, and returns its previous position. */
  private move(entry: Entry, to: number): number {
    const from = entry.position;
    entry.position = to;
    this.heap[to] = entry;
    return from;
  }
}

function precedes(a: Scheduled, b: Scheduled): boolean {
  return a.dueAtMs < b.dueAtMs || (a.dueAtMs === b.dueAtMs && a.sequence < b.sequence);
}
