import { Breaker, type BreakerHost, type Circumstances, REFUSED } from './breaker.ts';
import type { Capacity } from './capacity.ts';
import { BreakerRegistry, DEFAULT_KEYS, type KeyedBreaker } from './keys.ts';
import { type OperationHealth, Operations } from './operations.ts';
import type { Permit } from './policy.ts';
import { isThrottled } from './rate-limiter.ts';
import { answerTimeoutMs, type Forced, type Settings } from './settings.ts';
import { INITIAL } from './snapshot.ts';
import { Throttling } from './throttling.ts';
import type { Ticket } from './ticket.ts';
import type { Transition } from './transition.ts';
import { type Detail, isAnswered, NO_DETAIL, type Verdict } from './verdict.ts';

/** A long call would hold up the verdict of a round of probes, so the other calls get this long to probe first. */
const LONG_PROBE_DELAY_MS = 1000;

/**
 * All the breakers of one dependency, with their rate limits. A call with a key is judged by that key's breaker. Any
 * other is judged by the dependency's own, and in `auto` mode by its operation's first.
 *
 * This is the host of the dependency's own breaker, so that it can veto a trip and follow the state.
 */
export class Breakers implements BreakerHost {
  readonly own: Breaker;
  readonly throttling = new Throttling();
  readonly mayStall: boolean;
  /** Made with the first key. */
  keys: BreakerRegistry | undefined;
  /** Made when a self-tuning breaker sees its second operation, or a long call. */
  operations: Operations | undefined;
  private settings: Settings;
  /** The first operation that was called, or null if none has been. */
  private firstOperation: string | undefined | null = null;
  private readonly host: BreakerHost;
  private readonly capacity: Capacity;
  /** Whether any call has failed since the dependency's breaker opened. If none has, it was a false alarm. */
  private hasFailed = false;

  constructor(settings: Settings, host: BreakerHost, capacity: Capacity) {
    this.settings = settings;
    this.host = host;
    this.capacity = capacity;
    this.mayStall = host.mayStall === true;
    this.own = new Breaker(settings.breaker, this, this.timeoutMs);
  }

  /** A key's breaker, which is made if need be. */
  keyed(key: string, nowMs: number): KeyedBreaker {
    const { breaker, keys = DEFAULT_KEYS } = this.settings;
    this.keys ??= new BreakerRegistry(breaker, keys.max, this.host, this.timeoutMs);
    return this.keys.use(key, nowMs);
  }

  /** The breaker that decides for a call: its key's, unless the dependency is forced and the key is not. */
  deciding(keyed: KeyedBreaker | undefined): Breaker {
    if (keyed === undefined) return this.own;
    return this.own.forced === undefined || keyed.breaker.forced !== undefined ? keyed.breaker : this.own;
  }

  /** Gets a call its permits. If it is refused, it holds none, and `call.breaker` is the breaker that refused. */
  acquire(call: Ticket, nowMs: number): boolean {
    const breaker = this.deciding(call.keyed);
    const health = breaker === this.own ? this.healthOf(call, nowMs) : undefined;
    call.breaker = breaker;
    call.health = health;
    if (call.isLong && this.capacity.latency.known && breaker.hasJustHalfOpened(LONG_PROBE_DELAY_MS, nowMs)) {
      call.permit = REFUSED;
    } else if (health !== undefined) call.permit = this.acquireForOperation(call, health, nowMs);
    else if (breaker !== this.own && this.isRefusedByRamp(breaker, nowMs)) {
      call.breaker = this.own;
      call.permit = REFUSED;
    } else call.permit = breaker.tryAcquire(nowMs, call.probeCost);
    return call.permit !== REFUSED;
  }

  /** Whether the rate limit admits a call that has its permits. */
  isWithinRate(call: Ticket, nowMs: number): boolean {
    const { limiter } = (call.keyed ?? this).throttling;
    return limiter === undefined || this.throttlingOf(call, nowMs) === undefined || limiter.admit(nowMs);
  }

  /** Whether the permits of a call that has waited are still good. */
  arePermitsCurrent({ keyed, breaker, permit, health, operationPermit = REFUSED }: Ticket): boolean {
    if (breaker !== this.deciding(keyed) || !breaker.isCurrent(permit)) return false;
    return health?.breaker.isCurrent(operationPermit) ?? true;
  }

