import { byKey, CODE, indexAt, pick, type Trace } from '../base/trace.ts';
import { BLIP_MS, findIncidents, type Incident, type IncidentsAndBursts, incidentMask } from './incidents.ts';
import { BLOCK_CALLS, rates } from './rates.ts';
import { isOutage } from './recovery.ts';
import { MIN_FAILURES, type SharedOutage, withSharedOutages } from './shared-outages.ts';

/** An incident, and how many calls it was measured on. */
interface KeyIncident {
  readonly incident: Incident;
  readonly calls: number;
}

/**
 * Finds incidents in each key's own calls, since one shard's outage is only a mild rise among all calls. The calls
 * outside those incidents are then searched together, to find faults of keys that are too quiet to show one alone.
 */
export function findKeyIncidents(logged: Trace, keys: Uint32Array): IncidentsAndBursts {
  const { trace, outages } = withSharedOutages(logged);
  const keyIncidents: KeyIncident[] = [];
  const search = (own: Trace, key: number | undefined): IncidentsAndBursts => {
    const found = findIncidents(own, rates(own).typical, trace.length);
    // A key that never worked says nothing of how long the others take to come back.
    const neverSucceeded = !own.outcome.includes(CODE.success);
    const shared = outages.filter((outage) => key !== undefined && outage.keys.has(key));
    for (const incident of found.incidents.map((each) => asShared(each, own, shared))) {
      const calls = indexAt(own, incident.endMs) - indexAt(own, incident.startMs);
      keyIncidents.push({
        incident: { ...incident, key, recovery: neverSucceeded ? 'unknown' : incident.recovery },
        calls,
      });
    }
    return found;
  };
  for (const [key, indexes] of byKey(keys)) if (indexes.length >= BLOCK_CALLS) search(pick(trace, indexes), key);

  const explained = incidentMask(
    trace,
    keyIncidents.map(({ incident }) => incident),
  );
  const rest = pick(
    trace,
    keys.map((_, index) => index).filter((index) => !explained[index]),
  );
  const bursts = rest.length === 0 ? [] : search(rest, undefined).bursts;
  return { incidents: grouped(keyIncidents), bursts };
}

/**
 * Gives a key's incident the times of the shared outage that it overlaps, unless the key went on failing afterwards.
 * Among many keys some probes fail by chance, and that must not lengthen an outage that the other keys saw end.
 */
function asShared(incident: Incident, own: Trace, outages: readonly SharedOutage[]): Incident {
  const outage = outages.find(({ startMs, endMs }) => incident.startMs < endMs && startMs < incident.endMs);
  if (outage === undefined || incident.recovery === 'unknown') return incident;
  const { startMs, endMs, recovery } = outage;
  const later = own.outcome.subarray(indexAt(own, endMs), indexAt(own, incident.endMs));
  const outlastsIt = later.filter((code) => code === CODE.failure).length >= MIN_FAILURES;
  return outlastsIt ? incident : { ...incident, startMs, endMs, recovery };
}

/**
 * Merges simultaneous incidents, so that one fault on a hundred keys is one incident. Each group takes its times from
 * the member with the most calls. Outages rank above milder incidents: when a third of the keys are down, the search of
 * the remaining calls has more calls, but sees only a mild rise.
 */
function grouped(keyIncidents: readonly KeyIncident[]): Incident[] {
  const groups: (Incident & { parts: Incident[] })[] = [];
  const rank = ({ incident }: KeyIncident): number => Number(isOutage(incident));
  for (const { incident } of keyIncidents.toSorted((a, b) => rank(b) - rank(a) || b.calls - a.calls)) {
    const group = groups.find((each) => coincide(each, incident));
    if (group === undefined) groups.push({ ...incident, parts: [incident] });
    else group.parts.push(incident);
  }
  return groups.sort((a, b) => a.startMs - b.startMs);
}

/**
 * Whether two incidents are the same fault. They must overlap for a third of the longer one, since a key that is always
 * broken overlaps every other incident.
 */
function coincide(a: Incident, b: Incident): boolean {
  // If open breakers hid both recoveries, the end times only show when each breaker opened. Compare the starts.
  if (a.recovery === 'hidden' && b.recovery === 'hidden' && Math.abs(a.startMs - b.startMs) < BLIP_MS) return true;
  const sharedMs = Math.min(a.endMs, b.endMs) - Math.max(a.startMs, b.startMs);
  return sharedMs * 3 >= Math.max(a.endMs - a.startMs, b.endMs - b.startMs);
}
