/** A fixed number of slots, with a bounded line of waiters served in order. */
export class Bulkhead<Waiter> {
  /** Slots in use. */
  active = 0;
  private readonly max: number;
  private readonly maxQueued: number;
  private readonly waiters = new Set<Waiter>();

  constructor(max: number, maxQueued: number) {
    this.max = max;
    this.maxQueued = maxQueued;
  }

  /** Waiters in line. */
  get queued(): number {
    return this.waiters.size;
  }

  /** Takes a slot, or a place in line, or neither. */
  enter(waiter: Waiter): 'run' | 'wait' | 'full' {
    if (this.active < this.max) {
      this.active++;
      return 'run';
    }
    if (this.waiters.size >= this.maxQueued) return 'full';
    this.waiters.add(waiter);
    return 'wait';
  }

  /** Takes a waiter out of line. */
  withdraw(waiter: Waiter): void {
    this.waiters.delete(waiter);
  }

  /** Gives up a slot. It passes straight to the first waiter, who is returned, so no newcomer can jump the line. */
  leave(): Waiter | undefined {
    if (this.waiters.size === 0) {
      this.active--;
      return undefined;
    }
    const first = this.waiters.values().next().value as Waiter;
    this.waiters.delete(first);
    return first;
  }
}