  /** Takes back the permits of a call that is not sent. */
  release(call: Ticket): void {
    call.breaker?.release(call.permit);
    call.health?.breaker.release(call.operationPermit ?? REFUSED);
    call.permit = REFUSED;
    call.operationPermit = REFUSED;
  }

  send(call: Ticket, nowMs: number): void {
    const { health } = call;
    call.permit = (call.breaker as Breaker).send(call.permit, nowMs, call.isLong);
    if (health === undefined) return;
    health.onSent(nowMs);
    call.operationPermit = health.breaker.send(call.operationPermit as Permit, nowMs, call.awaitsCaller);
  }

  flowing(call: Ticket, durationMs: number, nowMs: number): void {
    const { health } = call;
    this.noteAnswer(call, durationMs, nowMs);
    if (health !== undefined)
      call.operationPermit = health.breaker.flowing(call.operationPermit as Permit, durationMs, nowMs);
    call.permit = (call.breaker as Breaker).flowing(call.permit, durationMs, nowMs, amongOthers(call, NO_DETAIL));
  }

  record(call: Ticket, verdict: Verdict, durationMs: number, nowMs: number, detail: Detail): void {
    const { health } = call;
    if (verdict === 'failure') this.noteFailure(call, durationMs, nowMs, detail);
    else if (!isAnswered(verdict, detail)) health?.onIgnored();
    else if (!detail.flowed) this.noteAnswer(call, durationMs, nowMs);

    if (health === undefined) call.breaker?.record(call.permit, verdict, durationMs, nowMs, amongOthers(call, detail));
    else this.recordForOperation(call, health, verdict, durationMs, nowMs, detail);
  }

  /**
   * Forces or releases the dependency. Forcing also resets the keys' and the operations' breakers, which see no calls
   * until the release.
   */
  force(forced: Forced | undefined, nowMs: number): void {
    if (forced === this.own.forced) return;
    this.own.force(forced, nowMs);
    if (forced === undefined) return;
    this.throttling.reset(nowMs);
    this.operations?.reset(nowMs);
    for (const { breaker } of this.keys?.all() ?? []) breaker.restore(INITIAL, 0, 'forced', nowMs);
  }

  configure(settings: Settings, nowMs: number): void {
    const { breaker, keys = DEFAULT_KEYS } = settings;
    this.settings = settings;
    this.own.configure(breaker, nowMs, this.timeoutMs);
    this.keys?.configure(breaker, keys.max, nowMs, this.timeoutMs);
    if (breaker.mode === 'auto') {
      this.operations?.configure(breaker, this.timeoutMs, nowMs);
      return;
    }
    this.operations?.reset(nowMs);
    this.operations = undefined;
    for (const { throttling } of [this, ...(this.keys?.all() ?? [])]) throttling.forget();
  }

  random(): number {
    return this.host.random();
  }

  mayProbe(nowMs: number): boolean {
    return this.host.mayProbe?.(nowMs) ?? true;
  }

  mayOpen(nowMs: number): boolean {
    if (this.throttling.explainsFailures(nowMs)) return false;
    return this.operations?.blameDependency(this.capacity.overdueMs, nowMs) ?? true;
  }

  onStateChange(transition: Transition, circumstances: Circumstances): void {
    const { from, to, reason } = transition;
    const { nowMs, operation } = circumstances;
    if (operation === undefined) {
      this.throttling.reset(nowMs);
      if (from === 'closed') this.hasFailed = reason !== 'overdue';
      if (to === 'closed' && this.hasFailed && this.own.forced === undefined) this.capacity.onRecovery(nowMs);
    }
    this.host.onStateChange(transition, circumstances);
    if (operation === undefined && from === 'closed') this.operations?.reset(nowMs);
  }

  private get timeoutMs(): number {
    return answerTimeoutMs(this.settings.timeout);
  }

