/** How many slots and places in the queue one key's calls hold. */
export interface KeyUsage {
  active: number;
  queued: number;
}

/** What the bulkhead needs to know about a call. */
export interface Occupant {
  /** Set for a call with a key. */
  readonly keyed?: KeyUsage | undefined;
  /** A waiter is passed over while its breaker may be about to close: it can't be sent now, and may be in a moment. */
  readonly breaker?: { readonly holdsWaiters: boolean } | undefined;
}

/** A semaphore with a bounded FIFO queue. One key may hold only its share of the slots and of the queue. */
export class Bulkhead<Call extends Occupant> {
  /** Slots in use. */
  active = 0;
  /** The calls that may run at once. Whatever needs the limit reads it here, and not from the settings. */
  limit = 0;
  /** The calls in flight that have no slot, because shadow mode sent them in place of refusing them. */
  shadowOverflow = 0;
  private max = 0;
  private maxQueued = 0;
  private keyShare = 1;
  private maxPerKey = 0;
  private maxQueuedPerKey = 0;
  /** Made with the first waiter, as most bulkheads never have one. */
  private waiters: Set<Call> | undefined;

  constructor(limit: number, maxQueued: number, keyShare = 1, shadow = false) {
    this.resize(limit, maxQueued, keyShare, shadow);
  }

  /** The number of calls in the queue. */
  get queued(): number {
    return this.waiters?.size ?? 0;
  }

  /**
   * Changes the limits. Calls keep their slots and places. After raising a limit, call `promote` until it returns
   * undefined.
   */
  resize(limit: number, maxQueued: number, keyShare: number, shadow = false): void {
    this.limit = limit;
    this.keyShare = keyShare;
    // In shadow mode nobody waits, so the places in the queue count as slots.
    this.max = shadow ? limit + maxQueued : limit;
    this.maxQueued = shadow ? 0 : maxQueued;
    this.maxPerKey = partOf(this.max, keyShare);
    this.maxQueuedPerKey = partOf(this.maxQueued, keyShare);
  }

  /** Counts a call that runs with no slot, because shadow mode refuses nothing. */
  enterInShadow(): void {
    this.shadowOverflow++;
  }

  leaveInShadow(): void {
    this.shadowOverflow--;
  }

  /** Gives the call a slot if one is free, or else a place in the queue if one is free. */
  enter(call: Call): 'run' | 'wait' | 'full' {
    if (this.active >= this.max || !this.keyHasRoom(call)) return this.enqueue(call);
    this.takeSlot(call);
    return 'run';
  }

  /** Gives the call a slot even above the limit, if its key and all calls together are within this higher one. */
  enterUnder(call: Call, higherLimit: number): boolean {
    if (this.active >= higherLimit || (call.keyed?.active ?? 0) >= partOf(higherLimit, this.keyShare)) return false;
    this.takeSlot(call);
    return true;
  }

  /** Gives the call a place in the queue, if one is free. */
  enqueue(call: Call): 'wait' | 'full' {
    const { keyed } = call;
    if (this.queued >= this.maxQueued || !this.keyMayQueue(call)) return 'full';
    if (keyed !== undefined) keyed.queued++;
    this.waiters ??= new Set();
    this.waiters.add(call);
    return 'wait';
  }

  /** Removes a call from the queue. */
  withdraw(call: Call): void {
    if (this.waiters?.delete(call) && call.keyed !== undefined) call.keyed.queued--;
  }

  /**
   * Frees a call's slot. If a waiter can use the slot, it gets it at once and is returned, so no new call overtakes it.
   */
  leave({ keyed }: Call): Call | undefined {
    this.active--;
    if (keyed !== undefined) keyed.active--;
    return this.queued === 0 ? undefined : this.promote();
  }

  /** Gives a free slot to the first waiter whose key is under its share, and returns that waiter. */
  promote(): Call | undefined {
    if (this.active >= this.max) return undefined;
    for (const waiter of this.waiters ?? []) {
      if (!this.keyHasRoom(waiter) || waiter.breaker?.holdsWaiters) continue;
      this.withdraw(waiter);
      this.takeSlot(waiter);
      return waiter;
    }
    return undefined;
  }

  /** Whether the call's key is under its share of the slots. */
  keyHasRoom({ keyed }: Occupant): boolean {
    return keyed === undefined || keyed.active < this.maxPerKey;
  }

  /** Whether the call's key is under its share of the queue. */
  keyMayQueue({ keyed }: Occupant): boolean {
    return keyed === undefined || keyed.queued < this.maxQueuedPerKey;
  }

  private takeSlot({ keyed }: Call): void {
    this.active++;
    if (keyed !== undefined) keyed.active++;
  }
}

/** `share` of `whole`, rounded down but at least 1. The epsilon is there because 0.29 * 100 is a little under 29. */
function partOf(whole: number, share: number): number {
  return Math.max(1, Math.floor(whole * share + 1e-9));
}
