import type { Matcher } from '../server/selector.ts';
import type { Source } from './sources.ts';

/** Which of a source's metrics a server has. */
export interface MetricNames {
  /** The metric with one series for each kind of call: the counter, or else a part of the timer. */
  readonly calls: string;
  /** What else picks those series. */
  readonly ofCalls: readonly Matcher[];
  readonly counter: string | undefined;
  readonly timer: string | undefined;
  /** Whether the timer is a native histogram: one series, with no suffix. */
  readonly isNative: boolean;
  /** The full names of all that there is to read. */
  readonly all: readonly string[];
}

/** The series of a classic histogram or a summary. Micrometer adds `_max`, the longest recent call. */
const PARTS = ['_count', '_sum', '_bucket', '_max'];

/** Every name that a source's metrics may have. */
export function possibleNames({ counters = [], timers = [], refusals, timeouts }: Source): string[] {
  const parts = timers.flatMap((timer) => ['', ...PARTS].map((part) => timer + part));
  return [...counters, ...parts, refusals ?? [], timeouts ?? []].flat();
}

/** The names to read, of those that are `present`; undefined if nothing counts the source's calls. */
function namesIn(source: Source, present: ReadonlySet<string>): MetricNames | undefined {
  const isClassic = (name: string): boolean => present.has(`${name}_count`) || present.has(`${name}_bucket`);
  const counter = source.counters?.find((name) => present.has(name));
  const timer = source.timers?.find((name) => isClassic(name) || present.has(name));
  // A timer that goes with a counter may lack the status, so it can't stand in for it.
  if (counter === undefined && (timer === undefined || source.counters?.length)) return undefined;
  const isNative = timer !== undefined && !isClassic(timer);
  const parts = timer === undefined ? [] : isNative ? [timer] : PARTS.map((part) => timer + part);
  const all = [counter, ...parts, source.refusals, source.timeouts].filter((name) =>
    present.has(name ?? ''),
  ) as string[];
  const calls = counter ?? (isNative ? timer : present.has(`${timer}_count`) ? `${timer}_count` : `${timer}_bucket`);
  const ofCalls: Matcher[] = calls === `${timer}_bucket` ? [{ label: 'le', operator: '=', value: '+Inf' }] : [];
  return { calls, ofCalls, counter, timer, isNative, all };
}

/** Each set of a source's names that is `present`, the preferred one first: a classic and a native histogram, say. */
export function everyNamesIn(source: Source, present: ReadonlySet<string>): MetricNames[] {
  const names = namesIn(source, present);
  if (names === undefined) return [];
  const used = names.counter === undefined ? names.all : [names.counter];
  return [names, ...everyNamesIn(source, new Set([...present].filter((name) => !used.includes(name))))];
}
