import { causeOf, operationName } from '../cause.ts';
import { allKeys, amount, count, percent, sentences, span } from '../figures.ts';
import type { Figures, ShownIncident } from '../status.ts';
import { ago, type Check, includes } from './evidence.ts';

/** How long after an incident a dependency is still to be watched. */
const RECOVERED_MS = 60_000;
const MOST_NAMED = 3;

const ownCalls = (figures: Figures): string => (allKeys(figures) > 0 ? 'calls with no key' : 'calls');
const ongoing = ({ incidents }: Figures, scope: ShownIncident['scope']): ShownIncident[] =>
  incidents.filter((incident) => incident.scope === scope && incident.end === undefined);

function nextStep(figures: Figures): string {
  const { state, shadow, retryAfterMs, lastMinute } = figures;
  if (shadow) return 'It is in shadow, so it refuses nothing.';
  if (state === 'open') return `It refuses ${ownCalls(figures)}, and probes again in ${span(retryAfterMs)}.`;
  if (lastMinute.calls === 0) return 'No call has come lately to show whether it is back. The next ones go as probes.';
  return `It sends a few probes, and refuses other ${ownCalls(figures)}.`;
}

/** The dependency's own breaker is not closed. */
export const openBreaker: Check = ({ figures }) => {
  const { state, forced, shadow, settings } = figures;
  if (state === 'closed' || forced) return undefined;
  const [incident] = ongoing(figures, 'dependency');
  const rounds = incident?.failedRounds ?? 0;
  const detail = sentences(
    incident && `It ${shadow ? 'would have opened' : 'opened'} because ${causeOf(incident, settings)}.`,
    rounds > 0 && `Since then, ${count(rounds, 'round')} of probes failed.`,
    nextStep(figures),
  );
  const found = { kind: 'breaker', detail, since: incident?.start } as const;
  if (shadow) return { ...found, level: 'warning', title: 'Would have opened' };
  return { ...found, level: 'trouble', title: state === 'open' ? 'Breaker open' : 'Breaker half-open', reach: 1 };
};

/** Someone holds the dependency or some of its keys open. */
export const forcedOpen: Check = ({ figures, keysForcedForMs }) => {
  const { forced, forcedForMs, keys, settings } = figures;
  const found = { kind: 'forced', level: 'trouble' } as const;
  if (forced === 'open') {
    const cause = settings.force === 'open' ? 'The setting force: open' : "A call of force('open')";
    const detail = `${cause} holds it open. It refuses calls until that is undone.`;
    return { ...found, title: 'Forced open', detail, since: ago(figures, forcedForMs), reach: 1 };
  }
  if (keys.forcedOpen === 0) return undefined;
  const title = `${count(keys.forcedOpen, 'key')} forced open`;
  const detail = 'A forced key refuses its calls until it is released.';
  return {
    ...found,
    title,
    detail,
    since: ago(figures, keysForcedForMs.open),
    reach: keys.forcedOpen / allKeys(figures),
  };
};

/** The calls of some keys have opened their breakers. */
export const openKeys: Check = ({ figures }) => {
  const { keys, shadow, forced, settings } = figures;
  const tripped = keys.open + keys.halfOpen - keys.forcedOpen;
  if (tripped <= 0 || forced) return undefined;
  const all = allKeys(figures);
  const incidents = ongoing(figures, 'key');
  const latest = incidents.at(-1);
  const which = tripped === all && all > 1 ? `All ${count(all, 'key')}` : `${amount(tripped)} of ${count(all, 'key')}`;
  const subject = latest?.key === undefined ? 'It' : `Key ${latest.key}`;
  const detail = sentences(
    latest && `${tripped > 1 ? 'The latest' : subject} opened because ${causeOf(latest, settings)}.`,
    shadow
      ? 'The dependency is in shadow, so this refuses nothing.'
      : 'An open key refuses its calls, apart from probes.',
  );
  // Only the latest incidents are kept, so with more keys than that the first one's start is unknown.
  const since = incidents.length >= tripped ? incidents[0]?.start : undefined;
  const found = { kind: 'keys', detail, since, size: tripped } as const;
  if (shadow) return { ...found, level: 'warning', title: `${which} would have opened` };
  return { ...found, level: 'trouble', title: `${which} open`, reach: tripped / all };
};

