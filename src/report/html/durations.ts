import { showCount, showTime } from '../../tuner/base/format.ts';
import type { Trace } from '../../tuner/base/trace.ts';
import { histogram } from '../../tuner/replay/timeline.ts';
import type { ChartLatency } from '../chart-data.ts';
import { figure, type KeyEntry, noFigure, onlyRebuilt, whoseCalls, whyUntimed } from './figure.ts';
import { html, type Markup } from './markup.ts';
import type { Ranked } from './ranked.ts';

const TITLE = 'Calls by duration, and the timeouts';

/** The chart of how many calls took how long, with a line for each timeout. */
export function durations(dependency: Ranked, trace: Trace): Markup {
  const untimed = whyUntimed(dependency);
  if (untimed) return noFigure(TITLE, untimed);
  const { tuning, profile } = dependency;
  const { timeout, breaker } = tuning.settings;
  const current = tuning.candidates.current?.timeout;
  const lines = (
    [
      ['slow', 'slow', 'a longer call counts as slow', breaker.mode === 'auto' ? undefined : breaker.slow?.after],
      ['recommended', 'read', 'the recommended wait for an answer', timeout.read],
      ['recommended', 'total', 'the recommended limit on a whole call', timeout.total],
      ['current', 'current', "today's timeout", current && (current.read ?? current.total)],
      ['noBreaker', 'in force', 'failures pile up here, as at a timeout', profile.existingTimeoutMs],
    ] as const
  ).flatMap(([key, name, meaning, ms]) =>
    ms !== undefined && Number.isFinite(ms) ? [{ key, name, meaning, ms }] : [],
  );
  const marks = lines.map(({ key, name, ms }) => ({ key, label: `${name} ${showTime(ms)}`, ms }));
  const data: ChartLatency = {
    ...histogram(
      trace,
      marks.map(({ ms }) => ms),
    ),
    marks,
  };

  const [good = 0, failed = 0] = [data.good, data.failed].map((bins) => bins.reduce((sum, count) => sum + count, 0));
  if (good + failed === 0)
    return noFigure(TITLE, 'Every call was refused or cancelled, so none has a duration to chart.');
  const words = `${showCount(good, 'good call')} and ${showCount(failed, 'failure')}. A timeout cuts off the calls to its right. Both scales are logarithmic.${whoseCalls(dependency, trace)}${onlyRebuilt(dependency)}`;
  const entries: KeyEntry[] = [
    ['calls', 'line', 'good calls'],
    ['failures', 'line', 'failures'],
    ...lines.map(({ key, name, meaning }): KeyEntry => [key, 'dashes', `${name}: ${meaning}`]),
  ];
  return html`<div data-latency="${JSON.stringify(data)}">${figure('latency', TITLE, words, entries)}</div>`;
}
