/** The slots and the places in line that one key's calls hold. */
export interface Share {
  active: number;
  queued: number;
}

/** A call as the bulkhead knows it. */
export interface Occupant {
  /** Set for a call with a key. */
  readonly circuit?: Share | undefined;
}

/** A number of slots, with a bounded line of waiters served in order. No key may hold more than its share of either. */
export class Bulkhead<Call extends Occupant> {
  /** Slots in use. */
  active = 0;
  private max = 0;
  private maxQueued = 0;
  private maxPerKey = 0;
  private maxQueuedPerKey = 0;
  /** Made with the first waiter, as most bulkheads never have one. */
  private waiters: Set<Call> | undefined;

  constructor(max: number, maxQueued: number, keyShare = 1) {
    this.resize(max, maxQueued, keyShare);
  }

  /** Waiters in line. */
  get queued(): number {
    return this.waiters?.size ?? 0;
  }

  /** Changes the limits. Calls keep what they hold; where there is more room now, `promote` until nobody comes. */
  resize(max: number, maxQueued: number, keyShare: number): void {
    this.max = max;
    this.maxQueued = maxQueued;
    this.maxPerKey = partOf(max, keyShare);
    this.maxQueuedPerKey = partOf(maxQueued, keyShare);
  }

  /** Takes a slot, or a place in line, or neither. */
  enter(call: Call): 'run' | 'wait' | 'full' {
    const { circuit } = call;
    if (this.active < this.max && this.keyHasRoom(call)) {
      this.seat(call);
      return 'run';
    }
    if (this.queued >= this.maxQueued) return 'full';
    if (circuit !== undefined) {
      if (circuit.queued >= this.maxQueuedPerKey) return 'full';
      circuit.queued++;
    }
    this.waiters ??= new Set();
    this.waiters.add(call);
    return 'wait';
  }

  /** Takes a waiter out of line. */
  withdraw(call: Call): void {
    if (this.waiters?.delete(call) && call.circuit !== undefined) call.circuit.queued--;
  }

  /** Gives up a slot. It passes straight to a waiter, who is returned, so no newcomer can jump the line. */
  leave({ circuit }: Call): Call | undefined {
    this.active--;
    if (circuit !== undefined) circuit.active--;
    return this.queued === 0 ? undefined : this.promote();
  }

  /** Gives a free slot to the first waiter who may have it. */
  promote(): Call | undefined {
    if (this.active >= this.max) return undefined;
    for (const waiter of this.waiters ?? []) {
      if (!this.keyHasRoom(waiter)) continue;
      this.withdraw(waiter);
      this.seat(waiter);
      return waiter;
    }
    return undefined;
  }

  private keyHasRoom({ circuit }: Call): boolean {
    return circuit === undefined || circuit.active < this.maxPerKey;
  }

  private seat({ circuit }: Call): void {
    this.active++;
    if (circuit !== undefined) circuit.active++;
  }
}

/** Rounded down, but at least one. In floating point, 0.29 of 100 is a little under 29. */
function partOf(whole: number, share: number): number {
  return Math.max(1, Math.floor(whole * share + 1e-9));
}
