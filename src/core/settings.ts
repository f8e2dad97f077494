/**
 * The span of outcomes that a breaker judges: the last so many calls, or the last so many milliseconds. With `stretch`,
 * a time window reaches further back whenever it holds fewer than `minCalls`.
 */
export type WindowSettings = { readonly calls: number } | { readonly time: number; readonly stretch?: boolean };

/** How long a breaker stays open, in milliseconds, and how that grows while probes fail. */
export interface CooldownSettings {
  readonly initial: number;
  readonly factor: number;
  readonly max: number;
  readonly jitter: number;
}

/** A breaker's resolved options, with durations in milliseconds. */
export type BreakerSettings = AutoBreakerSettings | FixedBreakerSettings;

/** The options of a breaker that tunes itself. `cooldown` has the floor and the ceiling of its waits, if any were given. */
export interface AutoBreakerSettings {
  readonly mode: 'auto';
  readonly cooldown?: { readonly initial?: number | undefined; readonly max?: number | undefined } | undefined;
  readonly rampUp?: number | undefined;
}

/** The options of a breaker that runs on given numbers. */
export interface FixedBreakerSettings {
  readonly mode?: 'fixed';
  readonly window: WindowSettings;
  readonly minCalls: number;
  readonly failureRate: number;
  readonly slow?: { readonly after: number; readonly rate: number };
  readonly cooldown: CooldownSettings;
  readonly probes: number;
  readonly rampUp?: number | undefined;
}

/** A bulkhead's resolved options, with durations in milliseconds. */
export interface BulkheadSettings {
  /** In `auto` mode, `max` is the ceiling of a limit that follows the upstream's capacity. */
  readonly mode?: 'auto' | 'fixed';
  readonly max: number;
  readonly queue: number;
  /** If it is not set, a call waits for as long as it can still be answered in time. */
  readonly maxWait?: number | undefined;
  readonly writeOffAfter: number;
}

/** A dependency's timeouts in milliseconds. */
export interface TimeoutSettings {
  readonly connect?: number;
  readonly read?: number;
  readonly total: number;
}

/** What one operation has in place of its dependency's settings. */
export interface OperationSettings {
  readonly timeout: Partial<TimeoutSettings>;
}

/** The wait after a first failed attempt, in milliseconds, which doubles up to `max`. */
export interface BackoffSettings {
  readonly initial: number;
  readonly max: number;
}

/** How failed calls are tried again. */
export interface RetrySettings {
  readonly attempts: number;
  readonly backoff: BackoffSettings;
  readonly budget: number;
}

/** How many keys have a breaker, and the share of the bulkhead that one of them may hold. */
export interface KeySettings {
  readonly max: number;
  readonly share: number;
}

/** The states that a breaker can be forced into. */
export type Forced = 'open' | 'closed';

/** A dependency's resolved options. They have the shape of the options, so they can be passed as options. */
export interface Settings {
  readonly timeout: TimeoutSettings;
  readonly operations?: Readonly<Record<string, OperationSettings>> | undefined;
  readonly breaker: BreakerSettings;
  readonly bulkhead: BulkheadSettings;
  readonly retry?: RetrySettings | undefined;
  readonly keys?: KeySettings | undefined;
  readonly shadow?: boolean | undefined;
  readonly force?: Forced | undefined;
}

/** Settings whose breaker runs on given numbers. */
export interface FixedSettings extends Settings {
  readonly breaker: FixedBreakerSettings;
}

/** The longest that a call waits for the upstream to begin its answer. */
export function answerTimeoutMs({ read, total }: TimeoutSettings): number {
  return Math.min(read ?? total, total);
}

/** The time after which the status view shows an answer as slow: the breaker's own limit, or half of the timeout. */
export function slowAfterMs({ breaker, timeout }: Settings): number {
  return (breaker.mode === 'auto' ? undefined : breaker.slow?.after) ?? timeout.total / 2;
}

/** Whether a call under the timeouts `own` may take longer than one under `shared`, in all or to begin its answer. */
export function isLonger(own: TimeoutSettings, shared: TimeoutSettings): boolean {
  return own.total > shared.total || answerTimeoutMs(own) > answerTimeoutMs(shared);
}

/** Fills in the dependency's timeouts, but none that would cut off a call before a longer one of its operation's own. */
export function completeTimeout(own: Partial<TimeoutSettings>, shared: TimeoutSettings): TimeoutSettings {
  const total = own.total ?? Math.max(shared.total, own.read ?? 0, own.connect ?? 0);
  const stretchesRead = shared.read !== undefined && own.total !== undefined && total > shared.total;
  return Object.freeze({ ...shared, ...(stretchesRead && { read: total }), ...own, total });
}
