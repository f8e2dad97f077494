import { Breaker, type BreakerHost, type Circumstances, REFUSED, type Transition } from './breaker.ts';
import { Bulkhead } from './bulkhead.ts';
import { Capacity } from './capacity.ts';
import { BreakerRegistry, DEFAULT_KEYS, type KeyedBreaker } from './keys.ts';
import { Operations } from './operations.ts';
import type { ProbeCost } from './policy.ts';
import { isThrottled } from './rate-limiter.ts';
import { answerTimeoutMs, type Forced, type Settings } from './settings.ts';
import { INITIAL } from './snapshot.ts';
import { Throttling } from './throttling.ts';
import type { Ticket } from './ticket.ts';
import { type Detail, isAnswered, NO_DETAIL, type Verdict } from './verdict.ts';

/**
 * The gate's answer to a new call: run it, let it wait, or refuse it because a breaker is open, the rate limit is
 * reached or the bulkhead is full.
 */
export type Admission = 'run' | 'wait' | Refusal;
export type Refusal = 'open' | 'throttled' | 'full';

/** A call that was cut off after less than this share of its timeout had spent the rest in the queue. */
const FAIR_SHARE_OF_TIMEOUT = 0.75;
/**
 * A write that would end in doubt if it timed out waits for only this share of its time. If it is refused, its outbox
 * sends it later with the whole timeout.
 */
const UNSAFE_WRITE_WAIT_SHARE = 0.1;

/** The breakers, the rate limit, then the bulkhead: every decision on whether a call is sent, live or replayed. */
export class Gate<Call extends Ticket> implements BreakerHost {
  /** The dependency's own breaker, which judges the calls that have no key. */
  readonly breaker: Breaker;
  readonly throttling = new Throttling();
  readonly bulkhead: Bulkhead<Call>;
  readonly capacity: Capacity;
  /** Made with the first key. */
  keys: BreakerRegistry | undefined;
  /** Made with the first call to a self-tuning breaker. */
  operations: Operations | undefined;
  private settings: Settings;
  private readonly host: BreakerHost;
  /** Whether any call has failed since the dependency's breaker last closed. */
  private hasFailed = false;

  constructor(settings: Settings, host: BreakerHost) {
    this.settings = settings;
    this.host = host;
    this.breaker = new Breaker(settings.breaker, this, this.timeoutMs);
    this.capacity = new Capacity(settings);
    this.bulkhead = new Bulkhead(...this.limits());
  }

  /** Decides on a new call. A refused call holds neither a permit nor a slot. */
  enter(call: Call, nowMs: number): Admission {
    const { bulkhead, capacity } = this;
    call.keyed = call.key === undefined ? undefined : this.keyedBreaker(call.key, nowMs);
    call.enteredAtMs = nowMs;
    if (!this.acquirePermits(call, nowMs)) return 'open';
    let admission: Admission =
      this.throttlingOf(call, nowMs)?.admit(nowMs) === false ? 'throttled' : bulkhead.enter(call);
    if (admission === 'run') this.send(call, nowMs);
    else if (
      admission !== 'wait' ||
      !capacity.admitsWaiter(bulkhead.queued - 1, this.answerByMs(call) - nowMs, nowMs)
    ) {
      if (admission === 'wait') admission = 'full';
      this.withdraw(call);
    }
    return admission;
  }

  /** Whether a refused call is sent anyway: true in shadow mode, unless its breaker is forced open. */
  bypassInShadow(call: Call): boolean {
    return this.settings.shadow === true && call.breaker?.forced !== 'open';
  }

  /** The time up to which a waiting call may wait. Ask again then: if that time has not moved on, `withdraw` the call. */
  waitUntilMs(call: Call): number {
    const enteredAtMs = call.enteredAtMs as number;
    const answerByMs = this.answerByMs(call);
    const untilMs = this.capacity.waitUntilMs(enteredAtMs, answerByMs);
    if (call.probeCost !== 'high' || this.settings.bulkhead.maxWait !== undefined) return untilMs;
    return Math.min(untilMs, enteredAtMs + UNSAFE_WRITE_WAIT_SHARE * (answerByMs - enteredAtMs));
  }

