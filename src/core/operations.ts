import { Breaker, type BreakerHost, type Circumstances } from './breaker.ts';
import { MIN_CALLS } from './failure-runs.ts';
import { Pace } from './pace.ts';
import type { AutoBreakerSettings, BreakerSettings } from './settings.ts';
import { INITIAL } from './snapshot.ts';
import type { Throttling } from './throttling.ts';
import type { Transition } from './transition.ts';

/** A program may make operations' names without end, so only this many get a breaker or a metric label of their own. */
export const MAX_OPERATIONS = 100;
/** An operation's incident becomes the dependency's if that opens this soon. The operation was only the first to show it. */
export const WIDENS_WITHIN_MS = 60_000;
/** An operation vouches for its dependency for this long after an answer. One that is throttled is limited as long. */
const RECENT_MS = 60_000;

/** What the operations need of their dependency. */
type Dependency = BreakerHost & { readonly own: Breaker; readonly throttling: Throttling };

/** How one operation's calls have been going. */
export class OperationHealth implements BreakerHost {
  /** Undefined for the calls that name no operation. */
  readonly name: string | undefined;
  readonly breaker: Breaker;
  readonly pace = new Pace();
  /** Whether its breaker is open or half-open. */
  tripped = false;
  /** The failures since its last answer. */
  failures = 0;
  /** When the latest call that was answered was sent. */
  answeredAtMs = Number.NEGATIVE_INFINITY;
  /** When the first call since that answer was sent. It is `NaN` if none has been. */
  unansweredSinceMs = Number.NaN;
  calledAtMs = Number.NEGATIVE_INFINITY;
  throttledAtMs = Number.NEGATIVE_INFINITY;
  /** How long its calls may go unanswered before they are overdue, if they are long calls. */
  longOverdueMs: number | undefined;
  /** How long its calls wait for their answer. */
  private timeoutMs: number;
  private readonly host: Dependency;

  constructor(name: string | undefined, settings: AutoBreakerSettings, timeoutMs: number, host: Dependency) {
    this.name = name;
    this.host = host;
    this.timeoutMs = timeoutMs;
    this.breaker = new Breaker(settings, this, timeoutMs);
  }

  /** Applies new settings to its breaker, or the timeout that its calls now come with. */
  configure(settings: BreakerSettings, timeoutMs: number, nowMs: number): void {
    if (settings === this.breaker.settings && timeoutMs === this.timeoutMs) return;
    this.timeoutMs = timeoutMs;
    this.breaker.configure(settings, nowMs, timeoutMs);
  }

  get mayStall(): boolean | undefined {
    return this.host.mayStall;
  }

  /** Whether the dependency's rate limit applies to it. An upstream may limit one operation alone. */
  isThrottled(nowMs: number): boolean {
    return nowMs - this.throttledAtMs < RECENT_MS;
  }

  onSent(nowMs: number): void {
    if (Number.isNaN(this.unansweredSinceMs)) this.unansweredSinceMs = nowMs;
  }

  onAnswer(sentAtMs: number): void {
    this.failures = 0;
    this.answeredAtMs = Math.max(this.answeredAtMs, sentAtMs);
    this.unansweredSinceMs = Number.NaN;
  }

  onFailure(sentAtMs: number): void {
    this.failures++;
    this.onSent(sentAtMs);
  }

  onIgnored(): void {
    if (this.failures === 0) this.unansweredSinceMs = Number.NaN;
  }

  random(): number {
    return this.host.random();
  }

  mayOpen(nowMs: number): boolean {
    return !this.host.throttling.explainsFailures(nowMs);
  }

  onStateChange(transition: Transition, circumstances: Circumstances): void {
    this.tripped = transition.to !== 'closed';
    // If this operation's failures set the rate limit, they were an outage and not a limit.
    if (this.isThrottled(circumstances.nowMs)) this.host.throttling.reset(circumstances.nowMs);
    this.host.onStateChange(transition, { ...circumstances, operation: this.name ?? '' });
  }
}

