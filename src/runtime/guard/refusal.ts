import type { Breaker } from '../../core/breaker.ts';
import type { Ticket } from '../../core/gate.ts';
import { BulkheadFullError, CircuitOpenError } from '../errors/errors.ts';
import type { RefusalReason } from '../telemetry/events.ts';
import type { Guard } from './guard.ts';

/** Why the gate refused a call. A breaker that refuses while closed is ramping up. */
export function reasonOfRefusal(admission: 'open' | 'full', { breaker }: Ticket, nowMs: number): RefusalReason {
  if (admission === 'full') return 'bulkhead-full';
  if (breaker?.forced === 'open') return 'forced-open';
  return breaker?.stateAt(nowMs) === 'closed' ? 'ramp-up' : 'circuit-open';
}

/** What the caller of a refused call is told. */
export function errorOfRefusal(reason: RefusalReason, guard: Guard, call: Ticket, nowMs: number): Error {
  const { name, gate } = guard;
  if (reason === 'bulkhead-full') {
    const { limit, active } = gate.bulkhead;
    return new BulkheadFullError(name, limit, active < limit ? call.key : undefined);
  }
  const breaker = call.breaker as Breaker;
  const why = reason === 'circuit-open' ? undefined : reason;
  return new CircuitOpenError(name, breaker.retryAfterMs(nowMs), why, breaker === gate.breaker ? undefined : call.key);
}
