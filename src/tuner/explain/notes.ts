import { DEFAULTS } from '../../config/defaults.ts';
import { MAX_KEYS } from '../../config/schema.ts';
import type { FixedSettings, Settings } from '../../core/settings.ts';
import { showCount, showTime } from '../base/format.ts';
import { quantile, sortedWhere } from '../base/quantile.ts';
import { at, isGood, REFUSED_BY_POLICY, type Trace } from '../base/trace.ts';
import { MIN_HEALTHY_CALLS } from '../plan/derive.ts';
import type { StatedFacts } from '../plan/plan.ts';
import { IN_USE_MS, type KeyProfile } from '../profile/key-profile.ts';
import type { Profile } from '../profile/profile.ts';
import { misjudged, type ReplayResult, replayUnguarded } from '../replay/replay.ts';
import { type Replayable, tunesItself } from '../replay/replayable.ts';
import { type Compared, type Comparison, compare, type Recommendation, replayOn } from '../search/recommend.ts';

/** If imputed failures are a smaller share of the doomed calls than this, they don't get a note. */
const NOTABLE_SHARE = 0.05;

/** What the user should know before relying on some tuned settings. */
export function notesOn(
  logged: Trace,
  { outcome, durationMs }: Trace,
  { calls, healthy, existingTimeoutMs, refused, cancelled, failures, incidents, keys }: Profile,
  { recommended: settings, defaults }: Recommendation['candidates'],
  results: Comparison & { recommended: ReplayResult },
  { callerTimeoutMs, goodCallWeight }: StatedFacts,
): string[] {
  const { timeout } = settings;
  const notes = keys === undefined ? [] : notesOnKeys(keys, settings);
  if (healthy.calls < MIN_HEALTHY_CALLS) {
    const shortfall = `${showCount(healthy.calls, 'healthy call')}, where ${MIN_HEALTHY_CALLS} are needed`;
    notes.push(`Too little data to tune: ${shortfall}. These settings are cautious ones; tune again on a longer log.`);
  }

  const limitMs = timeout.read ?? timeout.total;
  const cut = sortedWhere(durationMs, (index) => isGood(outcome[index]) && at(durationMs, index) > limitMs);
  const cutsMany = cut.length > Math.max(2, calls * 0.003);
  if (callerTimeoutMs !== undefined && healthy.latencyMs.p999 > timeout.total) {
    const tail = `their p99 is ${showTime(healthy.latencyMs.p99)} and p99.9 is ${showTime(healthy.latencyMs.p999)}`;
    notes.push(
      `Healthy calls can't all fit in the caller's ${showTime(callerTimeoutMs)}: ${tail}, so the timeouts cut some.`,
    );
  } else if (cutsMany) {
    const slow = `${showCount(cut.length, 'call')} that did get an answer, typically after ${showTime(quantile(cut, 0.5))}`;
    notes.push(`The read timeout would cut ${slow}. They were taken for a slowdown; if they are normal, raise it.`);
  }
  if (healthy.twoSpeeds) {
    notes.push(
      'Latency has two levels, far apart, and the timeouts fit the slow one. If that was a fault, tune on a calmer log.',
    );
  }
  if (existingTimeoutMs !== undefined) {
    const pile = `Failures pile up at ${showTime(existingTimeoutMs)}`;
    const healthyOnes = `; ${showCount(healthy.censored)} seem to be healthy calls that were only slow, so the new timeout allows more`;
    const unknown = `Their true latency is unknown${healthy.censored > healthy.calls / 1000 ? healthyOnes : ''}`;
    notes.push(`${pile}, which looks like a timeout already in force. ${unknown}.`);
  }
  if (refused > 0) {
    const model = `the next call that was sent${keys ? ' to its key, or to those that failed with it' : ''}`;
    const byPolicy = logged.outcome.includes(REFUSED_BY_POLICY)
      ? ', or to be good if a ramp-up, the rate limit or `force` refused it'
      : '';
    notes.push(
      `${showCount(refused, 'call')} had been refused. The replay takes each to end like ${model}${byPolicy}.`,
    );
  }

  const score = misjudged(results.recommended, goodCallWeight);
  if (incidents.length === 0) {
    notes.push('No incident was found, so the comparison shows only what these settings cost in ordinary traffic.');
  } else if (keys === undefined && incidents.some(({ recovery }) => recovery === 'hidden')) {
    notes.push('Refusals hid how long some incidents lasted, so the comparison understates what a breaker spares.');
  } else if (cancelled > failures) {
    notes.push(
      'Cancelled calls have no outcome and are not scored, so the comparison understates what a breaker spares.',
    );
  } else if (score > misjudged(results.noBreaker) * 1.02 && !cutsMany) {
    notes.push(
      'These settings misjudge more calls here than no breaker. The incidents may be too short or mild for one to help.',
    );
  }
  const beatenBy = (rival: ReplayResult | undefined): boolean =>
    rival !== undefined && score > misjudged(rival, goodCallWeight) * 1.2 + 10;
  if (beatenBy(results.current)) {
    notes.push(
      `The current settings did better on this log${cutsMany ? ', where slow answers count as good' : ''}. Weigh that before you change them.`,
    );
  } else if (!tunesItself(defaults) && beatenBy(results.defaults)) {
    notes.push('The default settings did better on this log. Compare the two on another before you change.');
  }
  return [...notes, ...notesOnModes(settings)];
}

