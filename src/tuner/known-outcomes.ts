import type { Incident } from './incidents.ts';
import { at, CODE, indexAt, isGood, type Trace } from './trace.ts';

const GOOD_MODELS = 200;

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
  // One call's duration for a whole cooldown of refusals would look like a slowdown, so good ones take turns.
  const goodMs: number[] = [];
  for (let index = trace.length - 1, seen = 0; index >= 0; index--) {
    if (isGood(outcome[index])) goodMs[seen++ % GOOD_MODELS] = at(durationMs, index);
    if (isKnown(outcome[index])) model = index;
    else if (outcome[index] === CODE.refused) {
      outcome[index] = outcome[model] ?? CODE.cancelled;
      durationMs[index] =
        (isGood(outcome[model]) ? goodMs[index % goodMs.length] : undefined) ?? durationMs[model] ?? 0;
    }
  }
  return { ...trace, outcome, durationMs };
}

/**
 * For the search, takes each outage whose end refusals hid to have lasted the typical recovery, if the refusals did.
 * Otherwise a breaker that works would make its outages look like blips, and be tuned to sit them out.
 */
export function withOutagesLasting(logged: Trace, incidents: readonly Incident[], recoveryMs: number): Trace {
  const known = withKnownOutcomes(logged);
  for (const { startMs, recovery } of incidents) {
    if (recovery !== 'hidden') continue;
    const to = indexAt(logged, startMs + recoveryMs);
    for (let index = indexAt(logged, startMs); index < to; index++) {
      if (logged.outcome[index] === CODE.refused) known.outcome[index] = CODE.failure;
    }
  }
  return known;
}
