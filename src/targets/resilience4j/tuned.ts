import type { Reason } from '../../tuner/base/reason.ts';
import type { BreakerConfig, BulkheadConfig } from './settings.ts';

/** The timeouts of a dependency's client, and of the whole call, in milliseconds. */
export interface Timeouts {
  readonly connectTimeout: number;
  readonly readTimeout: number;
  readonly timeoutDuration: number;
}

/** One dependency's recommendation in Resilience4j's terms: all that its files are made from. */
export interface TunedInstance {
  /** As in the log, so it may hold anything. */
  readonly name: string;
  readonly breaker: BreakerConfig;
  readonly bulkhead: BulkheadConfig;
  readonly timeouts: Timeouts;
  /** The values to write, in order, each with its reason. The others are Resilience4j's defaults. */
  readonly reasons: Readonly<Partial<Record<keyof BreakerConfig | keyof BulkheadConfig | keyof Timeouts, Reason>>>;
  /** Lines for the head of the instance: how it did in replay, and the notes. */
  readonly remarks: readonly string[];
  /** Set where the first wait is below the recovery time by the user's choice. */
  readonly probesEarly: boolean;
}

/** Whether a key of a tuned instance holds milliseconds. */
export function isDurationKey(key: string): boolean {
  return /Duration|Timeout/.test(key);
}
