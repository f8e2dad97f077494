import { at, CODE, indexAt, isRefused, pick, type Trace } from '../base/trace.ts';
import { BLIP_MS, findIncidents, type Period } from './incidents.ts';
import { rates } from './rates.ts';

// Once a key's breaker opens, the log shows nothing more of that key's outage. Quieter keys that failed at the same
// time open later or never, so their calls show how long the outage lasted.

type KeyedTrace = Trace & { readonly key: Uint32Array };

/** An outage that struck several keys at once, from its first failure to its last. */
export interface SharedOutage extends Period {
  readonly keys: ReadonlySet<number>;
  /** `seen` if one of the keys had a success soon after. */
  readonly recovery: 'seen' | 'hidden';
  /** The indexes of the outage's first call and its last failure. */
  readonly first: number;
  readonly lastFailure: number;
  /** The index of the first success afterwards; `undefined` if none of the keys was seen to recover. */
  readonly nextSuccess: number | undefined;
}

/** Fewer keys than this may well have failed at one time for reasons of their own. */
const MIN_KEYS = 5;
/** The fewest failures that show a key to be failing, and not just unlucky. */
export const MIN_FAILURES = 3;
/** This many successes show a recovery, and are more than a breaker needs to close. */
const RECOVERED_CALLS = 10;
/**
 * How far past a failure to look: twice the longest advisable cooldown. A breaker that it opened has probed by then.
 */
const REACH_MS = 240_000;

/**
 * Finds the outages that several keys shared, and imputes those keys' refused calls from their calls that were sent.
 * Other refusals are left as they are.
 */
export function withSharedOutages(trace: Trace): { trace: Trace; outages: SharedOutage[] } {
  const { key, outcome } = trace;
  if (key === undefined || !outcome.includes(CODE.refused)) return { trace, outages: [] };
  const logged = { ...trace, key };
  const outages = [...sharedOutages(logged)];
  const shown = { ...logged, outcome: outcome.slice(), durationMs: trace.durationMs.slice() };
  for (const outage of outages) {
    fillOutage(logged, shown, outage);
    fillRecovery(logged, shown, outage);
  }
  return { trace: shown, outages };
}

function* sharedOutages(trace: KeyedTrace): Generator<SharedOutage> {
  const { key, outcome } = trace;
  const sent = pick(
    trace,
    key.map((_, index) => index).filter((index) => !isRefused(outcome[index])),
  );
  if (sent.length === 0) return;
  const failuresInARow = new Map<number, number>();
  const wasHealthy = (each: number): boolean => (failuresInARow.get(each) ?? 0) < MIN_FAILURES;
  let [counted, explained] = [0, 0];
  for (const period of findIncidents(sent, rates(sent).typical).incidents) {
    const first = indexAt(trace, period.startMs);
    if (first < explained) continue;
    for (; counted < first; counted++) {
      const each = at(key, counted);
      if (outcome[counted] === CODE.success) failuresInARow.delete(each);
      else if (outcome[counted] === CODE.failure) failuresInARow.set(each, (failuresInARow.get(each) ?? 0) + 1);
    }
    const outageIn = (span: Period): SharedOutage =>
      extentOf(trace, new Set(affectedKeys(trace, span).filter(wasHealthy)), first);
    // Once the busy keys' breakers open, the overall failure rate may drop before the quiet keys have been called. So
    // estimate the end first, and then collect the keys again over that longer period.
    const rough = outageIn(period);
    const outage = outageIn({ ...period, endMs: Math.max(period.endMs, rough.endMs) });
    if (outage.keys.size < MIN_KEYS) continue;
    explained = outage.lastFailure;
    yield outage;
  }
}

/**
 * The keys that failed in a period: from its first failure on, a key's calls mostly failed, or failed and were then
 * refused.
 */
