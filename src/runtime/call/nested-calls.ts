import type { Outcome, Verdict } from '../../core/verdict.ts';
import type { Cancellable } from '../platform/signals.ts';

/**
 * The calls that one call's work makes to the same dependency. They ride on its permit and its slot, since they would
 * otherwise wait for what it holds, and they count through its one outcome.
 */
export class NestedCalls {
  /** Whether one failed, even if its own fallback then answered. */
  failed = false;
  private readonly running = new Set<Cancellable>();
  /** Those with another key. That key's breaker judges them, and they have their own slot, but they end with the call. */
  private readonly apart = new Set<Cancellable>();
  /** The worst that reached the work itself. A call that starts after the others have ended supersedes them. */
  private unhandled: 'failure' | 'ignored' | undefined;

  began(call: Cancellable, rides: boolean): void {
    if (rides && this.running.size === 0) this.unhandled = undefined;
    (rides ? this.running : this.apart).add(call);
  }

  /** `outcome` is of its own work, and `counted` takes in the calls nested in it in turn. */
  concluded(call: Cancellable, outcome: Outcome, counted: Outcome, hasFallback: boolean): void {
    if (this.apart.delete(call)) return;
    this.running.delete(call);
    this.failed ||= counted === 'failure';
    if (outcome === 'failure' && !hasFallback) this.unhandled = 'failure';
    else if (outcome === 'ignored' || outcome === 'cancelled') this.unhandled ??= 'ignored';
  }

  cancel(reason: unknown): void {
    for (const call of [...this.running, ...this.apart]) call.cancel(reason);
  }

  /** Corrects the verdict on the work's own result by what its calls heard. */
  amend(verdict: Verdict, ok: boolean): Verdict {
    if (this.unhandled === 'failure') return 'failure';
    return this.unhandled === 'ignored' && !ok ? 'ignored' : verdict;
  }
}
