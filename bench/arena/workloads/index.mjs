import { seeded } from '../random.mjs';
import { coldStart, overload, rateLimit, shedding } from './capacity.mjs';
import { fragile } from './fragile.mjs';
import { brownout, bursts, latencyRise, mixedLatency } from './harmless.mjs';
import { blips, flapping, hangs, noisy, outages, sparse } from './outages.mjs';
import { missing, redisLog } from './redis-log.mjs';

/** Every workload, by name. */
export const WORKLOADS = {
  outages: { label: 'Outages of very different lengths', draw: outages },
  blips: { label: 'Blips', draw: blips },
  sparse: { label: 'Outages at under one call a second', draw: sparse },
  hangs: { label: 'Hangs', draw: hangs },
  noisy: { label: 'Outages amid 15% errors', draw: noisy },
  flapping: { label: 'Flapping', draw: flapping },
  fragile: { label: 'Falling over again after recovery', draw: fragile },
  overload: { label: 'Overload', draw: overload },
  'cold-start': { label: 'A cold start', draw: coldStart },
  'rate-limit': { label: 'A 429 rate limit', draw: rateLimit },
  shedding: { label: '503 shedding', draw: shedding },
  redis: { label: 'A real Redis log', draw: redisLog, missing },
  brownout: { label: 'A brownout of a third', draw: brownout, harmless: true },
  'latency-rise': { label: 'Latency that rises tenfold', draw: latencyRise, harmless: true },
  'mixed-latency': { label: 'Fast and slow calls mixed', draw: mixedLatency, harmless: true },
  bursts: { label: 'Bursts of hundreds', draw: bursts, harmless: true },
};

/**
 * Draws one run of a workload. A scenario has its `calls`, their `timeoutMs`, `createUpstream(clock)` and the parameters
 * that were `drawn`. It may have a `timeline` of spells, the `possible` successes and the `unforeseeable` failures.
 */
export function drawScenario(name, seed) {
  const { draw, harmless = false } = WORKLOADS[name];
  return { name, seed, harmless, ...draw(seeded(`${name} ${seed}`)) };
}
