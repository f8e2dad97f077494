import { causesOf } from './causes.ts';

/** For work to throw when it failed before sending its write. The write may then be retried or queued. */
export class NotSentError extends Error {
  override readonly name: string = 'NotSentError';
  readonly code = 'NOT_SENT';

  constructor(cause: unknown) {
    super('the write was not sent', { cause });
  }
}

/** Whether an error, or one of its causes, is a `NotSentError`. */
export function saysNotSent(error: unknown): boolean {
  return causesOf(error).some((link) => 'code' in link && link.code === 'NOT_SENT');
}
