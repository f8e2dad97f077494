import { brand, SwitchgearError } from '../runtime/errors/errors.ts';

/** Why a write could not be queued. */
export type NotQueuedReason = 'full' | 'unavailable' | 'unstorable' | 'key-in-use' | 'deadline';

/** A write was neither sent nor queued, so it is safe to try again. `cause` is why it was not sent, if it was tried. */
export class NotQueuedError extends SwitchgearError {
  declare readonly code: 'NOT_QUEUED';
  readonly reason: NotQueuedReason;

  constructor(dependency: string, operation: string, reason: NotQueuedReason, problem: string, cause?: unknown) {
    const options = cause === undefined ? undefined : { cause };
    super('NOT_QUEUED', dependency, `${operation} was neither sent nor queued: ${problem}`, options);
    this.reason = reason;
  }
}

/** A write may have been applied, or may yet be. Ask the upstream, or send it again only under the same key. */
export class WriteInDoubtError extends SwitchgearError {
  declare readonly code: 'WRITE_IN_DOUBT';
  readonly idempotencyKey: string;

  constructor(dependency: string, operation: string, idempotencyKey: string, problem: string, cause: unknown) {
    super('WRITE_IN_DOUBT', dependency, `${operation} may have been sent, ${problem}`, { cause });
    this.idempotencyKey = idempotencyKey;
  }
}

/** The upstream refused a queued write for good. `cause` is what the work threw, or an error with what it returned. */
export class WriteRefusedError extends SwitchgearError {
  declare readonly code: 'WRITE_REFUSED';
  readonly status: number | undefined;
  /** Whether an earlier attempt got no clear answer, so that the refusal may not be the whole story. */
  readonly mayBeApplied: boolean;

  constructor(
    dependency: string,
    operation: string,
    refusal: { status: number | undefined; problem: string; mayBeApplied: boolean },
    cause?: unknown,
  ) {
    const options = cause === undefined ? undefined : { cause };
    super('WRITE_REFUSED', dependency, `${operation} was refused for good: ${refusal.problem}`, options);
    this.status = refusal.status;
    this.mayBeApplied = refusal.mayBeApplied;
  }
}

/** A second request would have carried a write's key, and the upstream might have taken it for the first. It was not sent. */
export class SecondWriteError extends SwitchgearError {
  declare readonly code: 'SECOND_WRITE';

  constructor(dependency: string, header: string) {
    const wayOut = `set that header on each, from the context's idempotencyKey, or give keyHeader: false`;
    super('SECOND_WRITE', dependency, `two write requests of one operation can't share its ${header}; ${wayOut}`);
  }
}

brand({ NotQueuedError, WriteInDoubtError, WriteRefusedError, SecondWriteError });
