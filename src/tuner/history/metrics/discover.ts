import { listed, quote } from '../../../config/fields.ts';
import { LogError, UNIT_MS } from '../../logs/log-format.ts';
import type { HistoryOptions, Span } from '../options.ts';
import { showSpan } from '../period.ts';
import type { Api } from '../server/api.ts';
import { type Labels, type Matcher, parseMatchers, selector } from '../server/selector.ts';
import { listSeries, listValues } from '../server/series.ts';
import { described, unknownSource } from './described.ts';
import { everyNamesIn, type MetricNames, possibleNames } from './metric-names.ts';
import { oneReplica, serviceLabels, servicesIn } from './services.ts';
import { SOURCES, type Source } from './sources.ts';
import { type Choice, Unsure } from './unsure.ts';

/** A source that a server has, with the series that count its calls. */
export interface Found {
  readonly source: Source;
  readonly names: MetricNames;
  readonly matchers: readonly Matcher[];
  readonly series: readonly Labels[];
}

/** With more services than this, listing their series would only make the user wait for the question. */
const MANY_SERVICES = 20;
const LOOKS_LIKE_CALLS = /.*(?:client|upstream|outbound|outgoing|external|request|call).*_(?:total|count)/;

/** Finds one service's client metrics. Throws if there are none, and lists them if they could be read several ways. */
export async function discover(api: Api, period: Span, options: HistoryOptions): Promise<Found[]> {
  const given = (options.match ?? []).flatMap(parseMatchers);
  const sources = sourcesFor(options);
  const present = new Set(await listValues(api, '__name__', selector(sources.flatMap(possibleNames), given), period));
  const found: Found[] = [];
  const choices: Choice[] = [];
  for (const source of sources) {
    const matchers = [...(source.matchers ?? []), ...given];
    const forms: Found[] = [];
    for (const names of everyNamesIn(source, present)) {
      await checkFewServices(api, period, { source, names, matchers }, given);
      const series = await listSeries(api, selector([names.calls], [...names.ofCalls, ...matchers]), period);
      if (series.length > 0) forms.push({ source, names, matchers, series });
    }
    if (forms[0] === undefined) continue;
    const { names, series } = forms[0];
    const own = oneReplica(series);
    const each = {
      source: described(source, series, options),
      names,
      matchers: [...matchers, ...own.matchers],
      series: own.series,
    };
    if (options.histogram !== undefined) await checkTimer(api, period, each, options.histogram);
    found.push(each);
    // Only the preferred form is read, but another service may have only another form.
    const ofAnyForm = forms.flatMap((form) => form.series);
    choices.push(...choicesIn({ ...each, series: ofAnyForm }, given));
  }
  if (found.length === 0) throw await nothingFound(api, period, options, given);

  const services = new Set(choices.map(({ service }) => service && JSON.stringify(service)));
  const protocols = new Set(found.map(({ source }) => source.protocol));
  const areApart = found.length === 1 || (protocols.size === found.length && !protocols.has(undefined));
  if (!areApart || services.size > 1) throw new Unsure(api.shown, choices);
  return found;
}

/** A source's series for each calling service. */
function choicesIn({ source, names, series }: Found, given: readonly Matcher[]): Choice[] {
  const services = servicesIn(series, serviceLabels(source, given));
  if (services.length === 0) return [{ source, names, service: undefined, series }];
  return services.map(({ series, ...service }) => ({ source, names, service, series }));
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

/** Throws unless the histogram that the user named is there, and names the dependencies as the counter does. */
async function checkTimer(
  api: Api,
  period: Span,
  { source, names, matchers }: Found,
  histogram: string,
): Promise<void> {
  if (names.timer === undefined)
    throw new LogError(`${api.shown} has no ${quote(histogram)} ${showSpan(period)}; correct --histogram`);
  const [label, other] = source.dependency;
  const parts = names.all.filter((name) => name !== names.counter && name.startsWith(names.timer as string));
  if (
    label === undefined ||
    other !== undefined ||
    (await listValues(api, label, selector(parts, matchers), period)).length > 0
  )
    return;
  throw new LogError(
    `${quote(histogram)} has no label ${label}, so it can't time each dependency; leave it out, or give --name`,
  );
}

async function checkFewServices(
  api: Api,
  period: Span,
  { source, names, matchers }: Omit<Found, 'series'>,
  given: readonly Matcher[],
): Promise<void> {
  // Older servers refuse to be asked for a label with a dot.
  const labels = serviceLabels(source, given).filter((label) => names.calls.includes('.') || !label.includes('.'));
  for (const label of labels) {
    const values = await listValues(api, label, selector([names.calls], matchers), period);
    if (values.length <= MANY_SERVICES) continue;
    throw new Unsure(
      api.shown,
      values.map((value) => ({ source, names, service: { label, value }, series: [] })),
    );
  }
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
    if ((await listValues(api, label, selector(/.+/, []), period)).length === 0)
      return new LogError(`${lack}${partial}; no series has the label ${label}`);
  }
  return new LogError(`${lack}${partial}; check the period, or name your own with --counter and --histogram`);
}
