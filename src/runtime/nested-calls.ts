import type { Outcome, Verdict } from '../core/verdict.ts';
import type { Cancellable } from './signals.ts';

/**
 * The calls that one call's work makes to the same dependency. They ride on its permit and its slot, since they would
 * otherwise wait for what it holds, and they count through its one outcome.
 */
export class NestedCalls {
  /** Whether one failed, even if its own fallback then answered. */
  failed = false;
  private readonly running = new Set<Cancellable>();
  /** The worst that reached the work itself. A call that starts after the others have ended supersedes them. */
  private unhandled: 'failure' | 'ignored' | undefined;

  began(call: Cancellable): void {
    if (this.running.size === 0) this.unhandled = undefined;
    this.running.add(call);
  }

  concluded(call: Cancellable, outcome: Outcome, hasFallback: boolean): void {
    this.running.delete(call);
    if (outcome === 'failure' && !hasFallback) this.unhandled = 'failure';
    else if (outcome === 'ignored' || outcome === 'cancelled') this.unhandled ??= 'ignored';
  }

  cancel(reason: unknown): void {
    for (const call of this.running) call.cancel(reason);
  }

  /** Corrects the verdict on the work's own result by what its calls heard. */
  amend(verdict: Verdict, ok: boolean): Verdict {
    if (this.unhandled === 'failure') return 'failure';
    return this.unhandled === 'ignored' && !ok ? 'ignored' : verdict;
  }
}
