/** Where a command writes: results to `out`, progress and warnings to `err`. Each call is a line or several. */
export interface Terminal {
  out(text: string): void;
  err(text: string): void;
  /** Says what is being worked on, if a person is watching. */
  progress?(text: string): void;
}

/** A request that can't be carried out as given. The message says why, and the way out. */
export class UsageError extends Error {
  override readonly name: string = 'UsageError';
}
