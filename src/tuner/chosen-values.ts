import { formatDuration } from '../config/duration.ts';
import type { Reason } from './base/reason.ts';
import { isDurationPath, splitPath, valueAt } from './plan/paths.ts';
import type { Tuning } from './tune.ts';

/** One value that the tuner chose, as a person would write it. */
export interface ChosenValue {
  readonly path: readonly string[];
  readonly value: string | number;
  readonly reason: Reason;
}

/** Lists a tuning's values in the order of the options, each beside its reason. */
export function chosenValues({ settings, reasons }: Tuning): ChosenValue[] {
  return Object.entries(reasons).map(([key, reason]) => {
    const value = valueAt(settings, key) as string | number;
    return { path: splitPath(key), value: isDurationPath(key) ? formatDuration(value as number) : value, reason };
  });
}
