import type { FixedSettings, Settings } from '../../core/settings.ts';
import type { ReplayedCall, ReplayGate, ReplayHost } from './replay-gate.ts';

/** Fixed settings to replay. If another library would run them, `gate` makes the model of that library. */
export interface FixedReplayable extends FixedSettings {
  readonly gate?: <Call extends ReplayedCall>(
    settings: FixedSettings,
    host: ReplayHost,
    nowMs: number,
  ) => ReplayGate<Call>;
}

/** Settings to replay. Only Switchgear's own library can run a self-tuning breaker. */
export type Replayable = FixedReplayable | (Settings & { readonly gate?: undefined });

/** Whether the breaker runs on given numbers. */
export function hasFixedBreaker(settings: Replayable): settings is FixedReplayable {
  return settings.breaker.mode !== 'auto';
}

/** Whether the breaker or the bulkhead works out its own numbers. */
export function tunesItself({ breaker, bulkhead }: Settings): boolean {
  return breaker.mode === 'auto' || bulkhead.mode === 'auto';
}