function affectedKeys(trace: KeyedTrace, { startMs, endMs }: Period): number[] {
  const countsByKey = new Map<number, { failures: number; successes: number; refused: boolean }>();
  for (let index = indexAt(trace, startMs), to = indexAt(trace, endMs); index < to; index++) {
    const [key, code] = [at(trace.key, index), trace.outcome[index]];
    if (code === CODE.failure && !countsByKey.has(key))
      countsByKey.set(key, { failures: 0, successes: 0, refused: false });
    const counts = countsByKey.get(key);
    if (counts === undefined) continue;
    if (code === CODE.failure) counts.failures++;
    else if (code === CODE.success) counts.successes++;
    else if (code === CODE.refused) counts.refused ||= counts.failures > counts.successes;
  }
  return [...countsByKey]
    .filter(([, { failures, successes, refused }]) => refused || (failures >= MIN_FAILURES && failures > successes))
    .map(([key]) => key);
}

/**
 * Finds an outage's end with a running sum of these keys' failures minus their successes. The end is the sum's peak, so
 * a single stray success or failure doesn't move it.
 */
function extentOf(trace: KeyedTrace, keys: ReadonlySet<number>, first: number): SharedOutage {
  const { key, outcome, startMs, durationMs, length } = trace;
  let [lastFailure, lead, longestLead] = [first, 0, 0];
  let nextSuccess: number | undefined;
  for (let index = first; index < length && longestLead - lead < RECOVERED_CALLS; index++) {
    if (at(startMs, index) - at(startMs, lastFailure) > REACH_MS) break;
    if (!keys.has(at(key, index))) continue;
    if (outcome[index] === CODE.success) {
      nextSuccess ??= index;
      // Successes that come before the outage has taken hold don't count against it.
      if (lead > 0 || longestLead >= RECOVERED_CALLS) lead--;
    } else if (outcome[index] === CODE.failure && ++lead > longestLead) {
      [lastFailure, longestLead, nextSuccess] = [index, lead, undefined];
    }
  }
  const successMs = nextSuccess === undefined ? Number.POSITIVE_INFINITY : at(startMs, nextSuccess);
  const endMs = Math.min(at(startMs, lastFailure) + at(durationMs, lastFailure), successMs);
  const recovery = successMs - at(startMs, lastFailure) < BLIP_MS ? 'seen' : 'hidden';
  return { keys, startMs: at(startMs, first), endMs, recovery, first, lastFailure, nextSuccess };
}

/**
 * Imputes each refusal during the outage from the next call sent to any affected key, so a partial outage stays
 * partial.
 */
function fillOutage(logged: KeyedTrace, shown: Trace, { keys, first, lastFailure }: SharedOutage): void {
  for (let index = lastFailure, model = lastFailure; index >= first; index--) {
    if (!keys.has(at(logged.key, index))) continue;
    const code = logged.outcome[index];
    if (code === CODE.refused) copyCall(shown, model, index);
    else if (code === CODE.success || code === CODE.failure) model = index;
  }
}

/**
 * Imputes each key's refusals after the outage as successes, until its breaker has closed or it has failed twice more.
 */
function fillRecovery(
  logged: KeyedTrace,
  shown: Trace,
  { keys, recovery, lastFailure, nextSuccess }: SharedOutage,
): void {
  if (nextSuccess === undefined) return;
  const { key, outcome, startMs } = logged;
  const from = recovery === 'seen' ? lastFailure + 1 : nextSuccess;
  const recovering = new Map([...keys].map((each) => [each, { failures: 0, successes: 0 }]));
  for (let index = from, model = nextSuccess, to = indexAt(logged, at(startMs, from) + REACH_MS); index < to; index++) {
    const counts = recovering.get(at(key, index));
    if (outcome[index] === CODE.success && keys.has(at(key, index))) model = index;
    if (counts === undefined) continue;
    if (outcome[index] === CODE.refused) copyCall(shown, model, index);
    else if (outcome[index] === CODE.success) counts.successes++;
    else if (outcome[index] === CODE.failure) counts.failures++;
    if (counts.failures > 1 || counts.successes >= RECOVERED_CALLS) recovering.delete(at(key, index));
  }
}

function copyCall({ outcome, durationMs }: Trace, from: number, to: number): void {
  outcome[to] = at(outcome, from);
  durationMs[to] = at(durationMs, from);
}
