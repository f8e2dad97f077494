import type { Fault } from '../../clients/fault.ts';

/** An attempt that didn't deliver its write. */
export interface Failure {
  readonly cause: unknown;
  readonly status: number | undefined;
  /** Set if a database, AWS or gRPC refused the write. */
  readonly fault: Fault | undefined;
  /** The failure in one line, for the person who lists the outbox. */
  readonly problem: string;
  /** Whether this attempt or an earlier one may have been applied. */
  readonly mayBeApplied: boolean;
  /**
   * False if a write that is not idempotent was refused by a client that we can't watch. Its work may have run other
   * statements first, so it is not sent again just to learn whether the refusal stands.
   */
  readonly mayConfirm: boolean;
}

/** What tells like refusals from others. A client's errors are alike if their code is, and a denial is taken as a 403. */
export function kindOf({ fault, status, cause, mayConfirm }: Failure): unknown {
  if (fault !== undefined) return fault.kind === 'forbidden' && mayConfirm ? 403 : fault.code;
  return status ?? (cause as { code?: unknown } | undefined)?.code;
}

/** Whether an earlier attempt, had it been applied, would explain the refusal: the row is there already, or is gone. */
export function mayBeOwnDoing({ fault, mayBeApplied }: Failure): boolean {
  return mayBeApplied && (fault?.kind === 'conflict' || fault?.kind === 'missing');
}
