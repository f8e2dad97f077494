import type { Trace } from '../base/trace.ts';
import { MIN_HEALTHY_CALLS } from '../plan/derive.ts';
import type { Profile } from '../profile/profile.ts';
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
import { type Comparison, compare, type Recommendation } from './recommend.ts';
import { Traffic } from './traffic.ts';

// Out-of-sample results: how the settings do on faults that the search never saw.

/** One occurrence of a fault, in traffic that was drawn afresh. */
export interface InjectedResult {
  readonly fault: FaultName;
  readonly description: string;
  readonly replay: Comparison;
}

/** Replays the candidates on each kind of fault. */
export function injectedResults(
  known: Trace,
  profile: Profile,
  { plan, candidates }: Recommendation,
): InjectedResult[] {
  if (profile.healthy.calls < MIN_HEALTHY_CALLS) return [];
  const traffic = new Traffic(known, profile);
  const draw = (sample: SampleSpec): Generator<InjectedScenario> =>
    injectedScenarios(traffic, profile, plan.recovery.ms, sample);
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
