import { dependency } from '../../dist/index.mjs';

const cooldown = { initial: 5000, factor: 1, max: 5000, jitter: 0 };
const breaker = { window: { time: 10_000 }, minCalls: 20, failureRate: 0.5, cooldown, probes: 1 };

/** Hystrix's numbers in Switchgear's fixed breaker, under the tuned timeouts, with the fixed bulkhead's default of 100. */
export const hystrix = ({ timeout, operations }) =>
  dependency('hystrix', { timeout, operations, breaker, bulkhead: { mode: 'fixed' } }).settings;
