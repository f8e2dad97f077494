import { type CallerLimits, checkLimits, timeLeftMs } from '../runtime/call/limits.ts';
import type { Sourced } from '../runtime/call/strategy.ts';
import { withCause } from '../runtime/errors/causes.ts';
import { ClosedError } from '../runtime/errors/errors.ts';
import { decode, NotPlainData } from '../runtime/platform/plain-data.ts';
import { within } from '../runtime/platform/within.ts';
import type { OutboxError } from './database.ts';
import { NotQueuedError, type NotQueuedReason, WriteInDoubtError } from './errors.ts';
import type { QueuedOperation } from './lease.ts';
import { add, type EnqueueResult, findDuplicate, type History, keyIsWaiting, type NewWrite } from './lifecycle.ts';
import { type KeyOptions, newWrite } from './new-write.ts';
import type { Relay } from './relay.ts';
import { Write } from './write-attempt.ts';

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

const UNTRIED: Failure = { tried: false, suspect: 0, may_be_applied: 0 };

/** Takes one operation's writes from their callers: each is sent live, or stored, or refused with an error that says which. */
export class Producer {
  private readonly relay: Relay;
  private readonly sender: QueuedOperation;
  private readonly settings: ProducerSettings;

  constructor(relay: Relay, sender: QueuedOperation, settings: ProducerSettings) {
    this.relay = relay;
    this.sender = sender;
    this.settings = settings;
  }

