import type { Breaker } from './breaker.ts';
import { cooldownMs, patientWaitMs } from './cooldown.ts';
import type { Opening } from './fleet.ts';

/** A large fleet shortens a wait no further than this, since its instances take longer to hear of a recovery anyway. */
const SHORTEST_SHARED_MS = 250;

/** The wait that this breaker proposes to its fleet, and what the other breakers need to work out the next one. */
export function proposedWait(
  breaker: Breaker,
  failedRounds: number,
  instances: number,
  random: () => number,
  nowMs: number,
): Pick<Opening, 'cooldownMs' | 'learned'> {
  const { settings } = breaker;
  if (settings.mode !== 'auto') return { cooldownMs: Math.ceil(cooldownMs(settings.cooldown, failedRounds, random())) };
  const { outage, latency } = breaker.learned(nowMs) ?? {};
  // The best gap between probes goes with 1/√rate, and the fleet has the calls of all its instances to lose.
  const ownMs = breaker.retryAfterMs(nowMs);
  const sharedMs = Math.max(ownMs / Math.sqrt(Math.max(1, instances)), Math.min(ownMs, SHORTEST_SHARED_MS));
  return { cooldownMs: Math.ceil(Math.max(sharedMs, breaker.owedWaitMs(nowMs))), learned: { outage, latency } };
}

/** Makes a breaker wait out an opening that is `ageMs` old, for no longer than its own settings allow. */
export function adoptWait(breaker: Breaker, opening: Opening, ageMs: number, nowMs: number): void {
  const { failedRounds, learned } = opening;
  let leftMs = Math.min(opening.cooldownMs, breaker.longestCooldownMs(failedRounds));
  if (breaker.settings.mode === 'auto') {
    // An opening with nothing learned is a fixed breaker's. That backs off to minutes in a few rounds.
    if (learned === undefined) leftMs = Math.min(leftMs, patientWaitMs(breaker.settings));
    // Its own wait stands, since that may be a `Retry-After` which the proposer wasn't given.
    const ownMs = breaker.retryAfterMs(nowMs);
    if (ownMs > 0) leftMs = Math.max(leftMs, ageMs + ownMs);
  }
  // A new instance borrows the latency, to tell when its probe is overdue.
  const latency = breaker.learned(nowMs)?.latency ?? learned?.latency;
  const outage = learned?.outage;
  breaker.restore({ state: 'open', failedRounds, leftMs, learned: { outage, latency } }, ageMs, 'fleet', nowMs);
}
