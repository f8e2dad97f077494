import { type CallerLimits, checkLimits, timeLeftMs } from '../runtime/call/limits.ts';
import type { ExecutionResult } from '../runtime/call/results.ts';
import type { Sourced } from '../runtime/call/strategy.ts';
import { withCause } from '../runtime/errors/causes.ts';
import { ClosedError, UpstreamFailedError } from '../runtime/errors/errors.ts';
import { decode, NotPlainData } from '../runtime/platform/plain-data.ts';
import { NoAnswerError, within } from '../runtime/platform/within.ts';
import { askedWaitMs, mayBeApplied, refusalOfClient, statusOfWrite } from './drain/disposition.ts';
import type { Relay } from './drain/relay.ts';
import { NotQueuedError, type NotQueuedReason, WriteInDoubtError } from './errors.ts';
import type { KeyedMutex } from './keyed-mutex.ts';
import type { QueuedOperation } from './queued-operation.ts';
import type { Steps } from './store/database.ts';
import { type EnqueueResult, enqueue, findDuplicate, type History, type NewWrite } from './store/enqueue.ts';
import { keyLocks } from './store/locks.ts';
import { countOvertaking, lookAhead } from './store/ordering.ts';
import type { OutboxError } from './store/outbox-error.ts';
import { type KeyOptions, newWrite } from './write/new-write.ts';
import { WriteAttempt } from './write/write-attempt.ts';

/** How an operation's writes are keyed, and what its caller is given for one that is queued. */
export interface ProducerSettings extends KeyOptions {
  provisional(write: NewWrite): unknown;
}

type Answer = Sourced<unknown, unknown, 'queued'>;

/** Why a write is to be queued, and what its live attempt showed, if it had one. */
interface Failure extends History {
  readonly tried: boolean;
  readonly cause?: unknown;
}

/**
 * Whether a new write must queue `behind` an earlier one, or may be sent live. A live write overtakes the dead letters
 * of its ordering key, and `lastDeadId` is the newest of those, or 0.
 */
type Clearance = 'behind' | { readonly lastDeadId: number };

const UNTRIED: Failure = { tried: false, suspect: 0, may_be_applied: 0, first_sent_after: 0 };
const CLEAR: Clearance = { lastDeadId: 0 };
/** An upstream or its proxy may give these without looking up the key, so they say nothing about an earlier attempt. */
const INCONCLUSIVE: ReadonlySet<number | undefined> = new Set([401, 403, 404, 405, 407, 409, 421, 425]);

/** Takes one operation's writes from their callers. Each is sent live, or stored, or fails with an error that says which. */
export class Producer {
  private readonly relay: Relay;
  /** Shared by all the dependency's operations, as their ordering keys are. */
  private readonly mutex: KeyedMutex;
  private readonly operation: QueuedOperation;
  private readonly settings: ProducerSettings;

  constructor(relay: Relay, mutex: KeyedMutex, operation: QueuedOperation, settings: ProducerSettings) {
    this.relay = relay;
    this.mutex = mutex;
    this.operation = operation;
    this.settings = settings;
  }

  async accept(args: unknown[], limits: CallerLimits): Promise<Answer> {
    const { guard } = this.relay;
    const { signal, deadline } = limits;
    checkLimits(guard.name, limits);
    if (guard.closed) throw new ClosedError(guard.name);
    signal?.throwIfAborted();
    const write = this.prepare(args);
    const calledAtMs = guard.clock.now();
    const answerByMs =
      calledAtMs + (deadline === undefined ? Number.POSITIVE_INFINITY : timeLeftMs(guard.name, deadline));
    const key = write.ordering_key;
    if (key !== null) await this.awaitTurn(key, signal ?? undefined, answerByMs - calledAtMs);
    try {
      const clearance = this.needsClearance(write) ? await this.askStore(write, answerByMs) : CLEAR;
      signal?.throwIfAborted();
      const nowMs = guard.clock.now();
      // After so long a wait the caller needs an answer, and a live attempt might only end in doubt.
      const isLate = nowMs - calledAtMs > guard.timeoutOf(write.operation).total;
      if (clearance === 'behind' || isLate || guard.closed) return await this.enqueue(write, UNTRIED);
      const limitsLeft = { signal, deadline: deadline === undefined ? undefined : answerByMs - nowMs };
      return await this.sendLive(write, limitsLeft, clearance.lastDeadId);
    } finally {
      if (key !== null) this.mutex.release(key);
    }
  }