/** The calls of some operations have opened their breakers. */
export const openOperations: Check = ({ figures }) => {
  const { shadow, settings } = figures;
  // Where each origin is a key, only the incidents tell of its operations.
  const incidents = figures.incidents.filter(({ operation, end }) => operation !== undefined && end === undefined);
  const names = [...new Set([...figures.openOperations, ...incidents.map(({ operation = '' }) => operation)])];
  if (names.length === 0) return undefined;
  const more = names.length > MOST_NAMED ? ` and ${names.length - MOST_NAMED} more` : '';
  const listed = `${names.slice(0, MOST_NAMED).map(operationName).join(', ')}${more}`;
  const latest = incidents.at(-1);
  const detail = sentences(
    `It ${shadow ? 'would refuse' : 'refuses'} ${listed}, apart from probes.`,
    latest && `${names.length > 1 ? 'The latest' : 'That operation'} opened because ${causeOf(latest, settings)}.`,
  );
  const title = `${count(names.length, 'operation')} ${shadow ? 'would have opened' : 'open'}`;
  return { kind: 'operations', level: shadow ? 'warning' : 'trouble', title, detail, since: incidents[0]?.start };
};

function subjectOf({ scope, key, operation }: ShownIncident): string {
  if (operation !== undefined) return `The breaker for ${operationName(operation)}`;
  if (scope === 'dependency') return 'It';
  return key === undefined ? 'A key' : `Key ${key}`;
}

/** An incident has only just ended. */
export const recovered: Check = ({ figures, activity: { failure } }, earlier) => {
  const { incidents, history, settings, shadow } = figures;
  if (figures.forced || includes(earlier, 'breaker', 'keys', 'operations')) return undefined;
  const latest = incidents.toSorted((a, b) => (a.end ?? 0) - (b.end ?? 0)).at(-1);
  if (latest?.end === undefined || history.end - latest.end > RECOVERED_MS) return undefined;
  if (failure !== undefined && failure.latest > latest.end) return undefined;
  const open = `${shadow ? 'would have been' : 'was'} open for ${span(latest.end - latest.start)}`;
  const detail = `${subjectOf(latest)} ${open}, because ${causeOf(latest, settings)}.`;
  const title = shadow ? 'Would have closed again' : 'Closed again';
  return { kind: 'recovered', level: 'warning', title, detail, since: latest.end };
};

/** The breaker has closed, and doesn't admit all calls yet. */
export const rampingUp: Check = ({ figures }) => {
  const { state, admitting, shadow } = figures;
  if (state !== 'closed' || admitting === 1) return undefined;
  const detail = `It ${shadow ? 'would admit' : 'admits'} ${percent(admitting)} of ${ownCalls(figures)}, and rising.`;
  return { kind: 'ramp-up', level: 'warning', title: 'Ramping up', detail };
};

/** Someone holds the dependency or some of its keys closed. */
export const forcedClosed: Check = ({ figures, keysForcedForMs }) => {
  const { forced, forcedForMs, keys } = figures;
  if (forced !== 'closed' && keys.forcedClosed === 0) return undefined;
  const title = forced === 'closed' ? 'Forced closed' : `${count(keys.forcedClosed, 'key')} forced closed`;
  const detail = 'A forced breaker will not open until it is released, however many calls fail.';
  const since = ago(figures, forced === 'closed' ? forcedForMs : keysForcedForMs.closed);
  return { kind: 'forced', level: 'warning', title, detail, since };
};

/** The program has closed the dependency. */
export const shutDown: Check = ({ isShutDown }) => {
  if (!isShutDown) return undefined;
  return { kind: 'shut-down', level: 'warning', title: 'Shut down', detail: 'Since close(), it rejects every call.' };
};
