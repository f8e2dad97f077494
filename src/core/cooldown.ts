import type { CooldownSettings } from './settings.ts';

/**
 * The wait before the next probes: capped exponential back-off. Jitter is added after the cap, so that instances that
 * reach the cap still spread out.
 */
export function cooldownMs(settings: CooldownSettings, failedRounds: number, random: number): number {
  const backedOffMs = Math.min(settings.initial * settings.factor ** failedRounds, settings.max);
  return backedOffMs * (1 + settings.jitter * random);
}