  /** Arguments are checked on every call, so that a write that can't be stored shows up before an outage does. */
  private prepare(args: unknown[]): NewWrite {
    try {
      return newWrite(this.operation, args, this.settings, this.relay.settings.maxWriteBytes);
    } catch (error) {
      if (!(error instanceof NotPlainData)) throw error;
      const problem = `its arguments can't be stored: ${error.message}; pass small, plain data`;
      throw this.notQueued('unstorable', problem, UNTRIED);
    }
  }

  private async awaitTurn(key: string, signal: AbortSignal | undefined, budgetMs: number): Promise<void> {
    const { longestCallMs, settings } = this.relay;
    // Earlier writes, of any operation, hold the key for longer than this only when the store is in trouble.
    const patienceMs = 2 * (longestCallMs + settings.timeout);
    const limitMs = Math.min(budgetMs, patienceMs);
    if (await this.mutex.acquire(key, signal, limitMs)) return;
    const [reason, problem] =
      limitMs < patienceMs
        ? (['deadline', "the caller's deadline passed behind an earlier write of its ordering key"] as const)
        : (['unavailable', "earlier writes of its ordering key are still waiting for the outbox's store"] as const);
    throw this.notQueued(reason, problem, UNTRIED);
  }

  /** Whether to ask the store before sending. Other writes never wait for the store while the upstream is well. */
  private needsClearance(write: NewWrite): boolean {
    return write.ordering_key !== null || this.mayApplyTwice;
  }

  /** Whether a caller can give one key twice, to an upstream that might apply both writes. */
  private get mayApplyTwice(): boolean {
    return this.settings.idempotencyKey !== undefined && !this.operation.idempotent;
  }

  private async askStore(write: NewWrite, answerByMs: number): Promise<Clearance> {
    const { clock } = this.relay.guard;
    const answer = this.clearanceOf(write);
    try {
      return await (Number.isFinite(answerByMs) ? within(clock, Math.ceil(answerByMs - clock.now()), answer) : answer);
    } catch (error) {
      const problem = `the outbox can't say whether an earlier write is waiting: ${(error as Error).message}`;
      throw this.notQueued(error instanceof NoAnswerError ? 'deadline' : 'unavailable', problem, UNTRIED);
    }
  }

  private async clearanceOf(write: NewWrite): Promise<Clearance> {
    const { store } = this.relay;
    const { mayApplyTwice } = this;
    const ahead = await store.read(function* () {
      const { waiting, dead } = yield* lookAhead(write);
      return { dead, waiting: waiting || (mayApplyTwice && (yield* findDuplicate(write)) !== undefined) };
    });
    if (ahead.waiting) return 'behind';
    if (!ahead.dead) return CLEAR;
    // Dead letters are marked before the write is sent, so that a crash can't leave them looking safe to retry.
    return store.write(keyLocks(write), function* (): Steps<Clearance> {
      if ((yield* lookAhead(write)).waiting) return 'behind';
      return { lastDeadId: yield* countOvertaking(write, Number.MAX_SAFE_INTEGER, 1) };
    });
  }

  private async sendLive(write: NewWrite, limits: CallerLimits, lastDeadId: number): Promise<Answer> {
    const { relay, operation } = this;
    const { guard, idempotent } = operation;
    const attempt = new WriteAttempt(guard.name, write.idempotency_key, operation.keyHeader);
    const sentAtMs = guard.clock.now();
    // The work gets a copy of the arguments as they were at the call, just as it would from the outbox.
    const call = await operation.execute(decode(write.args) as unknown[], limits, { write: attempt });
    if (call.ok && call.verdict === 'success') relay.onAccepted(write.operation, sentAtMs, 'live');
    else if (lastDeadId > 0 && !(call.ran && mayBeApplied({ call, write: attempt }))) {
      // The write was not applied, so undo the mark that `clearanceOf` put on the dead letters. If this fails, retrying
      // them merely needs `force`.
      await relay.store.write(keyLocks(write), () => countOvertaking(write, lastDeadId + 1, -1)).catch(() => {});
    }

    if (!call.needsFallback && !(await this.isInconclusive(write, call, attempt))) {
      if (call.ok) return { source: 'live', value: call.value };
      throw call.value;
    }
    const cause = call.ok ? new UpstreamFailedError(guard.name, call.status, call.value) : call.value;
    const result = { call, write: attempt };
    const sent = call.ran && (refusalOfClient(result) ? mayBeApplied(result) : attempt.mayHaveSent(cause));
    if (sent && !idempotent) {
      const problem = attempt.missingProof
        ? `so it was not queued: ${attempt.missingProof.problem}; if that answer means success, say so in classify`
        : 'so it was not queued; if the upstream honours keys, declare it idempotent: true';
      throw this.inDoubt(write, problem, cause);
    }
    return this.enqueue(write, {
      tried: true,
      cause,
      suspect: call.ran && !attempt.couldNotConnect(cause) ? 1 : 0,
      may_be_applied: sent ? 1 : 0,
      first_sent_after: Math.floor(sentAtMs - guard.clock.now()),
      waitMs: askedWaitMs(call),
    });
  }

