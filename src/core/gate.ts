import { Breaker, type BreakerHost, type Permit, REFUSED } from './breaker.ts';
import { Bulkhead } from './bulkhead.ts';
import { BreakerRegistry, DEFAULT_KEYS, type KeyedBreaker } from './keys.ts';
import type { Forced, Settings } from './settings.ts';
import { INITIAL } from './snapshot.ts';
import type { Verdict } from './verdict.ts';

/** What the gate keeps on a call. The caller sets `key`, and the gate fills in the rest. */
export interface Ticket {
  readonly key: string | undefined;
  keyed: KeyedBreaker | undefined;
  /** The breaker that was asked for its permit. */
  breaker: Breaker | undefined;
  permit: Permit;
}

/** The gate's answer to a new call: run it, let it wait, or refuse it because the breaker is open or the bulkhead full. */
export type Admission = 'run' | 'wait' | 'open' | 'full';

/** The breaker, then the bulkhead: every decision on whether a call is sent, live or replayed. */
export class Gate<Call extends Ticket> {
  /** The dependency's own breaker, which judges the calls that have no key. */
  readonly breaker: Breaker;
  readonly bulkhead: Bulkhead<Call>;
  /** Made with the first key. */
  keys: BreakerRegistry | undefined;
  private settings: Settings;
  private readonly host: BreakerHost;

  constructor(settings: Settings, host: BreakerHost) {
    this.settings = settings;
    this.host = host;
    this.breaker = new Breaker(settings.breaker, host);
    this.bulkhead = new Bulkhead(...limitsOf(settings));
  }

  /** Decides on a new call. A refused call holds neither a permit nor a slot. */
  enter(call: Call, nowMs: number): Admission {
    call.keyed = call.key === undefined ? undefined : this.keyedBreaker(call.key, nowMs);
    if (!this.acquirePermit(call, nowMs)) return 'open';
    const admission = this.bulkhead.enter(call);
    if (admission === 'full') this.releasePermit(call);
    return admission;
  }

  /** Whether a refused call is sent anyway: true in shadow mode, unless its breaker is forced open. */
  bypassInShadow(call: Call): boolean {
    return this.settings.shadow === true && call.breaker?.forced !== 'open';
  }

  /** Removes a waiting call from the queue, and releases its permit. */
  withdraw(call: Call): void {
    this.bulkhead.withdraw(call);
    this.releasePermit(call);
  }

  /** Tells the breaker how a call that ran ended. Its slot stays taken until `leave`. */
  record(call: Call, verdict: Verdict, durationMs: number, nowMs: number): void {
    call.breaker?.record(call.permit, verdict, durationMs, nowMs);
  }

  /**
   * Frees a call's slot, and returns the waiter that got it, if any. The caller must `readmit` that waiter and run it,
   * or else call `leave` for it too.
   */
  leave(call: Call): Call | undefined {
    return this.bulkhead.leave(call);
  }

  /** Whether a waiter may still run: the breaker may have opened while the call was queued. */
  readmit(call: Call, nowMs: number): boolean {
    const breaker = this.breakerOf(call.keyed);
    if (breaker === call.breaker && breaker.isCurrent(call.permit)) return true;
    this.releasePermit(call);
    return this.acquirePermit(call, nowMs);
  }

  /** A key's breaker, which is made if need be. */
  keyedBreaker(key: string, nowMs: number): KeyedBreaker {
    const { breaker, keys = DEFAULT_KEYS } = this.settings;
    this.keys ??= new BreakerRegistry(breaker, keys.max, this.host);
    return this.keys.use(key, nowMs);
  }

  /** The breaker that decides for a call: its key's, unless the dependency is forced and the key is not. */
  breakerOf(keyed: KeyedBreaker | undefined): Breaker {
    if (keyed === undefined) return this.breaker;
    return this.breaker.forced === undefined || keyed.breaker.forced !== undefined ? keyed.breaker : this.breaker;
  }

  /**
   * Forces or releases the dependency. Forcing also resets the keys' breakers, which see no calls until the release.
   */
  force(forced: Forced | undefined, nowMs: number): void {
    if (forced === this.breaker.forced) return;
    this.breaker.force(forced, nowMs);
    if (forced !== undefined)
      for (const { breaker } of this.keys?.all() ?? []) breaker.restore(INITIAL, 0, 'forced', nowMs);
  }

  /** Applies new settings. A larger bulkhead may have slots for waiters: see `Bulkhead.promote`. */
  configure(settings: Settings, nowMs: number): void {
    const { breaker, keys = DEFAULT_KEYS } = settings;
    this.settings = settings;
    this.breaker.configure(breaker, nowMs);
    this.keys?.configure(breaker, keys.max, nowMs);
    this.bulkhead.resize(...limitsOf(settings));
  }

  private acquirePermit(call: Call, nowMs: number): boolean {
    const { breaker: own } = this;
    const breaker = this.breakerOf(call.keyed);
    // Forcing the dependency open stopped every key's calls, so after the release its ramp-up applies to every key.
    const refusedByRamp =
      breaker !== own && !breaker.forced && own.isRampingAfterRelease(nowMs) && own.tryAcquire(nowMs) === REFUSED;
    call.breaker = refusedByRamp ? own : breaker;
    call.permit = refusedByRamp ? REFUSED : breaker.tryAcquire(nowMs);
    return call.permit !== REFUSED;
  }

  private releasePermit(call: Call): void {
    call.breaker?.release(call.permit);
    call.permit = REFUSED;
  }
}

function limitsOf(settings: Settings): [limit: number, maxQueued: number, keyShare: number, shadow: boolean] {
  const { bulkhead, shadow = false, keys = DEFAULT_KEYS } = settings;
  return [bulkhead.max, bulkhead.queue, keys.share, shadow];
}