  /** Removes a waiting call from the queue, and releases its permits. */
  withdraw(call: Call): void {
    this.bulkhead.withdraw(call);
    this.releasePermits(call);
  }

  /** Sends a waiter that has got a slot, unless it is too late for an answer, or the breaker has opened meanwhile. */
  readmit(call: Call, nowMs: number): 'run' | 'open' | 'full' {
    const breaker = this.breakerOf(call.keyed);
    const isLate = nowMs > this.capacity.latestStartMs(this.answerByMs(call));
    const operationAgrees = call.health?.breaker?.isCurrent(call.operationPermit ?? REFUSED) ?? true;
    if (isLate || breaker !== call.breaker || !breaker.isCurrent(call.permit) || !operationAgrees) {
      this.releasePermits(call);
      if (isLate) return 'full';
      if (!this.acquirePermits(call, nowMs)) return 'open';
    }
    this.send(call, nowMs);
    return 'run';
  }

  /** Notes that a call's answer is a stream, and that data is flowing. Its `Detail` must then say `flowed`. */
  flowing(call: Call, durationMs: number, nowMs: number): void {
    const { breaker, health, operationPermit = REFUSED } = call;
    this.noteAnswer(call, durationMs, nowMs, NO_DETAIL);
    if (health?.breaker !== undefined)
      call.operationPermit = health.breaker.flowing(operationPermit, durationMs, nowMs);
    if (breaker !== undefined) call.permit = breaker.flowing(call.permit, durationMs, nowMs);
  }

  /** Tells the breakers and the limits how a call that ran ended. Its slot stays taken until `leave`. */
  record(call: Call, given: Verdict, durationMs: number, nowMs: number, detail: Detail = NO_DETAIL): void {
    const { breaker, health, permit } = call;
    if (breaker === undefined || permit === REFUSED) return;
    const verdict = detail.timedOut && this.lostItsTimeInQueue(call, durationMs, nowMs) ? 'ignored' : given;
    if (verdict === 'failure') this.noteFailure(call, durationMs, nowMs, detail);
    else if (!isAnswered(verdict, detail)) health?.onIgnored();
    else if (!detail.flowed) this.noteAnswer(call, durationMs, nowMs, detail);
    if (detail.timedOut && given === 'failure') this.capacity.overload.onTimeout(call.inFlight ?? 1, nowMs);
    this.applyLimit();

    // The failure of an operation that is known to be broken says nothing more about the dependency.
    const isOperationsOwn =
      verdict === 'failure' &&
      health !== undefined &&
      (health.tripped || (!breaker.isClosedSince(permit) && this.operations?.isolate(health, nowMs) === true));
    breaker.record(
      permit,
      isOperationsOwn ? 'ignored' : verdict,
      durationMs,
      nowMs,
      isOperationsOwn ? NO_DETAIL : detail,
    );
    // While the dependency's breaker is open, it takes the blame.
    const ownVerdict = health?.tripped || breaker.isClosedSince(permit) ? verdict : 'ignored';
    health?.breaker?.record(call.operationPermit ?? REFUSED, ownVerdict, durationMs, nowMs, detail);
  }

  /**
   * Whether a call that its caller gave up after `waitedMs` was overdue. If it was, it counts as a failure, or impatient
   * callers would hide a hang. `timeoutMs` is the timeout that was running.
   */
  isOverdue(call: Call, waitedMs: number, timeoutMs: number): boolean {
    const { capacity, bulkhead } = this;
    if (capacity.latency.known) return waitedMs > capacity.overdueMs;
    // With no latency to go by, half of the timeout will do, unless an earlier call has a caller who is still waiting.
    const sentSince = call.breaker?.sentSince(call.permit) ?? 0;
    return waitedMs * 2 >= timeoutMs && bulkhead.active <= sentSince + 1;
  }

  /**
   * Frees a call's slot, and returns the waiter that got it, if any. The caller must `readmit` that waiter and run it,
   * or else call `leave` for it too. The limit may have risen as well, so it must then do the same with each waiter
   * that `Bulkhead.promote` gives.
   */
  leave(call: Call): Call | undefined {
    return this.bulkhead.leave(call);
  }

