import { brandAcrossBuilds } from '../../config/brand.ts';

/** An outbox's store can't be opened, read or written. The message names it, the cause and the way out. */
export class OutboxError extends Error {
  override readonly name: string = 'OutboxError';
  readonly code = 'OUTBOX_UNAVAILABLE';
  /** Whether the change may have been stored all the same, as when a connection is lost in mid-commit. */
  readonly mayBeStored: boolean;

  constructor(message: string, { cause, mayBeStored = false }: { cause?: unknown; mayBeStored?: boolean } = {}) {
    super(message, cause === undefined ? undefined : { cause });
    this.mayBeStored = mayBeStored;
  }
}

brandAcrossBuilds(OutboxError, 'OutboxError');