/**
 * If the comparison depends on the assumed length of hidden outages, a note with the scores under the opposite
 * assumption: that each outage ended with its last failure.
 */
export function noteOnHiddenOutages(
  known: Trace,
  compared: Trace,
  { recommended, current, defaults }: Compared<Replayable>,
  recoveryMs: number,
  goodCallWeight: number | undefined,
): string[] {
  const doomedIn = (trace: Trace): number => replayUnguarded(trace).doomedCallsSent;
  if (compared === known || doomedIn(known) >= doomedIn(compared) * (1 - NOTABLE_SHARE)) return [];
  const candidates = { ...(recommended && { recommended }), ...(current && { current }), defaults };
  const scores = Object.entries<ReplayResult>({ ...compare(candidates, replayOn(known)) }).map(
    ([name, result]) =>
      `${name === 'noBreaker' ? 'no breaker' : name} ${showCount(Math.round(misjudged(result, goodCallWeight)))}`,
  );
  return [
    `Refusals hid when some outages ended, so the comparison assumes that they lasted ${showTime(recoveryMs)}. Had each ended with its last failure, the misjudged calls would be: ${scores.join('; ')}. A recording made in shadow settles it.`,
  ];
}

/** Notes on `shadow` and `force`, which keep the tuned settings from taking effect. */
export function notesOnModes({ shadow, force }: Settings): string[] {
  // These notes become comments in the YAML. They avoid text such as `shadow: true`, which a search and replace would
  // also change.
  const replayed = 'The replay shows what these settings do once they decide.';
  return [
    ...(shadow ? [`It stays in shadow, so the breaker and the bulkhead refuse nothing yet. ${replayed}`] : []),
    ...(force ? [`The breaker stays forced ${force}. ${replayed}`] : []),
  ];
}

function notesOnKeys(
  { count, inUse, callsPerSecond }: KeyProfile,
  { keys = DEFAULTS.keys, breaker }: FixedSettings,
): string[] {
  const { typical, quiet } = callsPerSecond;
  const notes = [
    `The calls have ${showCount(count, 'key')}, each with its own breaker. The settings fit a typical key, at ${typical} calls/s, and a quiet one, at ${quiet}. Keys are assumed to fail and recover alike, and each injected fault strikes one.`,
  ];
  const fillMs = (breaker.minCalls * 1000) / typical;
  if (fillMs > breaker.cooldown.initial) {
    notes.push(
      `A typical key takes ${showTime(fillMs)} to make ${breaker.minCalls} calls, so its breaker will miss short outages. If keys fail together, use fewer or none.`,
    );
  }
  if (inUse > keys.max) {
    const fix = inUse > MAX_KEYS ? 'use fewer keys' : 'raise it above that';
    notes.push(
      `keys.max is ${showCount(keys.max)}, but ${showCount(inUse, 'key')} were called within ${showTime(IN_USE_MS)}, so breakers are dropped while in use; ${fix}.`,
    );
  }
  return notes;
}