  /** A key's breaker, which is made if need be. */
  keyedBreaker(key: string, nowMs: number): KeyedBreaker {
    const { breaker, keys = DEFAULT_KEYS } = this.settings;
    this.keys ??= new BreakerRegistry(breaker, keys.max, this.host, this.timeoutMs);
    return this.keys.use(key, nowMs);
  }

  /** The breaker that decides for a call: its key's, unless the dependency is forced and the key is not. */
  breakerOf(keyed: KeyedBreaker | undefined): Breaker {
    if (keyed === undefined) return this.breaker;
    return this.breaker.forced === undefined || keyed.breaker.forced !== undefined ? keyed.breaker : this.breaker;
  }

  /**
   * Forces or releases the dependency. Forcing also resets the keys' and the operations' breakers, which see no calls
   * until the release.
   */
  force(forced: Forced | undefined, nowMs: number): void {
    if (forced === this.breaker.forced) return;
    this.breaker.force(forced, nowMs);
    if (forced === undefined) return;
    this.operations?.reset(nowMs);
    for (const { breaker } of this.keys?.all() ?? []) breaker.restore(INITIAL, 0, 'forced', nowMs);
  }

  /** Applies new settings. A larger bulkhead may have slots for waiters: see `Bulkhead.promote`. */
  configure(settings: Settings, nowMs: number): void {
    const { breaker, keys = DEFAULT_KEYS } = settings;
    this.settings = settings;
    this.capacity.settings = settings;
    this.breaker.configure(breaker, nowMs, this.timeoutMs);
    this.keys?.configure(breaker, keys.max, nowMs, this.timeoutMs);
    if (breaker.mode === 'auto') this.operations?.configure(breaker, this.timeoutMs, nowMs);
    else {
      this.operations?.reset(nowMs);
      this.operations = undefined;
      for (const { throttling } of [this, ...(this.keys?.all() ?? [])]) throttling.reset(nowMs);
    }
    this.bulkhead.resize(...this.limits());
  }

  // The gate is the host of the dependency's own breaker, so that it can veto a trip and follow the state.

  get mayStall(): boolean | undefined {
    return this.host.mayStall;
  }

  random(): number {
    return this.host.random();
  }

  mayProbe(nowMs: number): boolean {
    return this.host.mayProbe?.(nowMs) ?? true;
  }

  mayOpen(nowMs: number): boolean {
    if (this.throttling.explainsFailures(nowMs)) return false;
    return this.operations?.blameDependency(this.capacity.overdueMs / 2, nowMs) ?? true;
  }

  onStateChange(transition: Transition, circumstances: Circumstances): void {
    const { nowMs } = circumstances;
    this.throttling.reset(nowMs);
    if (transition.from === 'closed') this.hasFailed = transition.reason !== 'overdue';
    else if (transition.to === 'closed' && this.hasFailed && this.breaker.forced === undefined) {
      this.capacity.onRecovery(this.bulkhead.active, nowMs);
      this.applyLimit();
    }
    this.host.onStateChange(transition, circumstances);
    if (transition.from === 'closed') this.operations?.reset(nowMs);
  }

  private get timeoutMs(): number {
    return answerTimeoutMs(this.settings.timeout);
  }

  private answerByMs(call: Call): number {
    return call.answerByMs ?? (call.enteredAtMs as number) + this.settings.timeout.total;
  }

  private acquirePermits(call: Call, nowMs: number): boolean {
    const { breaker: own } = this;
    const breaker = this.breakerOf(call.keyed);
    const health = breaker === own ? this.healthOf(call, nowMs) : undefined;
    let cost: ProbeCost = call.probeCost ?? 'low';
    call.health = health;
    call.permit = REFUSED;
    call.operationPermit = REFUSED;
    if (health?.breaker !== undefined) {
      own.checkOverdue(nowMs);
      call.breaker = health.breaker;
      call.operationPermit = health.breaker.tryAcquire(nowMs, cost);
      if (call.operationPermit === REFUSED) return false;
      if (cost === 'low' && this.operations?.hasBetterProbe(health)) cost = 'medium';
    }
    // Forcing the dependency open stopped every key's calls, so after the release its ramp-up applies to every key.
    const refusedByRamp =
      breaker !== own && !breaker.forced && own.isRampingAfterRelease(nowMs) && own.tryAcquire(nowMs) === REFUSED;
    call.breaker = refusedByRamp ? own : breaker;
    if (!refusedByRamp) call.permit = breaker.tryAcquire(nowMs, cost);
    if (call.permit === REFUSED) this.releasePermits(call);
    return call.permit !== REFUSED;
  }

