import { showTime } from '../../tuner/base/format.ts';
import { histogram, sharesOf, timeline } from '../../tuner/replay/timeline.ts';
import type { Tuning } from '../../tuner/tune.ts';
import type { ChartData } from '../chart-data.ts';
import type { DependencyFindings } from '../findings.ts';
import { candidatesIn } from '../wording.ts';

/** Aggregates a dependency's calls into the data of its charts. */
export function chartData({ trace, profile }: DependencyFindings, tuning: Tuning, goodCallWeight: number): ChartData {
  const compared = candidatesIn(tuning.replay);
  const candidates = compared.map(({ key, label, result }) => ({ key, label, ...result }));
  if (trace === undefined) return { candidates, goodCallWeight };

  const steps = timeline(trace);
  const open = compared.flatMap(({ key, label }) => {
    const settings = key === 'noBreaker' ? undefined : tuning.candidates[key];
    if (settings === undefined) return [];
    return [{ key, label, shares: sharesOf(steps, tuning.openPeriods?.get(settings) ?? []) }];
  });

  const { timeout, breaker } = tuning.settings;
  const current = tuning.candidates.current?.timeout;
  const marks = (
    [
      ['slow', 'slow', breaker.mode === 'auto' ? undefined : breaker.slow?.after],
      ['recommended', 'read', timeout.read],
      ['recommended', 'total', timeout.total],
      ['current', 'current', current && (current.read ?? current.total)],
      ['noBreaker', 'in force', profile.existingTimeoutMs],
    ] as const
  ).flatMap(([key, label, ms]) =>
    ms === undefined || ms === Number.POSITIVE_INFINITY ? [] : [{ key, label: `${label} ${showTime(ms)}`, ms }],
  );
  return {
    candidates,
    goodCallWeight,
    timeline: { ...steps, incident: sharesOf(steps, profile.incidents), open },
    latency: {
      ...histogram(
        trace,
        marks.map(({ ms }) => ms),
      ),
      marks,
    },
  };
}
