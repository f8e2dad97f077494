import { listed, quote } from '../../../config/fields.ts';
import { statusReader } from '../../logs/fields/statuses.ts';
import { LogError, UNIT_MS, Unreadable } from '../../logs/log-format.ts';
import type { HistoryOptions } from '../options.ts';
import { firstOf, type Labels } from '../server/selector.ts';
import { endingOf } from './endings.ts';
import type { Source } from './sources.ts';

const NONE = 'none';
const USUAL_DEPENDENCY = 'dependency upstream peer_service server_address destination backend target host'.split(' ');
const USUAL_STATUS = 'status_code http_status_code response_code code status outcome result success'.split(' ');
const UNITS = { seconds: 's', milliseconds: 'ms', ms: 'ms', microseconds: 'us', nanoseconds: 'ns' } as const;

/** The source for metrics that `--counter` and `--histogram` name, before its labels are known. */
export function unknownSource({ counter, histogram, durationUnit }: HistoryOptions): Source {
  const unit = durationUnit ?? Object.entries(UNITS).find(([word]) => histogram?.endsWith(`_${word}`))?.[1];
  if (histogram !== undefined && unit === undefined)
    throw new LogError(`the name ${quote(histogram)} doesn't end in its unit; give --duration-unit s, ms, us or ns`);
  return {
    title: (counter ?? histogram) as string,
    counters: counter === undefined ? [] : [counter],
    timers: histogram === undefined ? [] : [histogram],
    unitMs: UNIT_MS[unit ?? 's'],
    dependency: [],
    status: [],
    endingOf: () => endingOf('success'),
    method: ['method', 'http_method'],
  };
}

/** A source with the labels that the flags name. One that lacks them gets the usual ones that its series have. */
export function described(source: Source, series: readonly Labels[], options: HistoryOptions): Source {
  const present = new Set(series.flatMap(Object.keys).filter((label) => label !== '__name__'));
  const has = `${source.title} has the labels ${[...present].sort().join(', ') || '(none)'}`;
  const given = (flag: string, label: string | undefined): string[] | undefined => {
    if (label === undefined || label === NONE || present.has(label))
      return label === undefined ? undefined : label === NONE ? [] : [label];
    throw new LogError(`${flag} ${quote(label)} is on no series: ${has}; choose one`);
  };
  const usual = (flag: string, labels: readonly string[], otherwise: string): string[] => {
    const found = labels.filter((label) => present.has(label));
    if (found.length === 1) return found;
    const doubt = found.length === 0 ? has : `${source.title} has ${listed(found)}`;
    throw new LogError(`${doubt}; give ${flag}, or ${otherwise}`);
  };

  given('--instance-label', options.instanceLabel);
  const dependency =
    given('--dependency-label', options.dependencyLabel) ??
    (source.dependency.length > 0 || options.name !== undefined
      ? undefined
      : usual('--dependency-label the one that names the dependency', USUAL_DEPENDENCY, 'name all calls with --name'));
  const status =
    given('--status-label', options.statusLabel) ??
    (source.status.length > 0
      ? undefined
      : usual('--status-label the one that says how a call ended', USUAL_STATUS, 'none if all succeeded'));
  const path = given('--operation-label', options.operationLabel);
  const { nameOf: _, qualifier: __, ...unnamed } = source;
  return {
    ...(dependency ? { ...unnamed, dependency } : source),
    ...(status && { status, endingOf: statusIn(status, options) }),
    ...(path && { path, operation: () => '' }),
  };
}

function statusIn(labels: readonly string[], options: HistoryOptions): Source['endingOf'] {
  const [label] = labels;
  if (label === undefined) return () => endingOf('success');
  const read = statusReader(label, options);
  return (series) => {
    const status = firstOf(series, labels);
    // A class such as 5xx stands for any of its statuses, and a series with no status counts calls that got no answer.
    const outcome = status === '' ? 'failure' : read(status.replace(/^(\d)xx$/i, (_, digit) => `${digit}00`));
    if (outcome instanceof Unreadable) throw new LogError(`in the label ${label}, ${outcome.why}`);
    return endingOf(outcome, status);
  };
}
