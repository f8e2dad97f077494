import { GOLDEN_RATIO } from '../base/random.ts';
import { at, byKey, indexAt, pick, slice, type Trace } from '../base/trace.ts';
import { type Incident, isBlip, type Period } from '../incidents/incidents.ts';
import type { Profile } from '../profile/profile.ts';
import { type Scenario, SEARCH_RATE } from '../replay/scenario.ts';
import { LEAD } from './trip-rules.ts';

/** These limit the calls that each candidate is replayed on, so the search's time doesn't grow with the log. */
const WHOLE_CALLS = 20_000;
const CALLS_OF_EACH_KIND = 12_000;
const LONGEST_PART_MS = 300_000;

/** An incident or a burst in one breaker's calls, with its neighbours in time. */
interface Episode extends Period {
  readonly previous: Period | undefined;
  readonly next: Period | undefined;
  calls(): Trace;
}

/**
 * The scenarios taken from the log: all of it or, for a long log, slices around a sample of its incidents and blips.
 */
export function observedScenarios(trace: Trace, profile: Profile, cooldownMs: number): Scenario[] {
  if (trace.length <= WHOLE_CALLS) return [{ trace, stride: 1, weight: 1 }];
  const episodes = trace.key
    ? episodesOfKeys(trace, trace.key, profile)
    : episodesOf([...profile.incidents, ...profile.bursts], () => trace);

  const around = ({ startMs, endMs, previous, next, calls }: Episode): Omit<Scenario, 'weight'> => {
    const trace = calls();
    const leadMs = Math.min(startMs - LEAD.ms, at(trace.startMs, Math.max(0, indexAt(trace, startMs) - LEAD.calls)));
    const fromMs = Math.max(leadMs, previous?.endMs ?? leadMs);
    const lastMs = Math.min(endMs, startMs + LONGEST_PART_MS) + cooldownMs * 1.25;
    const toMs = Math.min(lastMs, next?.startMs ?? lastMs);
    const part = slice(trace, indexAt(trace, fromMs), indexAt(trace, toMs));
    const rate = Math.min(profile.callsPerSecond.typical, (part.length * 1000) / Math.max(1, toMs - fromMs));
    const stride = Math.max(1, Math.floor(rate / SEARCH_RATE));
    return { trace: thinned(part, stride), stride };
  };

  // Sample blips and longer incidents separately, so that many blips can't crowd out a few outages.
  return [true, false].flatMap((blips) => {
    const kind = episodes.filter((each) => isBlip(each) === blips);
    const chosen: Omit<Scenario, 'weight'>[] = [];
    let calls = 0;
    for (const each of scattered(kind)) {
      if (calls >= CALLS_OF_EACH_KIND) break;
      const part = around(each);
      chosen.push(part);
      calls += part.trace.length;
    }
    return chosen.map((part) => ({ ...part, weight: kind.length / chosen.length }));
  });
}

function episodesOf(periods: readonly Period[], calls: () => Trace): Episode[] {
  return periods
    .toSorted((a, b) => a.startMs - b.startMs)
    .map(({ startMs, endMs }, index, all) => ({
      startMs,
      endMs,
      previous: all[index - 1],
      next: all[index + 1],
      calls,
    }));
}

/**
 * Each key's incidents, with that key's calls. Incidents that no single key showed are left to the final replay of the
 * whole log.
 */
function episodesOfKeys(trace: Trace, keys: Uint32Array, { incidents }: Profile): Episode[] {
  const ofKey = new Map<number | undefined, Incident[]>();
  for (const part of incidents.flatMap(({ parts = [] }) => parts))
    ofKey.set(part.key, [...(ofKey.get(part.key) ?? []), part]);
  const episodes: Episode[][] = [];
  for (const [key, indexes] of byKey(keys)) {
    const periods = ofKey.get(key);
    let own: Trace | undefined;
    if (periods !== undefined) episodes.push(episodesOf(periods, () => (own ??= pick(trace, indexes))));
  }
  return episodes.flat();
}

/** Reorders a list by the golden-ratio sequence, so that any prefix is spread evenly over the original. */
function scattered<Thing>(things: readonly Thing[]): Thing[] {
  const place = (index: number): number => (index * GOLDEN_RATIO) % 1;
  return [...things.entries()].sort(([a], [b]) => place(a) - place(b)).map(([, thing]) => thing);
}

function thinned(trace: Trace, stride: number): Trace {
  if (stride === 1) return trace;
  return pick(
    trace,
    Uint32Array.from({ length: Math.ceil(trace.length / stride) }, (_, index) => index * stride),
  );
}