  /**
   * Whether the upstream's refusal leaves open that the write is applied anyway: by an earlier attempt of this call, by
   * a copy with the same idempotency key that is in the outbox or, if it only lost a race, by another try.
   */
  private async isInconclusive(write: NewWrite, call: ExecutionResult, attempt: WriteAttempt): Promise<boolean> {
    if (!this.operation.idempotent || call.verdict !== 'ignored') return false;
    const result = { call, write: attempt };
    const kind = refusalOfClient(result)?.kind;
    if (kind === undefined ? !INCONCLUSIVE.has(statusOfWrite(result)) : kind === 'invalid') return false;
    if (attempt.sentEarlier || kind === 'contention') return true;
    if (write.own_key === 0) return false;
    return (await this.relay.store.read(() => findDuplicate(write)).catch(() => undefined)) === 'queued';
  }

  private async enqueue(write: NewWrite, failure: Failure): Promise<Answer> {
    const { guard, store, settings, limiter } = this.relay;
    const { cause } = failure;
    let value: unknown;
    try {
      // Call `provisional` before storing the write. If it threw afterwards, the caller would get an error for a write
      // that will still be sent.
      value = await within(guard.clock, settings.timeout, this.settings.provisional(write));
    } catch (error) {
      if (failure.may_be_applied) {
        throw this.inDoubt(write, 'and was not queued: provisional() failed', withCause(error, cause));
      }
      guard.fellBack(write.operation, 'failed', cause);
      throw withCause(error, cause);
    }

    let result: EnqueueResult;
    try {
      result = await store.write(keyLocks(write), (sizes) => enqueue(write, failure, settings.maxWrites, sizes));
    } catch (error) {
      const { message, mayBeStored } = error as OutboxError;
      if (mayBeStored) throw this.inDoubt(write, `or may yet be, since it may have been queued: ${message}`, cause);
      throw this.notStored(write, 'unavailable', message, failure);
    }
    if (result !== 'queued') throw this.errorOf(result, write, failure);

    if (!failure.tried) limiter.addCredit();
    this.relay.wake();
    guard.fellBack(write.operation, 'queued', cause);
    return { source: 'queued', value, cause, idempotencyKey: write.idempotency_key };
  }

  private errorOf(result: Exclude<EnqueueResult, 'queued'>, write: NewWrite, failure: Failure): Error {
    if (result === 'in-doubt') {
      const problem = 'by an earlier call with its key; settle that one with `switchgear outbox`';
      return this.inDoubt(write, problem, failure.cause);
    }
    const problem =
      result === 'full'
        ? `the outbox is full (maxWrites is ${this.relay.settings.maxWrites}); see what it holds with \`switchgear outbox\``
        : 'the outbox holds its idempotency key, for other arguments or as a dead letter; give each write its own';
    return this.notStored(write, result, problem, failure);
  }

  /** The error for a write that the outbox didn't take. It never says "not sent" of one that may have been. */
  private notStored(write: NewWrite, reason: NotQueuedReason, problem: string, failure: Failure): Error {
    if (!failure.may_be_applied) return this.notQueued(reason, problem, failure);
    return this.inDoubt(write, `and was not queued: ${problem}`, failure.cause);
  }

  private notQueued(reason: NotQueuedReason, problem: string, { cause }: Failure): Error {
    const { guard, operation } = this.operation;
    guard.fellBack(operation, 'failed', cause);
    return new NotQueuedError(guard.name, operation, reason, problem, cause);
  }

  private inDoubt(write: NewWrite, problem: string, cause: unknown): Error {
    const { guard, operation } = this.operation;
    guard.fellBack(operation, 'failed', cause);
    return new WriteInDoubtError(guard.name, operation, write.idempotency_key, problem, cause);
  }
}
