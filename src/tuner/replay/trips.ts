import { WIDENS_WITHIN_MS } from '../../core/operations.ts';
import type { Transition } from '../../core/transition.ts';

/** Tells which of one gate's transitions are trips, as the library's `stats()` counts them. */
export class Trips {
  private readonly isFixed: boolean;
  /** When each operation's breaker opened, if it has not closed since. */
  private readonly openedAtMs = new Map<string, number>();

  constructor(isFixed: boolean) {
    this.isFixed = isFixed;
  }

  isTrip({ from, to, key }: Transition, operation: string | undefined, nowMs: number): boolean {
    if (operation !== undefined && to === 'closed') this.openedAtMs.delete(operation);
    if (to !== 'open' || this.isFixed) return to === 'open';
    if (from !== 'closed') return false;
    if (operation !== undefined) this.openedAtMs.set(operation, nowMs);
    if (operation !== undefined || key !== undefined) return true;
    // An operation that opened just before its dependency was the start of the same incident.
    return ![...this.openedAtMs.values()].some((atMs) => nowMs - atMs < WIDENS_WITHIN_MS);
  }
}
