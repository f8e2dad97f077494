import { DEFAULTS } from '../../config/defaults.ts';
import { MAX_KEYS } from '../../config/schema.ts';
import type { Settings } from '../../core/settings.ts';
import { showCount, showTime } from '../base/format.ts';
import { CODE, REFUSED_BY_POLICY, type Trace } from '../base/trace.ts';
import type { Strain } from '../incidents/strain.ts';
import { MIN_CALLS, MIN_HEALTHY_CALLS } from '../plan/derive.ts';
import type { StatedFacts } from '../plan/plan.ts';
import { IN_USE_MS, type KeyProfile } from '../profile/key-profile.ts';
import type { Profile } from '../profile/profile.ts';
import { misjudged, type ReplayResult, replayUnguarded } from '../replay/replay.ts';
import type { Replayable } from '../replay/replayable.ts';
import { type Compared, compare, replayOn } from '../search/recommend.ts';
import { cutUnlessNamed } from './unnamed-calls.ts';

/** If imputed failures are a smaller share of the doomed calls than this, they don't get a note. */
const NOTABLE_SHARE = 0.05;

/** What the user should know besides the verdict. Each note is a sentence or two, and most logs get none. */
export function notesOn(
  logged: Trace,
  known: Trace,
  profile: Profile,
  settings: Settings,
  stated: StatedFacts,
): string[] {
  const { healthy, existingTimeoutMs, refused, keys, strain } = profile;
  const notes = [...(strain ? [noteOnStrain(strain)] : []), ...(keys ? notesOnKeys(keys, settings) : [])];
  if (healthy.calls < MIN_HEALTHY_CALLS)
    notes.push(
      `Too little data to tune: ${showCount(healthy.calls, 'healthy call')}, where ${MIN_HEALTHY_CALLS} are needed.`,
    );
  if (logged.operationsFromPaths && settings.operations !== undefined) {
    const cut = cutUnlessNamed(logged, settings);
    const others = cut === 0 ? 'fit every call' : `would cut ${showCount(cut, 'good call')}`;
    notes.push(
      `An operation's timeouts apply to the calls that give its name in the option 'operation'. The dependency's ${others}.`,
    );
  }
  if (stated.recoveryMs !== undefined && settings.breaker.mode === 'auto')
    notes.push('The self-tuning breaker needs no --recovery. For a wait that follows it, add --breaker fixed.');
  if (existingTimeoutMs !== undefined && healthy.censored > healthy.calls / 1000 && strain?.kind !== 'overload') {
    const slow = `${showCount(healthy.censored)} seem to be healthy calls that were only slow`;
    notes.push(`Failures pile up at ${showTime(existingTimeoutMs)}, as at a timeout in force; ${slow}.`);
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
  const givenUp = profile.cancelled === 0 ? 0 : givenUpIn(logged, known);
  if (givenUp > profile.failures * NOTABLE_SHARE)
    notes.push(`The callers of ${showCount(givenUp, 'overdue call')} gave up. Those count as doomed calls.`);
  return [...notes, ...notesOnModes(settings)];
}

/** Says why the comparison can't be trusted for a rate limit or an overload. */
export function noteOnStrain({ kind }: Strain): string {
  return `A plain replay can't score ${kind === 'overload' ? 'an overload' : 'a rate limit'}: had fewer calls been sent, more would have succeeded.`;
}

function givenUpIn({ outcome }: Trace, known: Trace): number {
  return outcome.filter((code, index) => code === CODE.cancelled && known.outcome[index] === CODE.failure).length;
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
  { keys = DEFAULTS.keys, breaker }: Settings,
): string[] {
  const { typical, quiet } = callsPerSecond;
  const notes = [
    `The calls have ${showCount(count, 'key')}, each with its own breaker: a typical key at ${typical} calls/s, and a quiet one at ${quiet}.`,
  ];
  const minCalls = breaker.mode === 'auto' ? MIN_CALLS : breaker.minCalls;
  const fillMs = (minCalls * 1000) / typical;
  if (fillMs > Math.max(DEFAULTS.cooldown.initial, breaker.cooldown?.initial ?? 0)) {
    notes.push(
      `A typical key takes ${showTime(fillMs)} to make ${minCalls} calls, so its breaker will miss short outages. If keys fail together, use fewer or none.`,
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
