import { at, byKey, CODE, isGood, isRefused, pick, REFUSED_BY_POLICY, type Trace } from '../base/trace.ts';
import { withGiveUps } from './give-ups.ts';
import { BLIP_MS, type Incident, incidentMask } from './incidents.ts';
import { withSharedOutages } from './shared-outages.ts';

/** How many good calls' durations are kept, to be given to refused calls. */
const GOOD_MODELS = 200;

/** Each replay needs its trace's known outcomes, and a search replays one trace hundreds of times. */
const KNOWN = new WeakMap<Trace, Trace>();

/**
 * Imputes an outcome for each refused call: that of the next call sent to its key, or to the keys that failed with it.
 * An outage therefore ends with its last failure, and the time that the breaker stayed open afterwards counts as
 * healthy. A call whose caller gave up on a hang becomes a failure.
 */
export function withKnownOutcomes(logged: Trace): Trace {
  const known = KNOWN.get(logged) ?? imputed(withGiveUps(logged));
  KNOWN.set(logged, known).set(known, known);
  return known;
}

function imputed(logged: Trace): Trace {
  const { trace } = withSharedOutages(logged);
  if (!trace.outcome.includes(CODE.refused) && !trace.outcome.includes(REFUSED_BY_POLICY)) return trace;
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

/** Imputes the refused calls of one breaker in place, walking backwards. `model` is the next call that was sent. */
function fillIn(trace: Trace): Trace {
  const { startMs, durationMs, outcome } = trace;
  let model = outcome.findLastIndex(isKnown);
  let before = model;
  // A `REFUSED_BY_POLICY` call is imputed as a failure only between two failures that are close together.
  // Otherwise one stray failure after such refusals would turn them all into an outage.
  const isAmidFailures = (index: number): boolean => {
    while (before >= 0 && (before > index || !isKnown(outcome[before]))) before--;
    const areNear = before < model && at(startMs, model) - at(startMs, before) < BLIP_MS;
    return areNear && outcome[before] === CODE.failure && outcome[model] === CODE.failure;
  };
  // Rotate through the durations of many good calls. Copying one slow call to a whole cooldown's refusals would look
  // like a slowdown.
  const goodMs: number[] = [];
  for (let index = trace.length - 1, seen = 0; index >= 0; index--) {
    const code = outcome[index];
    if (isGood(code)) goodMs[seen++ % GOOD_MODELS] = at(durationMs, index);
    if (isKnown(code)) model = index;
    else if (isRefused(code)) {
      const taken =
        code === REFUSED_BY_POLICY && !isAmidFailures(index) ? CODE.success : (outcome[model] ?? CODE.cancelled);
      outcome[index] = taken;
      durationMs[index] = (isGood(taken) ? goodMs[index % goodMs.length] : undefined) ?? durationMs[model] ?? 0;
    }
  }
  return trace;
}

/**
 * The trace on which settings are searched for, compared and checked. Each outage whose recovery was hidden is extended
 * to `recoveryMs`, by making the refused calls in that time failures.
 * Otherwise a breaker that opens quickly would make its outages look like blips, and be tuned to stay closed in them.
 */
export function forComparison(logged: Trace, known: Trace, incidents: readonly Incident[], recoveryMs: number): Trace {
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
 * Turns into failures the good calls that took longer than the user allows, as by a caller's timeout. Nobody would have
 * had their answers, so a breaker that refuses them loses nothing.
 */
export function withLateCallsDoomed(known: Trace, limitMsAt: (index: number) => number): Trace {
  const isLate = (code: number, index: number): boolean =>
    isGood(code) && at(known.durationMs, index) > limitMsAt(index);
  if (!known.outcome.some(isLate)) return known;
  return { ...known, outcome: known.outcome.map((code, index) => (isLate(code, index) ? CODE.failure : code)) };
}
