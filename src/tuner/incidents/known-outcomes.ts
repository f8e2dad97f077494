import { at, byKey, CODE, isGood, isRefused, pick, REFUSED_BY_RAMP_OR_FORCE, type Trace } from '../base/trace.ts';
import { BLIP_MS, type Incident, incidentMask } from './incidents.ts';
import { withSharedOutages } from './shared-outages.ts';

const GOOD_MODELS = 200;

/**
 * Takes each refused call to have ended like the next call that was sent to its key, or to those that failed with it.
 * An outage then ends with its last failure, and the time that a breaker stayed open after it is never mistaken for more outage.
 */
export function withKnownOutcomes(logged: Trace): Trace {
  const { trace } = withSharedOutages(logged);
  if (!trace.outcome.includes(CODE.refused) && !trace.outcome.includes(REFUSED_BY_RAMP_OR_FORCE)) return trace;
  const known = { ...trace, outcome: trace.outcome.slice(), durationMs: trace.durationMs.slice() };
  if (trace.key === undefined) return fillIn(known);
  for (const [, indexes] of byKey(trace.key)) {
    if (!indexes.some((index) => isRefused(trace.outcome[index]))) continue;
    const own = fillIn(pick(trace, indexes));
    indexes.forEach((index, place) => {
      known.outcome[index] = at(own.outcome, place);
      known.durationMs[index] = at(own.durationMs, place);
    });
  }
  return known;
}

function isKnown(code: number | undefined): boolean {
  return !isRefused(code) && code !== CODE.cancelled;
}

/** Overwrites the refusals among one breaker's calls. */
function fillIn(trace: Trace): Trace {
  const { startMs, durationMs, outcome } = trace;
  let model = outcome.findLastIndex(isKnown);
  let before = model;
  // Nothing had failed to cause a withheld call, so one stray failure beside it must not become an outage.
  const isAmidFailures = (index: number): boolean => {
    while (before >= 0 && (before > index || !isKnown(outcome[before]))) before--;
    const areNear = before < model && at(startMs, model) - at(startMs, before) < BLIP_MS;
    return areNear && outcome[before] === CODE.failure && outcome[model] === CODE.failure;
  };
  // One call's duration for a whole cooldown of refusals would look like a slowdown, so good ones take turns.
  const goodMs: number[] = [];
  for (let index = trace.length - 1, seen = 0; index >= 0; index--) {
    const code = outcome[index];
    if (isGood(code)) goodMs[seen++ % GOOD_MODELS] = at(durationMs, index);
    if (isKnown(code)) model = index;
    else if (isRefused(code)) {
      const taken =
        code === REFUSED_BY_RAMP_OR_FORCE && !isAmidFailures(index) ? CODE.success : (outcome[model] ?? CODE.cancelled);
      outcome[index] = taken;
      durationMs[index] = (isGood(taken) ? goodMs[index % goodMs.length] : undefined) ?? durationMs[model] ?? 0;
    }
  }
  return trace;
}

/**
 * Takes each outage whose end refusals hid to have lasted the typical recovery, if the refusals did.
 * Otherwise a breaker that works would make its outages look like blips, and be tuned to sit them out.
 */
export function withOutagesLasting(
  logged: Trace,
  known: Trace,
  incidents: readonly Incident[],
  recoveryMs: number,
): Trace {
  const hidden = incidents.flatMap((each) => each.parts ?? [each]).filter(({ recovery }) => recovery === 'hidden');
  if (hidden.length === 0) return known;
  const lasting = incidentMask(
    logged,
    hidden.map((each) => ({ ...each, endMs: each.startMs + recoveryMs })),
  );
  const outcome = known.outcome.map((code, index) =>
    lasting[index] && logged.outcome[index] === CODE.refused ? CODE.failure : code,
  );
  return { ...known, outcome };
}

/**
 * The calls that settings are compared on. With keys, hidden outages last as they do in the search: ending each key's
 * at its last failure would put the settings that hid it behind any that open too late to act.
 */
export function forComparison(logged: Trace, known: Trace, incidents: readonly Incident[], recoveryMs: number): Trace {
  return logged.key === undefined ? known : withOutagesLasting(logged, known, incidents, recoveryMs);
}
