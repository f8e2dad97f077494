import type { FixedSettings } from '../core/settings.ts';
import type { BreakerFacts, ConfigFaults } from '../lint/breaker-facts.ts';
import { type Check, checklist, writtenFacts } from '../lint/checklist.ts';
import type { DependencyFindings } from '../report/findings.ts';
import type { Configuration, TunedDependency } from '../targets/target.ts';
import type { Tuning } from '../tuner/tune.ts';

/** The checklist of each dependency's recommended settings, and of its current ones as `lint` reads that one file. */
export async function checklistsOf(
  dependencies: readonly TunedDependency[],
  current: Configuration | undefined,
  callerTimeoutMs: number | undefined,
): Promise<DependencyFindings['checklist'][]> {
  const checkAll = (
    faults: Pick<ConfigFaults, 'unknownKeys'>,
    factsOf: (dependency: TunedDependency) => BreakerFacts | undefined,
  ): (Check[] | undefined)[] => {
    const guarded = dependencies.map((dependency) => ({ ...dependency, facts: factsOf(dependency) }));
    const all = guarded.flatMap(({ name, profile, facts }) =>
      facts ? [{ name, profile, limitMs: facts.limitMs }] : [],
    );
    return guarded.map(({ name, profile, tuning: { recovery }, facts }) => {
      const others = all.filter((other) => other.name !== name);
      return facts && checklist({ ...facts, profile, recovery, callerTimeoutMs, others }, faults);
    });
  };

  const recommended = checkAll({ unknownKeys: [] }, ({ tuning, fallback }) =>
    writtenFacts(tuning.settings as FixedSettings, fallback.kind, tuning.candidates.withoutProbeEarly !== undefined),
  );
  const application = await current?.application();
  const currentFacts = ({ name }: TunedDependency): BreakerFacts | undefined => {
    const configured = current?.find(name)?.name;
    return application?.instances.find((instance) => instance.name === configured)?.facts;
  };
  const today = application && checkAll(application, currentFacts);
  return recommended.map((checks = [], index) => ({ recommended: checks, current: today?.[index] }));
}

/** The tuning, to be reviewed if its settings fail a rule that `lint` gives an error for. */
export function withChecksHeeded(tuning: Tuning, checks: readonly Check[] = []): Tuning {
  const failed = checks.find(({ isError }) => isError);
  if (failed === undefined || tuning.verdict.kind !== 'apply') return tuning;
  return {
    ...tuning,
    verdict: { kind: 'review', text: `lint fails these settings on ${failed.rule}: ${failed.text}` },
  };
}
