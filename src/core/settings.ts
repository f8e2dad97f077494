/** The span of outcomes that a breaker judges: the last so many calls, or the last so many milliseconds. */
export type WindowSettings = { readonly calls: number } | { readonly time: number };

/** How long a breaker stays open, in milliseconds, and how that grows while probes fail. */
export interface CooldownSettings {
  readonly initial: number;
  readonly factor: number;
  readonly max: number;
  readonly jitter: number;
}

/** A breaker's resolved options, with durations in milliseconds. */
export interface BreakerSettings {
  readonly window: WindowSettings;
  readonly minCalls: number;
  readonly failureRate: number;
  readonly slow?: { readonly after: number; readonly rate: number };
  readonly cooldown: CooldownSettings;
  readonly probes: number;
}

/** A bulkhead's resolved options, with durations in milliseconds. */
export interface BulkheadSettings {
  readonly max: number;
  readonly queue: number;
  readonly maxWait: number;
  readonly writeOffAfter: number;
}

/** A dependency's timeouts in milliseconds. */
export interface TimeoutSettings {
  readonly connect?: number;
  readonly read?: number;
  readonly total: number;
}

/** All that decides a call's fate. It has the shape of the options, so it is valid as options. */
export interface Settings {
  readonly timeout: TimeoutSettings;
  readonly breaker: BreakerSettings;
  readonly bulkhead: BulkheadSettings;
}
