import { listed, quote } from '../../../config/fields.ts';
import { LogError, UNIT_MS } from '../../logs/log-format.ts';
import type { HistoryOptions, Span } from '../options.ts';
import { showSpan } from '../period.ts';
import type { Api } from '../server/api.ts';
import { type Labels, type Matcher, oneOf, parseMatchers, selector } from '../server/selector.ts';
import { listSeries, listValues } from '../server/series.ts';
import { described, unknownSource } from './described.ts';
import { type MetricNames, namesIn, possibleNames } from './metric-names.ts';
import { SOURCES, type Source } from './sources.ts';
import { Unsure } from './unsure.ts';

/** A source that a server has, with the series that count its calls. */
export interface Found {
  readonly source: Source;
  readonly names: MetricNames;
  readonly matchers: readonly Matcher[];
  readonly series: readonly Labels[];
}

/** The labels that usually name the calling service, the most telling first. */
const SERVICE_LABELS = ['service_name', 'application', 'exported_job', 'app', 'app_kubernetes_io_name', 'job'];
/** The labels that tell apart the copies which a pair of Prometheus servers keeps of each series. */
const REPLICA_LABELS = ['prometheus_replica', '__replica__'];
/** With more services than this, listing their series would only make the user wait for the question. */
const MANY_SERVICES = 20;
const LOOKS_LIKE_CALLS = /.*(?:client|upstream|outbound|outgoing|external|request|call).*_(?:total|count)/;

/** Finds one service's client metrics. Throws if there are none, and lists them if they could be read several ways. */
export async function discover(api: Api, period: Span, options: HistoryOptions): Promise<Found[]> {
  const given = (options.match ?? []).flatMap(parseMatchers);
  const sources = sourcesFor(options);
  const present = new Set(await listValues(api, '__name__', selector(sources.flatMap(possibleNames), given), period));
  const found: Found[] = [];
  for (const source of sources) {
    const names = namesIn(source, present);
    if (names === undefined) continue;
    const matchers = [...(source.matchers ?? []), ...given];
    await checkFewServices(api, period, { source, names, matchers }, given);
    const series = await listSeries(api, selector([names.calls], [...names.ofCalls, ...matchers]), period);
    if (series.length > 0)
      found.push(oneReplica({ source: described(source, series, options), names, matchers, series }));
  }
  if (found.length === 0) throw await nothingFound(api, period, options, given);
  const isAsked = options.histogram === undefined || found.some(({ names }) => names.timer !== undefined);
  if (!isAsked)
    throw new LogError(`${api.shown} has no ${quote(options.histogram)} ${showSpan(period)}; correct --histogram`);

  const choices = found.flatMap((each) => servicesOf(each, given));
  const services = new Set(choices.map(({ service }) => service && JSON.stringify(service)));
  const protocols = new Set(found.map(({ source }) => source.protocol));
  const areApart = found.length === 1 || (protocols.size === found.length && !protocols.has(undefined));
  if (!areApart || services.size > 1) throw new Unsure(api.shown, choices);
  return found;
}

/** The known source whose metric the flags name, or else one made from the flags; with no such flag, all known ones. */
function sourcesFor(options: HistoryOptions): readonly Source[] {
  const [counter, histogram] = [options.counter, options.histogram?.replace(/_(?:bucket|count|sum)$/, '')];
  if (options.durationUnit !== undefined && histogram === undefined)
    throw new LogError('--duration-unit is the unit of --histogram; add that, or leave it out');
  if (counter === undefined && histogram === undefined) return SOURCES;
  const known = SOURCES.find(
    ({ counters = [], timers = [] }) =>
      (counter === undefined || counters.includes(counter)) && (histogram === undefined || timers.includes(histogram)),
  );
  if (known === undefined) return [unknownSource({ ...options, histogram })];
  const unitMs = options.durationUnit ? UNIT_MS[options.durationUnit] : known.unitMs;
  return [{ ...known, unitMs, ...(counter && { counters: [counter] }), ...(histogram && { timers: [histogram] }) }];
}

/** The labels that may tell services apart. Once the user has matched one of them, the choice is made. */
function serviceLabels({ service = SERVICE_LABELS }: Source, given: readonly Matcher[]): readonly string[] {
  return given.some(({ label }) => service.includes(label)) ? [] : service;
}

async function checkFewServices(
  api: Api,
  period: Span,
  { source, names, matchers }: Omit<Found, 'series'>,
  given: readonly Matcher[],
): Promise<void> {
  for (const label of serviceLabels(source, given)) {
    const values = await listValues(api, label, selector([names.calls], matchers), period);
    if (values.length <= MANY_SERVICES) continue;
    throw new Unsure(
      api.shown,
      values.map((value) => ({ source, names, service: { label, value }, series: [] })),
    );
  }
}

/** A source's series for each calling service. */
function servicesOf({ source, names, series }: Found, given: readonly Matcher[]): Unsure['choices'] {
  const label = serviceLabels(source, given).find((each) => series.some((labels) => labels[each]));
  if (label === undefined) return [{ source, names, service: undefined, series }];
  return [...new Set(series.map((labels) => labels[label] ?? ''))].sort().map((value) => ({
    source,
    names,
    service: { label, value },
    series: series.filter((labels) => (labels[label] ?? '') === value),
  }));
}

/** Keeps one copy of each series, so that no call is counted twice. */
function oneReplica(found: Found): Found {
  const label = REPLICA_LABELS.find((each) => new Set(found.series.map((labels) => labels[each])).size > 1);
  if (label === undefined) return found;
  const [first = ''] = found.series.flatMap((labels) => labels[label] ?? []).sort();
  return {
    ...found,
    matchers: [...found.matchers, oneOf(label, [first, ''])],
    series: found.series.filter((labels) => (labels[label] ?? first) === first),
  };
}

async function nothingFound(api: Api, period: Span, options: HistoryOptions, given: Matcher[]): Promise<LogError> {
  const named = options.counter ?? options.histogram;
  const matching = given.length === 0 ? '' : ' that fit --match';
  const lack = `${api.shown} has no ${named === undefined ? 'known client metrics' : `series of ${quote(named)}`}${matching} ${showSpan(period)}`;
  const partial = api.partial === undefined ? '' : `, but its answers were partial (${api.partial})`;
  const others = await listValues(api, '__name__', selector(LOOKS_LIKE_CALLS, given), period);
  const known = new Set(SOURCES.flatMap(possibleNames));
  const likely = others.filter((name) => !known.has(name) && !/^(?:prom|go_|process_)|server/.test(name));
  if (likely.length > 0)
    return new LogError(
      `${lack}${partial}; name your own with --counter and --histogram. These may count calls: ${listed(likely)}`,
    );
  for (const { label } of given) {
    const values = await listValues(api, label, selector(sourcesFor(options).flatMap(possibleNames), []), period);
    if (values.length > 0) return new LogError(`${lack}${partial}; without it, ${label} is ${listed(values)}`);
  }
  return new LogError(`${lack}${partial}; check the period, or name your own with --counter and --histogram`);
}
