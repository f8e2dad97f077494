import type { BreakerSettings, CooldownSettings } from './settings.ts';

/**
 * The wait before the next probes: capped exponential back-off. Jitter is added after the cap, so that instances that
 * reach the cap still spread out.
 */
export function cooldownMs(settings: CooldownSettings, failedRounds: number, random: number): number {
  const backedOffMs = Math.min(settings.initial * settings.factor ** failedRounds, settings.max);
  return backedOffMs * (1 + settings.jitter * random);
}

/** The fixed breaker's default cooldown. */
export const DEFAULT_COOLDOWN: CooldownSettings = { initial: 30_000, factor: 2, max: 120_000, jitter: 0.1 };

/** How long to leave alone a dependency that has just failed, for work that is in no hurry. */
export function patientWaitMs({ cooldown }: BreakerSettings): number {
  return cooldown?.initial ?? Math.min(DEFAULT_COOLDOWN.initial, cooldown?.max ?? Number.POSITIVE_INFINITY);
}
