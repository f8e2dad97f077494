import type { BackoffSettings } from '../core/settings.ts';

/** An outbox's resolved options, with durations in milliseconds. */
export interface OutboxSettings {
  readonly maxWrites: number;
  readonly maxWriteBytes: number;
  readonly rate: number;
  readonly backoff: BackoffSettings;
  readonly timeout: number;
}
