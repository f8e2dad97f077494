import type { AutoBreakerSettings, CooldownSettings } from '../../core/settings.ts';
import type { Derived } from '../base/reason.ts';

/** The limits that a user has put on a self-tuning breaker or bulkhead. The fixed numbers that replace it keep to them. */
export interface Bounds {
  /** The floor and the ceiling of the breaker's waits. */
  readonly cooldown?: AutoBreakerSettings['cooldown'];
  /** The ceiling of the calls that may run at once. */
  readonly slots?: number | undefined;
}

/** A cooldown whose every wait, with its jitter, lies within the bounds. */
export function cooldownWithin(cooldown: CooldownSettings, bounds: Bounds | undefined): CooldownSettings {
  const { initial: floorMs = 0, max: ceilingMs = Number.POSITIVE_INFINITY } = bounds?.cooldown ?? {};
  const within = (ms: number): number => Math.min(Math.max(ms, floorMs), ceilingMs);
  const [initial, max] = [within(cooldown.initial), within(cooldown.max)];
  // A fixed breaker adds its jitter on top of `max`.
  const jitter = max * (1 + cooldown.jitter) > ceilingMs ? 0 : cooldown.jitter;
  return { ...cooldown, initial, max, jitter };
}

/** The bulkhead's size, lowered to the ceiling if it is above it. */
export function slotsWithin(slots: Derived<number>, bounds: Bounds | undefined): Derived<number> {
  const ceiling = bounds?.slots;
  if (ceiling === undefined || slots.value <= ceiling) return slots;
  const text = `the ceiling that the self-tuning bulkhead was given; otherwise it would be ${slots.value}`;
  return { value: ceiling, basis: 'stated', text };
}
