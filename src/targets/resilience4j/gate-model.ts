import { Bulkhead } from '../../core/bulkhead.ts';
import type { Admission } from '../../core/gate.ts';
import type { BulkheadSettings } from '../../core/settings.ts';
import type { Verdict } from '../../core/verdict.ts';
import { CODE } from '../../tuner/base/trace.ts';
import type { ReplayedCall, ReplayGate, ReplayHost, SlotAnswer } from '../../tuner/replay/replay-gate.ts';
import { BreakerModel } from './breaker-model.ts';
import type { BreakerConfig, Judgements } from './settings.ts';

/**
 * Models Resilience4j's breaker wrapped around its bulkhead. In that order, the breaker sees the bulkhead's refusals,
 * and a call's duration includes its wait for a slot.
 */
export class GateModel<Call extends ReplayedCall> implements ReplayGate<Call> {
  readonly breaker: BreakerModel;
  readonly bulkhead: Bulkhead<Call>;
  private readonly maxWaitMs: number;
  private readonly judgements: Judgements;

  constructor(
    config: BreakerConfig,
    { max, queue, maxWait = 0 }: BulkheadSettings,
    judgements: Judgements,
    host: ReplayHost,
    nowMs: number,
  ) {
    this.breaker = new BreakerModel(config, host, nowMs);
    this.bulkhead = new Bulkhead(max, queue);
    this.maxWaitMs = maxWait;
    this.judgements = judgements;
  }

  enter(call: Call, nowMs: number): Admission {
    if (!this.breaker.admit(nowMs)) return 'open';
    const admission = this.bulkhead.enter(call);
    if (admission === 'full') this.breaker.record(this.judgements.bulkheadFull, 0, nowMs);
    return admission;
  }

  waitUntilMs(call: Call): number {
    return Math.min(call.startMs + this.maxWaitMs, call.answerByMs);
  }

  withdraw(call: Call, nowMs: number): void {
    this.bulkhead.withdraw(call);
    this.breaker.record(this.judgements.bulkheadFull, nowMs - call.startMs, nowMs);
  }

  record(call: Call, verdict: Verdict, durationMs: number, nowMs: number): void {
    const { timeout, serverError, clientError } = this.judgements;
    const judged = call.cut
      ? timeout
      : verdict === 'failure'
        ? serverError
        : call.code === CODE.ignored
          ? clientError
          : verdict;
    this.breaker.record(judged, call.ranAtMs - call.startMs + durationMs, nowMs);
  }

  leave(call: Call): Call | undefined {
    return this.bulkhead.leave(call);
  }

  /** A waiter has its permit already, whatever the breaker has done since. */
  takeSlot(): SlotAnswer {
    return 'run';
  }
}