  private releasePermits(call: Call): void {
    call.breaker?.release(call.permit);
    call.health?.breaker?.release(call.operationPermit ?? REFUSED);
    call.permit = REFUSED;
    call.operationPermit = REFUSED;
  }

  private healthOf(call: Call, nowMs: number): Ticket['health'] {
    const { breaker } = this.settings;
    if (breaker.mode !== 'auto' || this.breaker.forced !== undefined) return undefined;
    this.operations ??= new Operations(breaker, this.timeoutMs, {
      mayStall: this.mayStall,
      random: () => this.random(),
      mayOpen: (atMs) => !this.throttling.explainsFailures(atMs),
      onStateChange: (transition, circumstances) => this.host.onStateChange(transition, circumstances),
    });
    return this.operations.use(call.operation, nowMs);
  }

  /** The rate limit that applies to a call, if any. A probe has none, and neither has a call to a forced breaker. */
  private throttlingOf({ breaker, permit, keyed, health }: Call, nowMs: number): Throttling | undefined {
    if (this.settings.breaker.mode !== 'auto' || !breaker?.isClosedSince(permit) || breaker.forced) return undefined;
    return health?.isThrottled(nowMs) === false ? undefined : (keyed ?? this).throttling;
  }

  private send(call: Call, nowMs: number): void {
    const { health } = call;
    call.permit = (call.breaker as Breaker).send(call.permit, nowMs);
    call.inFlight = this.bulkhead.active;
    this.capacity.onSent(nowMs);
    health?.onSent(nowMs);
    if (health?.breaker !== undefined)
      call.operationPermit = health.breaker.send(call.operationPermit ?? REFUSED, nowMs);
  }

  private noteAnswer(call: Call, durationMs: number, nowMs: number, detail: Detail): void {
    this.capacity.onProgress();
    call.health?.onAnswer(nowMs - durationMs);
    // A call that has lived through an outage says nothing about the usual latency.
    if (call.breaker?.isClosedSince(call.permit)) this.capacity.onAnswer(call.inFlight ?? 1, durationMs, detail, nowMs);
    this.throttlingOf(call, nowMs)?.onAnswer(nowMs);
  }

  private noteFailure(call: Call, durationMs: number, nowMs: number, detail: Detail): void {
    const { health } = call;
    this.hasFailed = true;
    if (!detail.timedOut) this.capacity.onProgress();
    health?.onFailure(nowMs - durationMs);
    if (health !== undefined && isThrottled(detail)) health.throttledAtMs = nowMs;
    const throttling = this.throttlingOf(call, nowMs);
    if (throttling !== undefined) throttling.onFailure(detail, durationMs, nowMs);
    else if (call.keyed === undefined) this.throttling.limiter?.onOtherFailure();
  }

  /** Whether a call that timed out had waited so long for its slot that the upstream is not to blame. */
  private lostItsTimeInQueue(call: Call, durationMs: number, nowMs: number): boolean {
    const { breaker, bulkhead } = this.settings;
    // Whoever gives both the breaker's numbers and the longest wait has chosen how much time a call is left with.
    if (breaker.mode !== 'auto' && bulkhead.maxWait !== undefined) return false;
    const totalMs = nowMs - (call.enteredAtMs as number);
    return (
      durationMs < FAIR_SHARE_OF_TIMEOUT * Math.min(totalMs, this.timeoutMs) && !(durationMs > this.capacity.overdueMs)
    );
  }

  private applyLimit(): void {
    if (this.capacity.limit !== this.bulkhead.limit) this.bulkhead.resize(...this.limits());
  }

  private limits(): [limit: number, maxQueued: number, keyShare: number, shadow: boolean] {
    const { bulkhead, shadow = false, keys = DEFAULT_KEYS } = this.settings;
    return [this.capacity.limit, bulkhead.queue, keys.share, shadow];
  }
}
