import { indexAt, slice, type Trace } from '../base/trace.ts';
import { isBlip } from '../incidents/incidents.ts';
import type { StatedFacts } from '../plan/plan.ts';
import { type Profile, profile as profileOf } from '../profile/profile.ts';
import { type LostTo, type ReplayResult, resultOf } from '../replay/replay.ts';
import { tunesItself } from '../replay/replayable.ts';
import { replayScenario } from '../replay/scenario.ts';
import {
  type FaultName,
  type InjectedScenario,
  injectedScenarios,
  REPORT_SAMPLE,
  type SampleSpec,
  SELF_TUNING_SAMPLE,
} from './injected.ts';
import { type Comparison, compare, planFromLog, type Recommendation, recommend, replayOn } from './recommend.ts';

// Out-of-sample results: how the settings do on calls that the search never saw.

/** The log's later part, under the settings that its earlier part alone gives. */
export interface HeldBack {
  readonly startMs: number;
  readonly incidents: number;
  readonly replay: Comparison;
}

/** One occurrence of a fault, in traffic that was drawn afresh. */
export interface InjectedResult {
  readonly fault: FaultName;
  readonly description: string;
  readonly replay: Comparison;
}

/**
 * Holdout validation: tunes again on the log up to its middle incident, and replays the rest. Gives `undefined` unless
 * each part has an incident, no recovery was hidden, and the earlier part has enough calls to search.
 */
export function holdout(trace: Trace, { incidents }: Profile, stated: StatedFacts): HeldBack | undefined {
  if (incidents.some(({ recovery }) => recovery === 'hidden')) return undefined;
  const lasting = incidents.filter((incident) => !isBlip(incident));
  const known = lasting.length > 0 ? lasting : incidents;
  const [before, after] = known.slice(Math.ceil(known.length / 2) - 1);
  if (before === undefined || after === undefined) return undefined;

  const startMs = (before.endMs + after.startMs) / 2;
  const earlier = slice(trace, 0, indexAt(trace, startMs));
  const later = slice(trace, earlier.length, trace.length);
  if (earlier.length === 0) return undefined;
  const profile = profileOf(earlier);
  const { candidates, search } = recommend(earlier, profile, planFromLog(earlier, profile, stated), stated);
  if (search === undefined) return undefined;
  return {
    startMs,
    incidents: incidents.filter((incident) => incident.startMs > startMs).length,
    replay: compare(candidates, replayOn(later)),
  };
}

/** Replays the candidates on each kind of fault. */
export function injectedResults(profile: Profile, { plan, candidates, search }: Recommendation): InjectedResult[] {
  if (search === undefined) return [];
  const draw = (sample: SampleSpec): Generator<InjectedScenario> =>
    injectedScenarios(search.traffic, profile, plan.recovery.ms, sample);
  const scenarios = [...draw(REPORT_SAMPLE)];
  const needsFullRate = scenarios.some(({ stride }) => stride > 1) && Object.values(candidates).some(tunesItself);
  const atFullRate = needsFullRate ? draw(SELF_TUNING_SAMPLE) : undefined;
  return scenarios.map((scenario) => {
    const unthinned: InjectedScenario = atFullRate?.next().value ?? scenario;
    return {
      fault: scenario.fault,
      description: scenario.description,
      replay: compare(candidates, (settings) =>
        rounded(replayScenario(settings && tunesItself(settings) ? unthinned : scenario, settings)),
      ),
    };
  });
}

/** The results of all the faults together. */
export function totalOf(injected: readonly InjectedResult[]): Comparison | undefined {
  const totals: Record<string, ReplayResult> = {};
  for (const [name, result] of injected.flatMap(({ replay }) => Object.entries<ReplayResult>({ ...replay }))) {
    const sum = totals[name];
    totals[name] = sum === undefined ? result : rounded(added(sum, result));
  }
  return injected.length === 0 ? undefined : (totals as unknown as Comparison);
}

function added(a: ReplayResult, b: ReplayResult): ReplayResult {
  const lostTo = byCause((cause) => a.lostTo[cause] + b.lostTo[cause]);
  return resultOf(lostTo, a.doomedCallsSent + b.doomedCallsSent, a.trips + b.trips);
}

function rounded({ lostTo, doomedCallsSent, trips }: ReplayResult): ReplayResult {
  const lost = byCause((cause) => Math.round(lostTo[cause]));
  return resultOf(lost, Math.round(doomedCallsSent), Number(trips.toFixed(1)));
}

function byCause(calls: (cause: keyof LostTo) => number): LostTo {
  return { timeout: calls('timeout'), breaker: calls('breaker'), bulkhead: calls('bulkhead') };
}
