import { cell, type Row, type TableHead } from '../decode/row.ts';
import { detached, hostOfUrl } from '../fields/names.ts';
import type { LoggedCall } from '../log-format.ts';
import { jmeterColumn } from './jmeter-rows.ts';

const NUMBERED = /-(\d+)$/;
/** JMeter reads the clock apart for a sample and for its parts. */
const SLACK_MS = 2;
const MAX_REMEMBERED = 100_000;

/** The latest samples of one thread under one label. */
interface Sample {
  readonly label: string;
  startMs: number;
  endMs: number;
  hasParts: boolean;
}

/**
 * Makes the test of whether a row is one of a sample's redirects or embedded resources, whose time the sample includes.
 * Those follow it, with other threads' rows in between. They are labelled `label-0`, `label-1` and so on, or by their URL.
 */
export function partFinder(head: TableHead): (row: Row, call: LoggedCall) => boolean {
  const labels = jmeterColumn(head, 'label');
  const threads = jmeterColumn(head, 'threadname');
  const generators = jmeterColumn(head, 'hostname');
  let namesThreads = false;
  // Two generations of samples, so that memory is bounded and the recent ones are never forgotten.
  let recent = new Map<string, Sample>();
  let older = new Map<string, Sample>();
  const find = (key: string): Sample | undefined => recent.get(key) ?? older.get(key);
  const remember = (key: string, sample: Sample): void => {
    if (recent.size === MAX_REMEMBERED) [older, recent] = [recent, new Map()];
    recent.set(recent.has(key) ? key : detached(key), sample);
  };

  return (row, { timeMs, durationMs, endSecond }) => {
    const label = cell(row, labels);
    const isNamed = cell(row, threads) !== '';
    namesThreads ||= isNamed;
    // Older releases give a redirect no thread's name.
    if (namesThreads && !isNamed && hostOfUrl(label) !== undefined) return true;
    const thread = `${cell(row, generators)}\n${cell(row, threads)}`;
    const endMs = timeMs + durationMs;
    const isWithin = (sample: Sample): boolean => timeMs < sample.endMs || endMs <= sample.endMs + SLACK_MS;

    for (let base = label, number = NUMBERED.exec(base); number !== null; number = NUMBERED.exec(base)) {
      base = base.slice(0, number.index);
      const whole = find(`${thread}\n${base}`);
      if (whole === undefined || !isWithin(whole) || !(whole.hasParts || number[1] === '0')) continue;
      whole.hasParts = true;
      return true;
    }
    // A thread does one thing at a time, so only a part can lie inside its latest sample. Threads that share a name
    // overlap, but a row is written as its sample ends, so the later row ends later.
    const latest = isNamed && hostOfUrl(label) !== undefined ? find(thread) : undefined;
    const isExact = !endSecond && (timeMs % 1000 !== 0 || (latest?.startMs ?? 0) % 1000 !== 0);
    if (latest && isExact && latest.label !== label && liesInside(timeMs, endMs, latest)) return true;

    const key = `${thread}\n${label}`;
    const sample = find(key) ?? { label: detached(label), startMs: timeMs, endMs, hasParts: false };
    sample.startMs = timeMs;
    sample.endMs = Math.max(sample.endMs, endMs);
    if (!recent.has(key)) remember(key, sample);
    if (recent.get(thread) !== sample) remember(thread, sample);
    return false;
  };
}

function liesInside(startMs: number, endMs: number, sample: Sample): boolean {
  return startMs >= sample.startMs && startMs < sample.endMs - SLACK_MS && endMs <= sample.endMs + SLACK_MS;
}
