import { isMapping } from '../../config/changes.ts';
import { DEFAULTS } from '../../config/defaults.ts';
import { fileEntrySchema } from '../../config/http-schema.ts';
import { checkOptions } from '../../config/resolve.ts';
import type { FixedBreakerSettings } from '../../core/settings.ts';
import type { Derived } from '../base/reason.ts';
import { pathsIn, splitPath, valueAt, withValue } from './paths.ts';
import type { PlannedTimeouts } from './timeouts.ts';

/** Values that are not the search's to choose, by their path. Durations are milliseconds. */
export type Pins = Readonly<Record<string, unknown>>;

/** The reason for a pinned value. */
export const PINNED = { basis: 'stated', text: 'pinned, so it stays' } as const;

/** Checks the user's pins, and converts their durations. A pinned group stands for each value in it. */
export function checkPins(pinned: Pins = {}): Pins {
  const given = Object.entries(pinned).flatMap(([path, value]): [string, unknown][] => {
    if (isMapping(value)) return pathsIn(value).map((inner) => [`${path}.${inner}`, valueAt(value, inner)]);
    return value === undefined ? [] : [[path, value]];
  });
  // The schema requires these two, which need not be pinned.
  const required = { timeout: { total: 1 }, breaker: { slow: { after: 1 } } };
  const options = given.reduce<unknown>((all, [path, value]) => withValue(all, splitPath(path), value), required);
  const checked = checkOptions('pinned', fileEntrySchema, options);
  return Object.fromEntries(given.map(([path]) => [path, valueAt(checked, path)]));
}

/** Whether any pin's path begins with one of these. */
export function pinsAny(pins: Pins, ...prefixes: readonly string[]): boolean {
  return Object.keys(pins).some((path) => prefixes.some((prefix) => path.startsWith(prefix)));
}

/** Timeouts with their pins. Where a pin puts a phase above its total, the one that isn't pinned gives way. */
export function pinTimeouts(planned: PlannedTimeouts, pins: Pins): PlannedTimeouts {
  const timeouts: Record<string, Derived<number>> = { ...planned };
  for (const [path, value] of Object.entries(pins))
    if (/^(timeout|operations)\./.test(path)) timeouts[path] = { ...PINNED, value: value as number };
  for (const [path, phase] of Object.entries(timeouts)) {
    const totalPath = path.replace(/\w+$/, 'total');
    const total = timeouts[totalPath];
    if (total === undefined || phase.value <= total.value) continue;
    if (!(path in pins))
      timeouts[path] = { value: total.value, basis: 'stated', text: 'all that the pinned total leaves' };
    else if (!(totalPath in pins))
      timeouts[totalPath] = { value: phase.value, basis: 'stated', text: `room for the pinned ${path}` };
  }
  return timeouts;
}

/** A fixed breaker with its pins. A value that isn't pinned gives way to one that it would contradict. */
export function pinBreaker(given: FixedBreakerSettings, pins: Pins): FixedBreakerSettings {
  const own = Object.entries(pins).filter(([path]) => path.startsWith('breaker.') && path !== 'breaker.mode');
  if (own.length === 0) return given;
  const base = pinsAny(pins, 'breaker.window.calls', 'breaker.window.time') ? { ...given, window: {} } : given;
  const { slow, ...breaker } = own.reduce<unknown>(
    (all, [path, value]) => withValue(all, splitPath(path).slice(1), value),
    base,
  ) as FixedBreakerSettings;
  let { window, minCalls, cooldown } = breaker;
  if ('calls' in window && minCalls > window.calls && 'breaker.minCalls' in pins) window = { calls: minCalls };
  if ('calls' in window) [window, minCalls] = [{ calls: window.calls }, Math.min(minCalls, window.calls)];
  if (cooldown.max < cooldown.initial) {
    const ms = 'breaker.cooldown.initial' in pins ? cooldown.initial : cooldown.max;
    cooldown = { ...cooldown, initial: ms, max: ms };
  }
  const slowCalls =
    slow?.after === undefined ? {} : { slow: { after: slow.after, rate: slow.rate ?? DEFAULTS.slowRate } };
  return { ...breaker, window, minCalls, cooldown, ...slowCalls };
}