  /** Asks the operation's breaker, and then the dependency's. Returns the dependency's permit. */
  private acquireForOperation(call: Ticket, health: OperationHealth, nowMs: number): Permit {
    const { own, operations } = this;
    const { probeCost = 'low' } = call;
    // If the whole dependency hangs, its breaker should be the one that opens.
    own.checkOverdue(nowMs);
    call.operationPermit = health.breaker.tryAcquire(nowMs, probeCost);
    if (call.operationPermit === REFUSED) {
      call.breaker = health.breaker;
      return REFUSED;
    }
    const permit = own.tryAcquire(
      nowMs,
      probeCost === 'low' && operations?.hasBetterProbe(health) ? 'medium' : probeCost,
    );
    if (permit === REFUSED) health.breaker.release(call.operationPermit);
    return permit;
  }

  /** Forcing the dependency open stopped every key's calls, so after the release its ramp-up applies to every key. */
  private isRefusedByRamp(keys: Breaker, nowMs: number): boolean {
    const { own } = this;
    return !keys.forced && own.isRampingAfterRelease(nowMs) && own.tryAcquire(nowMs) === REFUSED;
  }

  private healthOf(call: Ticket, nowMs: number): OperationHealth | undefined {
    const { operation, ownTimeout, isLong } = call;
    if (this.firstOperation === null) this.firstOperation = operation;
    // Only its operation's breaker can tell when a long call is overdue.
    if (this.operations === undefined && operation === this.firstOperation && !isLong) return undefined;
    const { breaker } = this.settings;
    if (breaker.mode !== 'auto' || this.own.forced !== undefined) return undefined;
    this.operations ??= new Operations(this.firstOperation, breaker, this.timeoutMs, this, nowMs);
    const health = this.operations.use(operation, nowMs);
    if (health === undefined) return undefined;
    health.configure(breaker, answerTimeoutMs(ownTimeout ?? this.settings.timeout), nowMs);
    health.longOverdueMs = isLong ? this.capacity.overdueMsOf(call) : undefined;
    return health;
  }

  /** The rate limit that applies to a call, if any. A probe has none, and neither has a call to a forced breaker. */
  private throttlingOf({ breaker, permit, keyed, health }: Ticket, nowMs: number): Throttling | undefined {
    if (this.settings.breaker.mode !== 'auto' || !breaker?.isClosedSince(permit) || breaker.forced) return undefined;
    return health?.isThrottled(nowMs) === false ? undefined : (keyed ?? this).throttling;
  }

  private recordForOperation(
    call: Ticket,
    health: OperationHealth,
    verdict: Verdict,
    durationMs: number,
    nowMs: number,
    detail: Detail,
  ): void {
    const { own, operations } = this;
    const { permit, operationPermit = REFUSED } = call;
    // The failure of an operation that is known to be broken says nothing more about the dependency.
    const isOperationsOwn =
      verdict === 'failure' && (health.tripped || (!own.isClosedSince(permit) && operations?.isolate(health, nowMs)));
    if (isOperationsOwn) own.record(permit, 'ignored', durationMs, nowMs);
    else own.record(permit, verdict, durationMs, nowMs, amongOthers(call, detail));
    // While the dependency's breaker is open, the operations' breakers stand aside, unless they are open too.
    if (health.tripped || own.isClosedSince(permit))
      health.breaker.record(operationPermit, verdict, durationMs, nowMs, detail);
    else health.breaker.record(operationPermit, 'ignored', durationMs, nowMs);
  }

  private noteAnswer(call: Ticket, durationMs: number, nowMs: number): void {
    call.health?.onAnswer(nowMs - durationMs);
    this.throttlingOf(call, nowMs)?.onAnswer(durationMs, nowMs);
  }

  private noteFailure(call: Ticket, durationMs: number, nowMs: number, detail: Detail): void {
    const { health, keyed } = call;
    if (keyed === undefined) this.hasFailed = true;
    call.breaker?.noteFailure(detail);
    health?.breaker.noteFailure(detail);
    health?.onFailure(nowMs - durationMs);
    if (health !== undefined && isThrottled(detail)) health.throttledAtMs = nowMs;
    const throttling = this.throttlingOf(call, nowMs);
    if (throttling !== undefined) throttling.onFailure(detail, durationMs, nowMs);
    else if (keyed === undefined) this.throttling.limiter?.onOtherFailure();
  }
}

/** A call's detail for a breaker that judges other operations' calls too. */
function amongOthers({ isLong }: Ticket, detail: Detail): Detail {
  return isLong ? { ...detail, isLong } : detail;
}
