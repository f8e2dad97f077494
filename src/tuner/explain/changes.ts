import type { Settings } from '../../core/settings.ts';
import type { Reason } from '../base/reason.ts';
import { pathsIn, valueAt } from '../plan/paths.ts';
import { isUntuned } from '../plan/untuned.ts';

/** One value that differs from the current settings. Durations are milliseconds. */
export interface Change {
  /** As in `Tuning.reasons`. */
  readonly path: string;
  /** Undefined if the current settings have no such value, or no limit. */
  readonly from: number | string | undefined;
  /** Undefined if the value is dropped. */
  readonly to: number | string | undefined;
  readonly reason: Reason;
}

/** The tuned values that differ from `current`. A change of mode stands for the numbers that it drops. */
export function changesFrom(
  current: Settings | undefined,
  settings: Settings,
  reasons: Readonly<Record<string, Reason>>,
): Change[] {
  if (current === undefined) return [];
  const window = reasons['breaker.window.calls'] ?? reasons['breaker.window.time'];
  const slow: Reason = { basis: 'measured', text: 'a slow-call threshold would spare no calls' };
  const dropped = (settings.breaker.mode === 'auto' ? [] : pathsIn(current.breaker, 'breaker.'))
    .filter((path) => /^breaker\.(window\.(calls|time)|slow\.)/.test(path) && !isUntuned(path.split('.')))
    .map((path): [string, Reason | undefined] => [path, path.includes('slow') ? slow : window]);
  return Object.entries({ ...reasons, ...Object.fromEntries(dropped.filter(([path]) => !(path in reasons))) }).flatMap(
    ([path, reason]) => {
      const [from, to] = [written(current, path), written(settings, path)];
      return from === to || reason === undefined ? [] : [{ path, from, to, reason }];
    },
  );
}

function written(settings: Settings, path: string): Change['from'] {
  const value = valueAt(settings, path) as Change['from'];
  if (path.endsWith('.mode')) return value ?? 'fixed';
  return value === Number.POSITIVE_INFINITY ? undefined : value;
}
