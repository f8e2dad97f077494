import type { Incident } from '../tuner/incidents/incidents.ts';

const MAX_LISTED = 20;

/** The incidents that are worth a line each. */
export interface NotableIncidents {
  /** In order of time. */
  readonly listed: readonly Incident[];
  readonly longest: Incident | undefined;
  /** The one with the highest share of bad calls, and the longest of those. */
  readonly worst: Incident | undefined;
}

/** All the incidents or, of too many, the longest and the worst in turn. */
export function notableIncidents(incidents: readonly Incident[]): NotableIncidents {
  const longest = incidents.toSorted((a, b) => b.endMs - b.startMs - (a.endMs - a.startMs));
  const worst = longest.toSorted((a, b) => b.severity - a.severity);
  const inTurn = new Set(longest.slice(0, MAX_LISTED).flatMap((each, rank) => [each, worst[rank] as Incident]));
  const listed = [...inTurn].slice(0, MAX_LISTED).sort((a, b) => a.startMs - b.startMs);
  return { listed, longest: longest[0], worst: worst[0] };
}
