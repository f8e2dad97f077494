import { listed, quote } from '../../../config/fields.ts';
import { groupBy } from '../../base/group-by.ts';
import { onlyReads } from '../../logs/access.ts';
import { shareable } from '../../logs/fields/names.ts';
import { operationName } from '../../logs/fields/operation-name.ts';
import { statedVerdicts } from '../../logs/fields/statuses.ts';
import { LogError } from '../../logs/log-format.ts';
import { Renaming } from '../../logs/renaming.ts';
import type { HistoryOptions } from '../options.ts';
import { firstOf, type Labels, type Matcher, oneOf } from '../server/selector.ts';
import type { Found } from './discover.ts';
import { type Ending, endingOf } from './endings.ts';
import type { MetricNames } from './metric-names.ts';
import type { Source } from './sources.ts';
import { spelled } from './spellings.ts';

/** What the calls of one series have in common. */
export interface Kind {
  /** Undefined if they are no calls to a dependency. */
  readonly ending: Ending | undefined;
  /** Empty if it has none. */
  readonly operation: string;
  /** Whether the program gave the operation that name. */
  readonly isOwnName: boolean;
  readonly access: 'reads' | 'writes' | undefined;
  readonly protocol: 'http' | 'other' | undefined;
}

/** One dependency's series of one source. */
export interface Feed {
  readonly source: Source;
  readonly names: MetricNames;
  /** They pick those series, and may pick other dependencies' too. */
  readonly matchers: readonly Matcher[];
  /** How many series count its calls, over the whole period. */
  readonly series: number;
  owns(labels: Labels): boolean;
  /** The process that a series is from. */
  instanceOf(labels: Labels): string;
  kindOf(labels: Labels): Kind;
}

const MAX_DEPENDENCIES = 1000;
const UNNAMED = 'unknown';
/** The labels that tell processes apart. A pod's address is reused, and a gateway or collector may stand in for many. */
const INSTANCE_LABELS = [
  ...[
    'job',
    'instance',
    'exported_job',
    'exported_instance',
    'pod',
    'pod_name',
    'kubernetes_pod_name',
    'controller_pod',
  ],
  ...spelled('service.instance.id', 'host.name', 'k8s.pod.name'),
];

/** Sorts the series that were found by dependency, under the names that the options give them. */
export function dependenciesIn(
  found: readonly Found[],
  options: HistoryOptions,
  warn: (warning: string) => void,
): Map<string, Feed[]> {
  const renaming = options.rename && options.name === undefined ? new Renaming(options.rename) : undefined;
  const feeds = new Map<string, Feed[]>();
  for (const { source, names, matchers, series } of found) {
    const logged = namerFor(source, series);
    const nameOf = (labels: Labels): string => options.name ?? renaming?.nameFor(logged(labels)) ?? logged(labels);
    for (const [name, own] of groupBy(series, nameOf)) {
      const feed: Feed = {
        source,
        names,
        matchers: [...matchers, ...(options.name === undefined ? narrowing(source, own) : [])],
        series: own.length,
        owns: (labels) => nameOf(labels) === name,
        instanceOf: (labels) => instanceOf(labels, options),
        kindOf: kindReader(source, options),
      };
      feeds.set(name, [...(feeds.get(name) ?? []), feed]);
    }
  }
  if (feeds.size > MAX_DEPENDENCIES)
    throw new LogError(`the metrics have over ${MAX_DEPENDENCIES} dependencies; narrow them with --match or --rename`);
  for (const warning of [...(renaming?.warnings() ?? []), ...idleStatuses(found, options)]) warn(warning);
  if (feeds.has(UNNAMED) && options.name === undefined)
    warn(`calls with no dependency are grouped as '${UNNAMED}'; --dependency-label or --name gives them one`);
  return chosen(feeds, options.dependency);
}

function chosen(feeds: Map<string, Feed[]>, name: string | undefined): Map<string, Feed[]> {
  if (name === undefined) return feeds;
  const own = feeds.get(name);
  if (own !== undefined) return new Map([[name, own]]);
  throw new LogError(
    `--dependency ${quote(name)} is not in the metrics, which have ${listed(feeds.keys())}; choose one`,
  );
}

function valuesOf(series: readonly Labels[], label: string): string[] {
  return series.map((labels) => labels[label] ?? '');
}

/** Matchers that leave out most other dependencies' series: on the first naming label that these series have. */
function narrowing({ dependency }: Source, own: readonly Labels[]): Matcher[] {
  const label = dependency.find((each) => valuesOf(own, each).some(Boolean)) ?? dependency[0];
  return label === undefined ? [] : [oneOf(label, valuesOf(own, label))];
}

/** Names a series' dependency. The port or the namespace is added only where two would otherwise have one name. */
function namerFor({ dependency, nameOf, qualifier }: Source, series: readonly Labels[]): (labels: Labels) => string {
  const plain = (labels: Labels): string => {
    const value = firstOf(labels, dependency);
    return value === '' || value === 'none' ? UNNAMED : (nameOf ?? shareable)(value);
  };
  if (qualifier === undefined) return plain;
  const seen = new Map<string, Set<string>>();
  for (const labels of series) {
    const value = firstOf(labels, qualifier.labels);
    if (value !== '') seen.set(plain(labels), (seen.get(plain(labels)) ?? new Set<string>()).add(value));
  }
  return (labels) => {
    const [name, value] = [plain(labels), firstOf(labels, qualifier.labels)];
    return value !== '' && (seen.get(name)?.size ?? 0) > 1 ? qualifier.join(name, value) : name;
  };
}

function instanceOf(labels: Labels, { instanceLabel }: HistoryOptions): string {
  return JSON.stringify(
    (instanceLabel === undefined ? INSTANCE_LABELS : [instanceLabel]).map((label) => labels[label]),
  );
}

function kindReader(source: Source, options: HistoryOptions): Feed['kindOf'] {
  const stated = statedVerdicts(options);
  return (labels) => {
    const [verdict] = source.status.flatMap((label) => stated.get(labels[label]?.toLowerCase() ?? '') ?? []);
    const [own = '', path, method] = [
      source.operation?.(labels),
      firstOf(labels, source.path ?? []),
      firstOf(labels, source.method ?? []),
    ];
    const action = method || own.slice(own.indexOf('/') + 1);
    const protocol = labels.request_protocol ?? source.protocol;
    return {
      ending: verdict === undefined ? source.endingOf(labels) : endingOf(verdict),
      operation: own || (/^(?:none|unknown|)$/i.test(path) ? '' : operationName(path, method)),
      isOwnName: own !== '',
      access: action === '' ? undefined : onlyReads(action) ? 'reads' : 'writes',
      protocol: protocol === undefined ? undefined : protocol === 'http' ? 'http' : 'other',
    };
  };
}

function idleStatuses(found: readonly Found[], { success = [], failure = [] }: HistoryOptions): string[] {
  const values = found.flatMap(({ source, series }) => source.status.flatMap((label) => valuesOf(series, label)));
  const present = new Set(values.filter(Boolean).map((value) => value.toLowerCase()));
  return Object.entries({ success, failure }).flatMap(([flag, statuses]) =>
    statuses
      .filter((status) => !present.has(status.trim().toLowerCase()))
      .map((status) => `--${flag} ${quote(status)} changes nothing: the statuses are ${listed(present) || 'not read'}`),
  );
}
