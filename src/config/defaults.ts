import { DEFAULT_COOLDOWN } from '../core/cooldown.ts';
import { DEFAULT_KEYS } from '../core/keys.ts';

/** Every default, with durations in milliseconds. The schema, the tuner and the docs' tests read them from here. */
export const DEFAULTS = {
  connectMs: 1000,
  windowMs: 30_000,
  minCalls: 10,
  failureRate: 0.5,
  slowRate: 0.8,
  cooldown: DEFAULT_COOLDOWN,
  probes: 3,
  bulkheadMax: 100,
  bulkheadQueue: 0,
  /** The most calls that may wait in a self-tuning bulkhead's queue. */
  autoQueue: 10_000,
  /** Abandoned work is written off after this many total timeouts, but no sooner than `minWriteOffMs`. */
  writeOffTimeouts: 10,
  minWriteOffMs: 60_000,
  retry: { attempts: 3, backoff: { initial: 50, max: 1000 }, budget: 0.1 },
  keys: DEFAULT_KEYS,
  drainMs: 10_000,
  recordMaxBytes: 100_000_000,
  stale: {
    maxEntries: 10_000,
    maxBytes: 50_000_000,
    /** A caller whose call has failed waits this long for a value from a store. */
    storeWaitMs: 250,
  },
  outbox: {
    maxWrites: 1_000_000,
    maxWriteBytes: 1_000_000,
    rate: 50,
    backoff: { initial: 1000, max: 60_000 },
    timeout: 5000,
    keyHeader: 'Idempotency-Key',
    /** As long as Stripe keeps its keys. */
    keyLifetime: 86_400_000,
  },
} as const;
