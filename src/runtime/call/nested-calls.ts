import type { Outcome, Verdict } from '../../core/verdict.ts';
import type { Judgement } from '../classify/classification.ts';
import type { Cancellable } from '../platform/signals.ts';

/**
 * The calls that one attempt's work makes to the same dependency. They share its permit and its slot, because they
 * would otherwise wait for what it holds. The breaker hears of them only through that attempt's outcome.
 */
export class NestedCalls {
  /** Whether any of them failed, even if its own fallback then answered. */
  failed = false;
  private readonly sharing = new Set<Cancellable>();
  /** Calls with another key. Each has its own permit and slot, and is judged by that key's breaker. */
  private readonly independent = new Set<Cancellable>();
  /** The worst outcome that reached the work. It is reset when the work starts over with a new call, as in a retry. */
  private unhandled: 'failure' | 'ignored' | undefined;
  /** How the call with that outcome was judged, if its work ended in time. */
  private judgement: Judgement | undefined;

  /** Calls that were made through the work's own context. No other caller can be waiting for one of these. */
  private readonly exclusive = new Set<Cancellable>();

  private anySucceeded = false;

  began(call: Cancellable, sharesPermit: boolean, exclusive: boolean): void {
    if (exclusive) this.exclusive.add(call);
    if (sharesPermit && this.sharing.size === 0) this.unhandled = undefined;
    (sharesPermit ? this.sharing : this.independent).add(call);
  }

  /** `own` is the outcome of the call's own work. `merged` also takes in the calls that were nested in it. */
  ended(
    call: Cancellable,
    own: Outcome,
    merged: Outcome,
    hasFallback: boolean,
    judgement: Judgement | undefined,
  ): void {
    this.exclusive.delete(call);
    if (this.independent.delete(call)) return;
    this.sharing.delete(call);
    this.anySucceeded ||= own === 'success';
    this.failed ||= merged === 'failure';
    if (own === 'failure' && !hasFallback) this.unhandled = 'failure';
    else if (this.unhandled === undefined && (own === 'ignored' || own === 'cancelled')) this.unhandled = 'ignored';
    else return;
    this.judgement = judgement;
  }

  /** Whether any of the calls is still going. */
  get running(): boolean {
    return this.sharing.size + this.independent.size > 0;
  }

  /**
   * Cancels the exclusive calls. Any other may have further callers waiting for it, as a shared token fetch does, so it
   * goes on under its own timeouts.
   */
  cancel(reason: unknown): void {
    for (const call of [...this.exclusive]) call.cancel(reason);
  }

  /**
   * The verdict that tells a cache or an outbox whether to trust the work's value. For example, if the only nested call
   * got a 403 and the work still returned a value, that value is not a success.
   */
  mergeValue(verdict: Verdict): Verdict {
    if (this.failed) return 'failure';
    return verdict === 'success' && this.unhandled === 'ignored' && !this.anySucceeded ? 'ignored' : verdict;
  }

  /** Adjusts the judgement of the work's result. An error that follows a nested 404, for example, is no failure. */
  merge(own: Judgement, ok: boolean): Judgement {
    const { unhandled, judgement } = this;
    if (unhandled === undefined || (unhandled === 'ignored' && ok)) return own;
    return { ...(own.verdict === unhandled && own), ...judgement, status: own.status, verdict: unhandled };
  }
}
