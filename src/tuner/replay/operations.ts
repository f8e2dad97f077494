import { completeTimeout, type TimeoutSettings } from '../../core/settings.ts';
import { NO_OPERATION, type Trace } from '../base/trace.ts';
import type { Replayable } from './replayable.ts';

/** What a call of one operation brings to the gate. */
export interface ReplayedOperation {
  readonly name: string;
  /** Set if it has timeouts of its own. */
  readonly timeout: TimeoutSettings | undefined;
}

/**
 * A trace's operations by their number, as a program with these settings would name them. A name that was made from a
 * path is known to the program only if the settings have it. Another library's gate knows no operations.
 */
export function operationsIn(
  { operations = [], operationsFromPaths }: Trace,
  settings: Replayable,
): (ReplayedOperation | undefined)[] {
  if (settings.gate !== undefined) return [];
  const configured = new Map(Object.entries(settings.operations ?? {}));
  return operations.map((name, number) => {
    const own = configured.get(name)?.timeout;
    if (number === NO_OPERATION || (operationsFromPaths && own === undefined)) return undefined;
    return { name, timeout: own && completeTimeout(own, settings.timeout) };
  });
}
