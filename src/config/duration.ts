/** A number of milliseconds, or a string with a unit such as `'800ms'`, `'1.5s'` or `'2m'`. */
export type Duration = number | string;

/** The longest duration that Node's timers can count, rounded down to whole days. */
export const MAX_DURATION_MS = 24 * 86_400_000;

const UNITS_MS: Readonly<Record<string, number>> = { ms: 1, s: 1000, sec: 1000, m: 60_000, min: 60_000, h: 3_600_000 };

/** The spellings of a duration. Letter case is spelt out because JSON Schema patterns take no flags. */
export const DURATION_PATTERN = /^\s*(\d+(?:\.\d+)?|\.\d+)\s*([mM][sS]|[sS](?:[eE][cC])?|[mM](?:[iI][nN])?|[hH])\s*$/;

/** Reads a duration as milliseconds; `NaN` if it is not one. */
export function parseDuration(duration: Duration): number {
  if (typeof duration === 'number') return duration;
  const [, amount, unit = ''] = DURATION_PATTERN.exec(duration) ?? [];
  // Rounding keeps '1.1s' from becoming 1100.0000000000002.
  return Math.round(Number(amount) * (UNITS_MS[unit.toLowerCase()] ?? Number.NaN) * 1000) / 1000;
}

/** Writes milliseconds as a short duration that reads back as the same value. */
export function formatDuration(ms: number): string {
  if (ms >= 60_000 && ms % 60_000 === 0) return `${ms / 60_000}m`;
  return ms >= 1000 && ms % 10 === 0 ? `${ms / 1000}s` : `${ms}ms`;
}

/** Whether the setting at a path such as `breaker.cooldown.initial` is a duration. */
export function isDurationSetting(path: string): boolean {
  return /^timeout\.|\.(?:time|after|initial|rampUp|maxWait|writeOffAfter)$|(?:cooldown|backoff)\.max$/.test(path);
}
