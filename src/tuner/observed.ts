import { isBlip, type Period } from './incidents.ts';
import type { Profile } from './profile.ts';
import { GOLDEN_RATIO } from './random.ts';
import { type Scenario, SEARCH_RATE } from './scenario.ts';
import { at, indexAt, slice, type Trace } from './trace.ts';
import { LEAD } from './trip-rules.ts';

/** These bound the calls that one candidate is tried on, and so the search's time, however long the log. */
const WHOLE_CALLS = 20_000;
const CALLS_OF_EACH_KIND = 12_000;
const LONGEST_PART_MS = 300_000;

/** The log itself or, where that is too long, the traffic around some of its incidents and some of its blips. */
export function observedScenarios(trace: Trace, profile: Profile, cooldownMs: number): Scenario[] {
  if (trace.length <= WHOLE_CALLS) return [{ trace, stride: 1, weight: 1 }];
  const periods = [...profile.incidents, ...profile.bursts].sort((a, b) => a.startMs - b.startMs);

  const around = ({ startMs, endMs }: Period, index: number): Omit<Scenario, 'weight'> => {
    const leadMs = Math.min(startMs - LEAD.ms, at(trace.startMs, Math.max(0, indexAt(trace, startMs) - LEAD.calls)));
    const fromMs = Math.max(leadMs, periods[index - 1]?.endMs ?? leadMs);
    const lastMs = Math.min(endMs, startMs + LONGEST_PART_MS) + cooldownMs * 1.25;
    const toMs = Math.min(lastMs, periods[index + 1]?.startMs ?? lastMs);
    const part = slice(trace, indexAt(trace, fromMs), indexAt(trace, toMs));
    const rate = Math.min(profile.callsPerSecond.typical, (part.length * 1000) / Math.max(1, toMs - fromMs));
    const stride = Math.max(1, Math.floor(rate / SEARCH_RATE));
    return { trace: thinned(part, stride), stride };
  };

  // Apart, so that many blips can't crowd out a few outages.
  return [true, false].flatMap((blips) => {
    const kind = periods.flatMap((period, index) => (isBlip(period) === blips ? [{ period, index }] : []));
    const chosen: Omit<Scenario, 'weight'>[] = [];
    let calls = 0;
    for (const { period, index } of scattered(kind)) {
      if (calls >= CALLS_OF_EACH_KIND) break;
      const part = around(period, index);
      chosen.push(part);
      calls += part.trace.length;
    }
    return chosen.map((part) => ({ ...part, weight: kind.length / chosen.length }));
  });
}

/** The same things in an order whose every beginning is spread over all of them. */
function scattered<Thing>(things: readonly Thing[]): Thing[] {
  const place = (index: number): number => (index * GOLDEN_RATIO) % 1;
  return [...things.entries()].sort(([a], [b]) => place(a) - place(b)).map(([, thing]) => thing);
}

function thinned(trace: Trace, stride: number): Trace {
  if (stride === 1) return trace;
  const every = (column: ArrayLike<number>) => (_: unknown, index: number) => at(column, index * stride);
  const length = Math.ceil(trace.length / stride);
  return {
    length,
    startMs: Float64Array.from({ length }, every(trace.startMs)),
    durationMs: Float64Array.from({ length }, every(trace.durationMs)),
    outcome: Uint8Array.from({ length }, every(trace.outcome)),
  };
}
