/** An outbox's resolved options, with durations in milliseconds. */
export interface OutboxSettings {
  readonly maxWrites: number;
  readonly maxWriteBytes: number;
  readonly rate: number;
  readonly backoff: { readonly initial: number; readonly max: number };
  readonly timeout: number;
}
