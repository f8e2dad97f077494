import { formatDuration } from '../../config/duration.ts';
import type { Breaker } from '../../core/breaker.ts';
import type { Refusal } from '../../core/gate.ts';
import type { Ticket } from '../../core/ticket.ts';
import { BulkheadFullError, CircuitOpenError } from '../errors/errors.ts';
import type { RefusalReason } from '../telemetry/events.ts';
import type { Guard } from './guard.ts';

/** Why the gate refused a call. A breaker that refuses while closed is ramping up. */
export function reasonOfRefusal(refusal: Refusal, { breaker }: Ticket, nowMs: number): RefusalReason {
  if (refusal === 'full') return 'bulkhead-full';
  if (refusal === 'throttled') return 'rate-limit';
  if (breaker?.forced === 'open') return 'forced-open';
  return breaker?.stateAt(nowMs) === 'closed' ? 'ramp-up' : 'circuit-open';
}

/** What the caller of a refused call is told. `waited` is whether the call had a place in the queue. */
export function errorOfRefusal(
  reason: RefusalReason,
  guard: Guard,
  call: Ticket,
  waited: boolean,
  nowMs: number,
): Error {
  const { name, gate } = guard;
  if (reason === 'bulkhead-full') {
    const { limit, active } = gate.bulkhead;
    const keyIsFull = active < limit && !gate.bulkhead.keyHasRoom(call);
    return new BulkheadFullError(name, limitReached(guard, call, waited), keyIsFull ? call.key : undefined);
  }
  const { keyed, health } = call;
  const breaker = call.breaker as Breaker;
  const waitMs =
    reason === 'rate-limit' ? ((keyed ?? gate.breakers).throttling.limiter?.waitMs ?? 0) : breaker.retryAfterMs(nowMs);
  return new CircuitOpenError(
    name,
    waitMs,
    reason === 'circuit-open' ? undefined : reason,
    breaker === keyed?.breaker ? call.key : undefined,
    breaker === health?.breaker ? (health.name ?? '') : undefined,
  );
}

/**
 * Names the limit that a call ran into, which is the one to raise. It never says "timeout", because the OpenAI SDK
 * replaces any error that does with a timeout of its own.
 */
function limitReached({ gate, settings }: Guard, call: Ticket, waited: boolean): string {
  const { max, queue, maxWait } = settings.bulkhead;
  const { bulkhead, capacity } = gate;
  const { limit } = bulkhead;
  if (waited && maxWait !== undefined) return `no slot came free in bulkhead.maxWait, ${formatDuration(maxWait)}`;
  if (limit < max && limit === Math.round(capacity.overload.limit)) {
    return `the upstream is overloaded, and can answer only ${limit} calls at once in time`;
  }
  if (queue === 0) {
    return limit < max
      ? `the upstream has just come back, and gets only ${limit} calls at once`
      : `bulkhead.max is ${max}`;
  }
  if (!waited && bulkhead.queued >= queue) return `bulkhead.queue is ${queue}`;
  if (!waited && !bulkhead.keyMayQueue(call)) return `this key has its keys.share of bulkhead.queue, which is ${queue}`;
  // A retry has less than the total timeout too, because the earlier attempts have used some of it.
  const hasLessTime = (call.answerByMs as number) - (call.enteredAtMs as number) < capacity.timeoutOf(call).total - 1;
  const timeLimit = hasLessTime ? 'the time that it has left' : 'its total time';
  return `the calls ahead are too slow for this one to be answered within ${timeLimit}`;
}
