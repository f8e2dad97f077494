import { randomUUID } from 'node:crypto';
import { quote } from '../../config/fields.ts';
import { type CallerLimits, checkLimits, timeLeftMs } from '../../runtime/call-options.ts';
import { withCause } from '../../runtime/default-fallback.ts';
import { ClosedError } from '../../runtime/errors.ts';
import { encode, NotPlainData } from '../../runtime/plain-data.ts';
import { Report, type Sourced } from '../../runtime/strategy.ts';
import { Write } from '../../runtime/write.ts';
import { NotQueuedError, type NotQueuedReason, WriteInDoubtError } from '../../runtime/write-errors.ts';
import type { OutboxError } from './database.ts';
import type { QueuedWrite, Sender } from './delivery.ts';
import type { Lane } from './lane.ts';
import { type Admission, add, admissionOfTwin, keyIsWaiting, type NewWrite } from './lifecycle.ts';

/** How an operation's writes are keyed, and what its caller is given for one that is queued. */
export interface IntakeSettings {
  readonly idempotencyKey?: ((...args: unknown[]) => unknown) | undefined;
  readonly orderingKey?: ((...args: unknown[]) => unknown) | undefined;
  provisional(write: QueuedWrite<unknown[]>): unknown;
}

type Answer = Sourced<unknown, unknown, 'queued'>;

/** Why a write is to be queued, if it was tried, and whether it may have reached the upstream then. */
interface Failure {
  readonly cause?: unknown;
  readonly sent: boolean;
}

const UNTRIED: Failure = { sent: false };
const KEYS = {
  idempotencyKey: { pattern: /^[!-~]{1,255}$/, shape: '1 to 255 visible ASCII characters, as a header needs' },
  orderingKey: { pattern: /^[^\p{Cc}\p{Cs}]{1,255}$/u, shape: '1 to 255 characters, with no control character' },
};

/** Takes one operation's writes from their callers: each is sent live, or stored, or refused with an error that says which. */
export class Intake {
  private readonly lane: Lane;
  private readonly sender: Sender;
  private readonly settings: IntakeSettings;

  constructor(lane: Lane, sender: Sender, settings: IntakeSettings) {
    this.lane = lane;
    this.sender = sender;
    this.settings = settings;
  }

  async accept(args: unknown[], limits: CallerLimits): Promise<Answer> {
    const { guard, turns } = this.lane;
    const { signal, deadline } = limits;
    checkLimits(guard.name, limits);
    if (guard.closed) throw new ClosedError(guard.name);
    signal?.throwIfAborted();
    const write = this.prepare(args);
    const calledAtMs = guard.clock.now();
    const budgetMs = deadline === undefined ? undefined : timeLeftMs(guard.name, deadline);
    const key = write.ordering_key;
    if (key !== null) await this.awaitTurn(key, signal ?? undefined, budgetMs);
    try {
      if (this.mayHavePredecessor(write) && (await this.hasPredecessor(write)))
        return await this.enqueue(write, args, UNTRIED);
      const waitedMs = guard.clock.now() - calledAtMs;
      // A line that has moved this slowly is no place to keep callers, and a shortened attempt might end in doubt.
      if (waitedMs > guard.settings.timeout.total || guard.closed) return await this.enqueue(write, args, UNTRIED);
      return await this.send(write, args, {
        signal,
        deadline: budgetMs === undefined ? undefined : budgetMs - waitedMs,
      });
    } finally {
      if (key !== null) turns.pass(key);
    }
  }

  private async awaitTurn(key: string, signal: AbortSignal | undefined, budgetMs: number | undefined): Promise<void> {
    const { guard, settings, turns } = this.lane;
    // A line lasts longer than this only when the store is in trouble.
    const patienceMs = 2 * (guard.settings.timeout.total + settings.timeout);
    const limitMs = Math.min(budgetMs ?? patienceMs, patienceMs);
    if (await turns.wait(key, signal, limitMs)) return;
    const [reason, problem] =
      limitMs < patienceMs
        ? (['deadline', "the caller's deadline passed behind an earlier write of its ordering key"] as const)
        : (['unavailable', "earlier writes of its ordering key are still waiting for the outbox's store"] as const);
    throw this.notQueued(reason, problem, UNTRIED);
  }

  /** Arguments are checked on every call, so that what can't be queued is found before an outage, and before it is sent. */
  private prepare(args: unknown[]): NewWrite {
    const { guard, operation } = this.sender;
    const { maxWriteBytes } = this.lane.settings;
    let text: string;
    try {
      text = encode(args);
    } catch (error) {
      if (!(error instanceof NotPlainData)) throw error;
      throw this.notQueued('unstorable', `its arguments can't be stored: ${error.message}; pass plain data`, UNTRIED);
    }
    if (Buffer.byteLength(text) > maxWriteBytes) {
      const problem = `its arguments take over ${maxWriteBytes} bytes; pass a reference, or raise maxWriteBytes`;
      throw this.notQueued('unstorable', problem, UNTRIED);
    }
    return {
      dependency: guard.name,
      operation,
      idempotency_key: this.keyOf('idempotencyKey', args) ?? randomUUID(),
      own_key: this.settings.idempotencyKey === undefined ? 0 : 1,
      ordering_key: this.keyOf('orderingKey', args) ?? null,
      args: text,
    };
  }

