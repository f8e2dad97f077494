import { formatDuration } from '../../config/duration.ts';
import type { ExecutionResult } from '../../runtime/call/results.ts';
import { CircuitOpenError, SwitchgearError, UpstreamFailedError } from '../../runtime/errors/errors.ts';
import { decode } from '../../runtime/platform/plain-data.ts';
import type { DeliveryOutcome } from '../../runtime/telemetry/events.ts';
import { WriteAttempt } from '../write/write-attempt.ts';
import { askedWaitMs, dispositionOf, mayBeApplied, refusalOfClient, statusOfWrite } from './disposition.ts';
import type { Health } from './drain-limiter.ts';
import { type Failure, kindOf, mayBeOwnDoing } from './failure.ts';
import type { Lease } from './lease.ts';
import { describeFailure } from './problem.ts';
import type { Refusals } from './refusals.ts';
import { finish, reportAgain } from './reporting.ts';

/** After this many attempts whose disposition is `strike`, the write is put in doubt for a person to decide. */
const IN_DOUBT_AT_STRIKES = 10;

/** Hears how a delivery is going, before that is stored. */
export interface DeliveryObserver {
  /** The upstream has accepted the write. */
  onAccepted(sentAtMs: number): void;
  /** A breaker, the rate limit or the bulkhead has refused the write, as it would any other of its operation. */
  onNotAdmitted(): void;
}

/** Takes one claimed write a step further: sends it, and stores and announces what became of it. */
export class Delivery {
  private readonly lease: Lease;
  private readonly refusals: Refusals<Failure>;
  private readonly observer: DeliveryObserver;

  constructor(lease: Lease, refusals: Refusals<Failure>, observer: DeliveryObserver) {
    this.lease = lease;
    this.refusals = refusals;
    this.observer = observer;
  }

  /** Resolves to what the attempt showed of the upstream, or to undefined if nothing was sent. */
  async run(): Promise<Health | undefined> {
    const { lease } = this;
    const { outcome, id } = lease.row;
    const refusal = this.refusals.takeVerdict(id);
    const danger = this.dangerOfResending();
    if (refusal?.isFinal === false && danger === undefined) this.announce('retry', refusal.detail.cause);

    if (outcome !== null) await reportAgain(lease, outcome);
    else if (refusal?.isFinal) await this.giveUp(refusal.detail);
    else if (danger === undefined) return this.send();
    else {
      await lease.settle({ state: 'in-doubt', problem: refusal ? `${refusal.detail.problem}; ${danger}` : danger });
      this.announce('in-doubt', new Error(danger));
    }
    return undefined;
  }

  /** Leaves the write as it was found, for whoever claims it next. */
  async release(): Promise<void> {
    const { problem, outcome } = this.lease.row;
    await this.lease.settle({ state: outcome === null ? 'waiting' : 'reporting', problem, outcome });
  }

  /** Why the upstream might apply the write a second time, if it might. */
  private dangerOfResending(): string | undefined {
    const { row, operation } = this.lease;
    const { idempotent, keyLifetimeMs, guard } = operation;
    if (row.may_be_applied === 0) return undefined;
    const unclear = 'an earlier attempt may have been applied';
    if (!idempotent) return `${unclear}, and the operation is not idempotent`;
    // The upstream must still remember the idempotency key when the request arrives, so leave a margin.
    const marginMs = Math.min(guard.timeoutOf(row.operation).total, keyLifetimeMs / 10);
    if (row.now - row.queued_at - row.first_sent_after < keyLifetimeMs - marginMs) return undefined;
    return `${unclear}, and the upstream may have forgotten its key (keyLifetime is ${formatDuration(keyLifetimeMs)})`;
  }

  private async send(): Promise<Health | undefined> {
    const { row, operation } = this.lease;
    const { guard, idempotent } = operation;
    const write = new WriteAttempt(guard.name, row.idempotency_key, operation.keyHeader);
    // A write that has failed before may be at fault itself, and a login page may stand in front of writes alone.
    // Neither is a reason to open the breaker for live calls.
    const countFailure = (): boolean => row.suspect === 0 && write.missingProof === undefined;
    const sentAtMs = guard.clock.now();
    const args = decode(row.args) as unknown[];
    const call = await operation.execute(args, {}, { write, retry: false, enforce: true, countFailure });
    if (!call.ran) {
      await this.postpone(call.value);
      return undefined;
    }

    const disposition = dispositionOf({ call, write }, idempotent);
    if (disposition === 'delivered') {
      this.refusals.delivered(row.id, guard.clock.now());
      this.observer.onAccepted(sentAtMs);
      await finish(this.lease, { value: call.value });
      this.announce('delivered', undefined);
      return 'accepted';
    }
    const failure = this.describe(call, write);
    if (disposition === 'refused') return this.onRefused(failure);

    const { problem, cause } = failure;
    const strikes = disposition === 'strike' ? row.strikes + 1 : row.strikes;
    const suspect = row.suspect === 1 || !write.couldNotConnect(cause) ? 1 : 0;
    const learnt = { problem, strikes, suspect, may_be_applied: failure.mayBeApplied ? 1 : 0 } as const;
    if (disposition === 'in-doubt' || (disposition === 'strike' && strikes >= IN_DOUBT_AT_STRIKES)) {
      await this.lease.settle({ state: 'in-doubt', upstream: idempotent ? undefined : 'doubted', ...learnt });
      this.announce('in-doubt', cause);
    } else {
      const afterMs = askedWaitMs(call) + this.lease.backoffMs();
      await this.lease.settle({ state: 'waiting', afterMs, ...learnt });
      this.announce('retry', cause);
    }
    return 'failed';
  }

