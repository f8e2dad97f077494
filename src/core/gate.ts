import { Breaker, type BreakerHost, type Permit, REFUSED } from './breaker.ts';
import { Bulkhead } from './bulkhead.ts';
import { BreakerRegistry, DEFAULT_KEYS, type KeyedBreaker } from './keys.ts';
import type { Forced, Settings } from './settings.ts';
import { INITIAL } from './snapshot.ts';
import type { Verdict } from './verdict.ts';

/** A call as the gate knows it. It brings its key, and the gate fills in the rest. */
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

  /** Decides on a new call. One that is refused holds nothing. */
  enter(call: Call, nowMs: number): Admission {
    call.keyed = call.key === undefined ? undefined : this.keyedBreaker(call.key, nowMs);
    if (!this.ask(call, nowMs)) return 'open';
    const admission = this.bulkhead.enter(call);
    if (admission === 'full') this.releasePermit(call);
    return admission;
  }

  /** Whether a call that was refused is sent all the same. In shadow it is, unless a person has said otherwise. */
  bypassInShadow(call: Call): boolean {
    return this.settings.shadow === true && call.breaker?.forced !== 'open';
  }

  /** Takes back all that a waiting call holds. */
  withdraw(call: Call): void {
    this.bulkhead.withdraw(call);
    this.releasePermit(call);
  }

  /** Tells the breaker how a call that ran ended. Its slot stays taken until `leave`. */
  record(call: Call, verdict: Verdict, durationMs: number, nowMs: number): void {
    call.breaker?.record(call.permit, verdict, durationMs, nowMs);
  }

  /** Gives up a call's slot. A waiter that is returned now holds it, and must `readmit` and run, or `leave` in turn. */
  leave(call: Call): Call | undefined {
    return this.bulkhead.leave(call);
  }

  /** Whether a waiter may still run: the breaker may have opened while it stood in line. */
  readmit(call: Call, nowMs: number): boolean {
    const breaker = this.breakerOf(call.keyed);
    if (breaker === call.breaker && breaker.isCurrent(call.permit)) return true;
    this.releasePermit(call);
    return this.ask(call, nowMs);
  }

  /** A key's breaker, which is made if need be. */
  keyedBreaker(key: string, nowMs: number): KeyedBreaker {
    const { breaker, keys = DEFAULT_KEYS } = this.settings;
    this.keys ??= new BreakerRegistry(breaker, keys.max, this.host);
    return this.keys.use(key, nowMs);
  }

  /** The breaker that decides for a call. Forcing the dependency's own holds for every key that isn't forced itself. */
  breakerOf(keyed: KeyedBreaker | undefined): Breaker {
    if (keyed === undefined) return this.breaker;
    return this.breaker.forced === undefined || keyed.breaker.forced !== undefined ? keyed.breaker : this.breaker;
  }

  /** Forces or releases the dependency. Its keys' breakers are not asked meanwhile, so they start afresh too. */
  force(forced: Forced | undefined, nowMs: number): void {
    if (forced === this.breaker.forced) return;
    this.breaker.force(forced, nowMs);
    if (forced !== undefined)
      for (const { breaker } of this.keys?.all() ?? []) breaker.restore(INITIAL, 0, 'forced', nowMs);
  }

  /** Goes on under other settings. Waiters may then be due a slot: see `Bulkhead.promote`. */
  configure(settings: Settings, nowMs: number): void {
    const { breaker, keys = DEFAULT_KEYS } = settings;
    this.settings = settings;
    this.breaker.configure(breaker, nowMs);
    this.keys?.configure(breaker, keys.max, nowMs);
    this.bulkhead.resize(...limitsOf(settings));
  }

  private ask(call: Call, nowMs: number): boolean {
    const { breaker: own } = this;
    const breaker = this.breakerOf(call.keyed);
    // Forcing it open cut off every key, so they all come back by its ramp.
    const heldBack =
      breaker !== own && !breaker.forced && own.isRampingAfterRelease(nowMs) && own.tryAcquire(nowMs) === REFUSED;
    call.breaker = heldBack ? own : breaker;
    call.permit = heldBack ? REFUSED : breaker.tryAcquire(nowMs);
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
