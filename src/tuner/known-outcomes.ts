import { CODE, type Trace } from './trace.ts';

/**
 * Takes each refused call to have ended like the next call that was sent. An outage then ends with its last failure,
 * and the time that a breaker stayed open after it is never mistaken for more outage.
 */
export function withKnownOutcomes(trace: Trace): Trace {
  if (!trace.outcome.includes(CODE.refused)) return trace;
  const outcome = trace.outcome.slice();
  const durationMs = trace.durationMs.slice();
  const isKnown = (code: number | undefined): boolean => code !== CODE.refused && code !== CODE.cancelled;
  let model = outcome.findLastIndex(isKnown);
  for (let index = trace.length - 1; index >= 0; index--) {
    if (isKnown(outcome[index])) model = index;
    else if (outcome[index] === CODE.refused) {
      outcome[index] = outcome[model] ?? CODE.cancelled;
      durationMs[index] = durationMs[model] ?? 0;
    }
  }
  return { ...trace, outcome, durationMs };
}