  private keyOf(option: keyof typeof KEYS, args: unknown[]): string | undefined {
    const pick = this.settings[option];
    if (pick === undefined) return undefined;
    const key = pick(...args);
    const { pattern, shape } = KEYS[option];
    const isText = typeof key === 'string' || typeof key === 'bigint' || Number.isFinite(key);
    if (isText && pattern.test(String(key))) return String(key);
    const { guard, operation } = this.sender;
    throw new TypeError(`${guard.name}: ${operation}: ${option} gave ${quote(key)}; return a number, or ${shape}`);
  }

  /** Other writes never wait for the store while the upstream is well. */
  private mayHavePredecessor(write: NewWrite): boolean {
    return write.ordering_key !== null || this.mayRepeat;
  }

  /** Whether a caller can give one key twice to an upstream that might apply both. */
  private get mayRepeat(): boolean {
    return this.settings.idempotencyKey !== undefined && !this.sender.idempotent;
  }

  private async hasPredecessor(write: NewWrite): Promise<boolean> {
    const { mayRepeat } = this;
    try {
      return await this.lane.store.read(function* () {
        return (yield* keyIsWaiting(write)) || (mayRepeat && (yield* admissionOfTwin(write)) !== undefined);
      });
    } catch (error) {
      const problem = `the outbox can't say whether an earlier write is waiting: ${(error as Error).message}`;
      throw this.notQueued('unavailable', problem, UNTRIED);
    }
  }

  private async send(write: NewWrite, args: unknown[], limits: CallerLimits): Promise<Answer> {
    const attempt = new Write(write.idempotency_key, this.sender.keyHeader);
    const report = new Report(attempt);
    try {
      return { source: 'live', value: await this.sender.call(args, limits, report) };
    } catch (cause) {
      if (!report.failed) throw cause;
      const sent = report.ran && attempt.mayBeSent(cause);
      if (!sent || this.sender.idempotent) return this.enqueue(write, args, { cause, sent });
      throw this.inDoubt(
        write,
        'so it was not queued; if the upstream honours keys, declare it idempotent: true',
        cause,
      );
    }
  }

  private async enqueue(write: NewWrite, args: unknown[], failure: Failure): Promise<Answer> {
    const { guard, store, settings, pace } = this.lane;
    const { cause } = failure;
    const idempotencyKey = write.idempotency_key;
    let value: unknown;
    try {
      // First, so that a write is never queued behind its caller's back.
      value = await this.settings.provisional({ args, idempotencyKey });
    } catch (error) {
      if (failure.sent) throw this.inDoubt(write, 'and was not queued: provisional() failed', withCause(error, cause));
      guard.fellBack(write.operation, 'failed', cause);
      throw withCause(error, cause);
    }

    let admission: Admission;
    try {
      admission = await store.write((sizes) => add(write, settings.maxWrites, sizes));
    } catch (error) {
      const { message, mayBeStored } = error as OutboxError;
      if (mayBeStored) throw this.inDoubt(write, `or may yet be, since it may have been queued: ${message}`, cause);
      throw this.refusal(write, 'unavailable', message, failure);
    }
    if (admission !== 'queued') throw this.turnedDown(write, admission, failure);

    if (failure === UNTRIED) pace.heldBack();
    this.lane.wake();
    guard.fellBack(write.operation, 'queued', cause);
    return { source: 'queued', value, cause, idempotencyKey };
  }

  private turnedDown(write: NewWrite, admission: Exclude<Admission, 'queued'>, failure: Failure): Error {
    if (admission === 'in-doubt') {
      return this.inDoubt(
        write,
        'by an earlier call with its key; settle that one with `switchgear outbox`',
        failure.cause,
      );
    }
    const problem =
      admission === 'full'
        ? `the outbox is full (maxWrites is ${this.lane.settings.maxWrites}); see what it holds with \`switchgear outbox\``
        : 'the outbox holds its idempotency key, for other arguments or as a dead letter; give each write its own';
    return this.refusal(write, admission, problem, failure);
  }

  /** The error for a write that the outbox didn't take. It never says "not sent" of one that may have been. */
  private refusal(write: NewWrite, reason: NotQueuedReason, problem: string, failure: Failure): Error {
    if (!failure.sent) return this.notQueued(reason, problem, failure);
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
