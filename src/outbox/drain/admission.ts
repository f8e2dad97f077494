import { patientWaitMs } from '../../core/cooldown.ts';
import type { Guard } from '../../runtime/guard/guard.ts';
import type { QueuedOperation } from '../queued-operation.ts';
import type { Load } from './drain-limiter.ts';

// What the drain reads from its dependency's gate, so that it claims no write that would only be refused.

/** With a self-tuning breaker, writes that have failed before probe at gaps of this share of the outage so far. */
const SUSPECT_GAP_SHARE = 0.25;
/** After a refusal by the rate limit, the drain rests until the limit has room for this many calls. */
const CALLS_PER_REST = 5;

/** The state of a dependency's breaker and bulkhead. `shortestRestMs` is the least wait after a failed probe. */
export function loadOf({ gate, settings }: Guard, shortestRestMs: number, nowMs: number): Load {
  const { breaker, bulkhead } = gate;
  const state = breaker.stateAt(nowMs);
  const outageMs = breaker.learned(nowMs)?.outage?.ageMs ?? Number.POSITIVE_INFINITY;
  const gapMs = Math.max(outageMs * SUSPECT_GAP_SHARE, settings.breaker.cooldown?.initial ?? shortestRestMs);
  const cooldownMs = Math.min(gapMs, patientWaitMs(settings.breaker));
  return { state, cooldownMs, active: bulkhead.active, max: gate.limitAt(nowMs) };
}

/**
 * The most writes of this operation that the breakers would take now, where that is less than they take of other calls.
 * The operation's own breaker may be open. And a write that is not idempotent may end in doubt, so a self-tuning
 * breaker seldom takes one as a probe.
 */
export function roomFor({ guard: { gate }, operation, idempotent }: QueuedOperation, nowMs: number): number {
  if (!idempotent && gate.breaker.refusesCostlyProbes(nowMs)) return 0;
  const own = gate.breakers.operations?.all().find(({ name }) => name === operation)?.breaker;
  if (own === undefined || own.stateAt(nowMs) === 'closed') return Number.POSITIVE_INFINITY;
  return own.probeIsFree(nowMs, idempotent ? 'low' : 'high') ? 1 : 0;
}

/**
 * How long to leave an operation alone after one of its writes was not admitted. The next would fare no better, and
 * each try costs two changes of the store. A ramp-up needs no rest: it admits a share of the calls that it is offered.
 */
export function restAfterRefusalMs({ gate }: Guard, longestMs: number, nowMs: number): number {
  const share = gate.breaker.shareAt(nowMs);
  if (share > 0 && share < 1) return 0;
  const perSecond = gate.breakers.throttling.limiter?.limitAt(nowMs);
  return perSecond === undefined ? longestMs : Math.min(longestMs, (CALLS_PER_REST * 1000) / perSecond);
}
