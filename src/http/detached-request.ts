import { TimeoutError } from '../runtime/errors/errors.ts';
import type { Guard } from '../runtime/guard/guard.ts';
import { Deadline } from '../runtime/platform/timer-queue.ts';
import { noteDeletion } from './deletion.ts';
import type { Exchange, ExchangeOwner } from './exchange.ts';

/**
 * Owns a request that outlives the call that started it, because other callers may be waiting for it too. The usual
 * case is a token fetch whose promise is shared. The request still keeps to the dependency's three timeouts.
 * The breaker hears of its result through the calls that await it.
 */
export class DetachedRequest extends Deadline implements ExchangeOwner {
  readonly timeoutsMs: ExchangeOwner['timeoutsMs'];
  private readonly guard: Guard;
  private readonly exchange: Exchange;

  /** Takes the exchange over. `sinceMs` is when its total timeout began. */
  constructor(guard: Guard, exchange: Exchange, timeoutsMs: ExchangeOwner['timeoutsMs'], sinceMs: number) {
    super('SwitchgearDetachedRequest');
    this.guard = guard;
    this.exchange = exchange;
    this.timeoutsMs = timeoutsMs;
    exchange.owner = this;
    guard.callBegan();
    guard.deadlines.set(this, sinceMs + timeoutsMs.total);
  }

  due(): void {
    this.timedOut(this.exchange, 'total');
  }

  timedOut(exchange: Exchange, phase: 'connect' | 'read' | 'total'): void {
    const error = new TimeoutError(this.guard.name, phase, this.timeoutsMs[phase]);
    exchange.abort(error);
    this.ended();
  }

  ended(): void {
    this.guard.deadlines.clear(this);
    this.guard.callEnded();
  }

  connected(): void {}

  responded({ options }: Exchange, status: number): void {
    noteDeletion(this.guard, options, status);
  }
}
