import { answerTimeoutMs, type Settings } from '../../core/settings.ts';
import { at, isGood, type Trace } from '../base/trace.ts';

/**
 * The good calls that the dependency's own timeouts would cut, where the operations' names were made from paths. A
 * replay gives each call its name, but the program may not do so yet.
 */
export function cutUnlessNamed(trace: Trace, { timeout, operations }: Settings): number {
  if (!trace.operationsFromPaths || operations === undefined) return 0;
  const limitMs = answerTimeoutMs(timeout);
  let cut = 0;
  for (let index = 0; index < trace.length; index++)
    if (isGood(trace.outcome[index]) && at(trace.durationMs, index) > limitMs) cut++;
  return cut;
}