/**
 * Tells a broken operation from a broken dependency. Each operation has a breaker of its own in front of the
 * dependency's, and the dependency's breaker opens only if the trouble is not one operation's alone.
 */
export class Operations {
  private readonly host: Dependency;
  private settings: AutoBreakerSettings;
  private timeoutMs: number;
  private readonly byName = new Map<string | undefined, OperationHealth>();
  private openedAtMs = Number.NEGATIVE_INFINITY;

  /**
   * Made when a dependency gets its second operation. All calls so far were those of the operation `first`, so its
   * health is the dependency's.
   */
  constructor(
    first: string | undefined,
    settings: AutoBreakerSettings,
    timeoutMs: number,
    host: Dependency,
    nowMs: number,
  ) {
    this.settings = settings;
    this.timeoutMs = timeoutMs;
    this.host = host;
    const operation = this.use(first, nowMs) as OperationHealth;
    if (host.throttling.limiter?.limiting) operation.throttledAtMs = nowMs;
    if (host.own.stateAt(nowMs) === 'closed') operation.answeredAtMs = host.throttling.lastAnswerAtMs;
    else {
      operation.failures = MIN_CALLS;
      this.openedAtMs = nowMs;
    }
  }

  all(): OperationHealth[] {
    return [...this.byName.values()];
  }

  /** The operation of a call that is being made, or undefined if there are too many. */
  use(name: string | undefined, nowMs: number): OperationHealth | undefined {
    let operation = this.byName.get(name);
    if (operation === undefined) {
      if (this.byName.size >= MAX_OPERATIONS) return undefined;
      operation = new OperationHealth(name, this.settings, this.timeoutMs, this.host);
      this.byName.set(name, operation);
    }
    operation.calledAtMs = nowMs;
    return operation;
  }

  /**
   * Whether the trouble is the whole dependency's: no operation is well, or two have gone wrong since any was answered.
   * An operation has gone wrong if its last call failed, or has had no answer for half of its overdue time.
   */
  blameDependency(overdueMs: number, nowMs: number): boolean {
    const all = this.all();
    const wrong = all.filter(
      (each) => each.failures > 0 || nowMs - each.unansweredSinceMs > (each.longOverdueMs ?? overdueMs) / 2,
    );
    const well = all.filter((each) => !wrong.includes(each) && nowMs - each.answeredAtMs < RECENT_MS);
    const answeredAtMs = Math.max(...well.map((each) => each.answeredAtMs));
    return well.length === 0 || wrong.filter((each) => each.unansweredSinceMs >= answeredAtMs).length >= 2;
  }

  /** Whether another operation would make a better probe of the dependency, because it has not been failing. */
  hasBetterProbe(operation: OperationHealth): boolean {
    if (operation.failures < MIN_CALLS) return false;
    return this.all().some((each) => each.failures < MIN_CALLS && each.calledAtMs >= this.openedAtMs);
  }

  /**
   * Called when an operation has failed as a probe of the dependency. If it keeps failing while another has been
   * answered, this opens its own breaker in place of the dependency's, and returns true.
   */
  isolate(operation: OperationHealth, nowMs: number): boolean {
    const { failures, breaker } = operation;
    if (failures < MIN_CALLS) return false;
    if (!this.all().some((each) => each.failures === 0 && each.answeredAtMs >= this.openedAtMs)) return false;
    breaker.trip({ reason: 'failure-rate', calls: failures, failures, slow: 0, overdue: 0 }, nowMs);
    return true;
  }

  /** The dependency's breaker has opened or been forced, and takes over from the operations' breakers. */
  reset(nowMs: number): void {
    this.openedAtMs = nowMs;
    for (const { breaker } of this.all()) breaker.restore(INITIAL, 0, 'restored', nowMs);
  }

  configure(settings: AutoBreakerSettings, timeoutMs: number, nowMs: number): void {
    this.settings = settings;
    this.timeoutMs = timeoutMs;
    for (const operation of this.all()) operation.configure(settings, timeoutMs, nowMs);
  }
}