  async accept(args: unknown[], limits: CallerLimits): Promise<Answer> {
    const { guard, mutex } = this.relay;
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
      const behind = this.mayHavePredecessor(write) && (await this.hasPredecessor(write, answerByMs));
      signal?.throwIfAborted();
      const nowMs = guard.clock.now();
      // A line that has moved this slowly is no place to keep callers, and a shortened attempt might end in doubt.
      const late = nowMs - calledAtMs > guard.settings.timeout.total;
      if (behind || late || guard.closed) return await this.enqueue(write, UNTRIED);
      return await this.send(write, { signal, deadline: deadline === undefined ? undefined : answerByMs - nowMs });
    } finally {
      if (key !== null) mutex.pass(key);
    }
  }

  private async awaitTurn(key: string, signal: AbortSignal | undefined, budgetMs: number): Promise<void> {
    const { guard, settings, mutex } = this.relay;
    // A line lasts longer than this only when the store is in trouble.
    const patienceMs = 2 * (guard.settings.timeout.total + settings.timeout);
    const limitMs = Math.min(budgetMs, patienceMs);
    if (await mutex.wait(key, signal, limitMs)) return;
    const [reason, problem] =
      limitMs < patienceMs
        ? (['deadline', "the caller's deadline passed behind an earlier write of its ordering key"] as const)
        : (['unavailable', "earlier writes of its ordering key are still waiting for the outbox's store"] as const);
    throw this.notQueued(reason, problem, UNTRIED);
  }

  /** Arguments are checked on every call, so that what can't be queued is found before an outage, and before it is sent. */
  private prepare(args: unknown[]): NewWrite {
    try {
      return newWrite(this.sender, args, this.settings, this.relay.settings.maxWriteBytes);
    } catch (error) {
      if (!(error instanceof NotPlainData)) throw error;
      throw this.notQueued(
        'unstorable',
        `its arguments can't be stored: ${error.message}; pass small, plain data`,
        UNTRIED,
      );
    }
  }

  /** Other writes never wait for the store while the upstream is well. */
  private mayHavePredecessor(write: NewWrite): boolean {
    return write.ordering_key !== null || this.mayRepeat;
  }

  /** Whether a caller can give one key twice to an upstream that might apply both. */
  private get mayRepeat(): boolean {
    return this.settings.idempotencyKey !== undefined && !this.sender.idempotent;
  }

  private async hasPredecessor(write: NewWrite, answerByMs: number): Promise<boolean> {
    const { mayRepeat } = this;
    const { guard, store } = this.relay;
    const read = store.read(function* () {
      return (yield* keyIsWaiting(write)) || (mayRepeat && (yield* findDuplicate(write)) !== undefined);
    });
    try {
      return await (Number.isFinite(answerByMs)
        ? within(guard.clock, Math.ceil(answerByMs - guard.clock.now()), read)
        : read);
    } catch (error) {
      const problem = `the outbox can't say whether an earlier write is waiting: ${(error as Error).message}`;
      throw this.notQueued(guard.clock.now() < answerByMs ? 'unavailable' : 'deadline', problem, UNTRIED);
    }
  }

  /** The work gets a copy of the arguments as they were at the call, just as it would from the outbox. */
  private async send(write: NewWrite, limits: CallerLimits): Promise<Answer> {
    const attempt = new Write(this.sender.guard.name, write.idempotency_key, this.sender.keyHeader);
    const report = await this.sender.execute(decode(write.args) as unknown[], limits, { write: attempt });
    if (report.ok) return { source: 'live', value: report.value };
    const cause = report.value;
    if (!report.needsFallback) throw cause;
    const sent = report.ran && attempt.mayHaveSent(cause);
    if (sent && !this.sender.idempotent) {
      const problem = 'so it was not queued; if the upstream honours keys, declare it idempotent: true';
      throw this.inDoubt(write, problem, cause);
    }
    const suspect = report.ran && !attempt.couldNotConnect(cause);
    return this.enqueue(write, { tried: true, cause, suspect: suspect ? 1 : 0, may_be_applied: sent ? 1 : 0 });
  }

  private async enqueue(write: NewWrite, failure: Failure): Promise<Answer> {
    const { guard, store, settings, limiter } = this.relay;
    const { cause } = failure;
    const idempotencyKey = write.idempotency_key;
    let value: unknown;
    try {
      // First, so that a write is never queued behind its caller's back.
      value = await within(guard.clock, settings.timeout, this.settings.provisional(write));
    } catch (error) {
      if (failure.may_be_applied)
        throw this.inDoubt(write, 'and was not queued: provisional() failed', withCause(error, cause));
      guard.fellBack(write.operation, 'failed', cause);
      throw withCause(error, cause);
    }

    let admission: EnqueueResult;
    try {
      admission = await store.write((sizes) => add(write, failure, settings.maxWrites, sizes));
    } catch (error) {
      const { message, mayBeStored } = error as OutboxError;
      if (mayBeStored) throw this.inDoubt(write, `or may yet be, since it may have been queued: ${message}`, cause);
      throw this.refusal(write, 'unavailable', message, failure);
    }
    if (admission !== 'queued') throw this.turnedDown(write, admission, failure);

    if (!failure.tried) limiter.heldBack();
    this.relay.wake();
    guard.fellBack(write.operation, 'queued', cause);
    return { source: 'queued', value, cause, idempotencyKey };
  }

  private turnedDown(write: NewWrite, admission: Exclude<EnqueueResult, 'queued'>, failure: Failure): Error {
    if (admission === 'in-doubt') {
      return this.inDoubt(
        write,
        'by an earlier call with its key; settle that one with `switchgear outbox`',
        failure.cause,
      );
    }
    const problem =
      admission === 'full'
        ? `the outbox is full (maxWrites is ${this.relay.settings.maxWrites}); see what it holds with \`switchgear outbox\``
        : 'the outbox holds its idempotency key, for other arguments or as a dead letter; give each write its own';
    return this.refusal(write, admission, problem, failure);
  }

  /** The error for a write that the outbox didn't take. It never says "not sent" of one that may have been. */
  private refusal(write: NewWrite, reason: NotQueuedReason, problem: string, failure: Failure): Error {
    if (!failure.may_be_applied) return this.notQueued(reason, problem, failure);
    return this.inDoubt(write, `and was not queued: ${problem}`, failure.cause);
  }

  private notQueued(reason: NotQueuedReason, problem: string, { cause }: Failure): Error {
    const { guard, operation } = this.sender;
    guard.fellBack(operation, 'failed', cause);
    return new NotQueuedError(guard.name, operation, reason, problem, cause);
  }

  private inDoubt(write: NewWrite, problem: string, cause: unknown): Error {
    const { guard, operation } = this.sender;
    guard.fellBack(operation, 'failed', cause);
    return new WriteInDoubtError(guard.name, operation, write.idempotency_key, problem, cause);
  }
}
