import { groupBy } from '../../base/group-by.ts';
import { keyOf, type Labels, type Matcher, oneOf } from '../server/selector.ts';
import type { Source } from './sources.ts';
import { spelled } from './spellings.ts';

// One server holds many services' series, and may hold each twice. Settings are for one service's calls, counted once.

/** The labels that usually tell calling services apart, the most telling first. */
const SERVICE_LABELS = spelled(
  ...['service.name', 'application', 'exported_job', 'app', 'app_kubernetes_io_name', 'job'],
  ...['namespace', 'kubernetes_namespace', 'k8s.namespace.name'],
);
/** The labels that may tell apart the copies which a pair of Prometheus servers keeps of each series. */
const REPLICA_LABELS = ['prometheus_replica', '__replica__', 'replica', 'prometheus'];

/** The series that have one value of a label. */
export interface Service {
  readonly label: string;
  readonly value: string;
  readonly series: readonly Labels[];
}

/** The labels that may tell a source's services apart. Of one that the user has matched, the choice is made. */
export function serviceLabels({ service = SERVICE_LABELS }: Source, given: readonly Matcher[]): string[] {
  return service.filter((label) => !given.some((matcher) => matcher.label === label));
}

/** Splits series by the first of these labels that differs among them, or else by the first that they have. */
export function servicesIn(series: readonly Labels[], labels: readonly string[]): Service[] {
  const splits = labels.map((label) => {
    const groups = groupBy(series, (each) => each[label] ?? '');
    return [...groups].flatMap(([value, own]) => (value === '' ? [] : { label, value, series: own }));
  });
  const split = splits.find(({ length }) => length > 1) ?? splits.find(({ length }) => length > 0) ?? [];
  return split.sort((a, b) => (a.value < b.value ? -1 : 1));
}

/** If some series differ only in the server that stored them, those of one server, and the matcher that picks them. */
export function oneReplica(series: readonly Labels[]): { series: readonly Labels[]; matchers: Matcher[] } {
  const label = REPLICA_LABELS.find((each) => {
    const marked = series.filter((labels) => labels[each]);
    return new Set(marked.map((labels) => keyOf(labels, (name) => name !== each))).size < marked.length;
  });
  if (label === undefined) return { series, matchers: [] };
  const [first = ''] = series.flatMap((labels) => labels[label] ?? []).sort();
  return {
    series: series.filter((labels) => (labels[label] ?? first) === first),
    matchers: [oneOf(label, [first, ''])],
  };
}