  private describe(call: ExecutionResult, write: WriteAttempt): Failure {
    const { row, operation } = this.lease;
    const status = statusOfWrite({ call, write });
    const cause = call.ok ? new UpstreamFailedError(operation.guard.name, status, call.value) : call.value;
    const problem = write.missingProof
      ? `answered ${status}: ${write.missingProof.problem}`
      : describeFailure(cause, status);
    const fault = refusalOfClient({ call, write });
    const mayConfirm = fault === undefined || operation.idempotent || write.sawRequests;
    const unsure = row.may_be_applied === 1 || mayBeApplied({ call, write });
    return { cause, status, fault, problem, mayBeApplied: unsure, mayConfirm };
  }

  private async onRefused(failure: Failure): Promise<Health> {
    const { row, operation, settle, backoffMs } = this.lease;
    const { cause, problem } = failure;
    // Many writes may have been applied unanswered in one outage, and their duplicates must not pass for a run.
    const nowMs = operation.guard.clock.now();
    const verdict = mayBeOwnDoing(failure) ? undefined : this.refusals.refused(row, kindOf(failure), failure, nowMs);
    if (verdict === undefined || verdict.next === 'dead') {
      await this.giveUp(failure);
      return 'refused';
    }
    if (verdict.next === 'retry' && !failure.mayConfirm) {
      await settle({ state: 'in-doubt', upstream: 'doubted', problem, may_be_applied: 1 });
      this.announce('in-doubt', cause);
      return 'refusing-all';
    }
    const strikes = verdict.next === 'retry' ? verdict.strikes : row.strikes;
    await settle({
      state: 'waiting',
      afterMs: backoffMs(),
      problem,
      strikes,
      // This mark keeps any process from sending the write again while its refusal is undecided.
      may_be_applied: failure.mayBeApplied || !failure.mayConfirm ? 1 : 0,
    });
    if (verdict.next !== 'retry') return 'refused';
    this.announce('retry', cause);
    return verdict.inRun ? 'refusing-all' : 'refused';
  }

  /** The upstream's refusal is final. */
  private async giveUp(failure: Failure): Promise<void> {
    const { cause, status, problem, mayBeApplied } = failure;
    this.refusals.forget(this.lease.row.id);
    const noted = mayBeApplied ? `${problem}; an earlier attempt may have been applied` : problem;
    // A 403 comes before the upstream looks at the idempotency key, so it says nothing about the earlier attempt.
    if ((kindOf(failure) === 403 && mayBeApplied) || mayBeOwnDoing(failure)) {
      await this.lease.settle({ state: 'in-doubt', problem: noted, may_be_applied: 1 });
      this.announce('in-doubt', cause);
    } else {
      await finish(this.lease, { status, problem: noted, mayBeApplied }, cause);
      this.announce('dead', cause);
    }
  }

  /**
   * The work never ran, usually because the breaker or the bulkhead refused the call. The write keeps its place in the
   * queue. But if the refusal was for one key alone, the write backs off, so that it doesn't hold up other keys'
   * writes.
   */
  private async postpone(cause: unknown): Promise<void> {
    const { row, settle, backoffMs } = this.lease;
    if (!(cause instanceof SwitchgearError)) {
      await settle({ state: 'waiting', problem: describeFailure(cause, undefined), afterMs: backoffMs() });
    } else if ('key' in cause) {
      const afterMs = (cause instanceof CircuitOpenError && Math.ceil(cause.retryAfterMs)) || backoffMs();
      await settle({ state: 'waiting', problem: row.problem, afterMs });
    } else {
      this.observer.onNotAdmitted();
      await this.release();
    }
  }

  private announce(outcome: DeliveryOutcome, cause: unknown): void {
    const { guard, operation } = this.lease.operation;
    const idempotencyKey = this.lease.row.idempotency_key;
    guard.events.emit('delivery', { dependency: guard.name, operation, idempotencyKey, outcome, cause });
  }
}
