/** The slots and the places in line that one key's calls hold. */
export interface KeyUsage {
  active: number;
  queued: number;
}

/** A call as the bulkhead knows it. */
export interface Occupant {
  /** Set for a call with a key. */
  readonly keyed?: KeyUsage | undefined;
}

/** A number of slots, with a bounded line of waiters served in order. No key may hold more than its share of either. */
export class Bulkhead<Call extends Occupant> {
  /** Slots in use. */
  active = 0;
  /** The calls that may run at once. Whatever needs the limit reads it here, and not from the settings. */
  limit = 0;
  /** The calls under way that shadow mode let past with no slot. */
  shadowOverflow = 0;
  private max = 0;
  private maxQueued = 0;
  private maxPerKey = 0;
  private maxQueuedPerKey = 0;
  /** Made with the first waiter, as most bulkheads never have one. */
  private waiters: Set<Call> | undefined;

  constructor(limit: number, maxQueued: number, keyShare = 1, shadow = false) {
    this.resize(limit, maxQueued, keyShare, shadow);
  }

  /** Waiters in line. */
  get queued(): number {
    return this.waiters?.size ?? 0;
  }

  /** Changes the limits. Calls keep what they hold; where there is more room now, `promote` until nobody comes. */
  resize(limit: number, maxQueued: number, keyShare: number, shadow = false): void {
    this.limit = limit;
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

  /** Takes a slot, or a place in line, or neither. */
  enter(call: Call): 'run' | 'wait' | 'full' {
    const { keyed } = call;
    if (this.active < this.max && this.keyHasRoom(call)) {
      this.seat(call);
      return 'run';
    }
    if (this.queued >= this.maxQueued) return 'full';
    if (keyed !== undefined) {
      if (keyed.queued >= this.maxQueuedPerKey) return 'full';
      keyed.queued++;
    }
    this.waiters ??= new Set();
    this.waiters.add(call);
    return 'wait';
  }

  /** Takes a waiter out of line. */
  withdraw(call: Call): void {
    if (this.waiters?.delete(call) && call.keyed !== undefined) call.keyed.queued--;
  }

  /** Gives up a slot. It passes straight to a waiter, who is returned, so no newcomer can jump the line. */
  leave({ keyed }: Call): Call | undefined {
    this.active--;
    if (keyed !== undefined) keyed.active--;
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

  private keyHasRoom({ keyed }: Call): boolean {
    return keyed === undefined || keyed.active < this.maxPerKey;
  }

  private seat({ keyed }: Call): void {
    this.active++;
    if (keyed !== undefined) keyed.active++;
  }
}

/** Rounded down, but at least one. In floating point, 0.29 of 100 is a little under 29. */
function partOf(whole: number, share: number): number {
  return Math.max(1, Math.floor(whole * share + 1e-9));
}
