import type { FixedSettings } from '../core/settings.ts';
import type { GuardedInstance } from '../lint/application.ts';
import type { BreakerFacts, ConfigFaults } from '../lint/breaker-facts.ts';
import { type Check, checklist, type EditedFiles, writtenFacts } from '../lint/checklist.ts';
import type { DependencyFindings } from '../report/findings.ts';
import type { Configuration, TunedDependency } from '../targets/target.ts';
import type { Tuning } from '../tuner/tune.ts';

/** The checklist of each dependency's recommended settings, and of its current ones as `lint` reads that one file. */
export async function checklistsOf(
  dependencies: readonly TunedDependency[],
  current: Configuration | undefined,
  callerTimeoutMs: number | undefined,
  editedOf: (name: string) => EditedFiles,
): Promise<DependencyFindings['checklist'][]> {
  const application = await current?.application();
  const instanceOf = ({ name }: TunedDependency): GuardedInstance | undefined => {
    const configured = current?.find(name)?.name;
    return application?.instances.find((instance) => instance.name === configured);
  };
  const tuned = new Set(dependencies.map(instanceOf));
  const untuned = (application?.instances ?? [])
    .filter((instance) => !tuned.has(instance) && !instance.isDefault)
    .map(({ name, facts }) => ({ name, profile: undefined, limitMs: facts.limitMs }));
  const checkAll = (
    faults: Pick<ConfigFaults, 'unknownKeys'>,
    factsOf: (dependency: TunedDependency) => BreakerFacts | undefined,
  ): (Check[] | undefined)[] => {
    const guarded = dependencies.map((dependency) => ({ ...dependency, facts: factsOf(dependency) }));
    const all = guarded.flatMap(({ name, profile, facts }) =>
      facts ? [{ name, profile, limitMs: facts.limitMs }] : [],
    );
    return guarded.map(({ name, trace, profile, tuning: { recovery }, facts }) => {
      const known = [...all.filter((other) => other.name !== name), ...untuned];
      // One dependency's calls, with no configuration, don't show that the service has no other.
      const others = known.length > 0 || application !== undefined ? known : undefined;
      const isModelled = trace === undefined || ['mean', 'none'].includes(trace.estimate?.durations ?? '');
      return facts && checklist({ ...facts, profile, isModelled, recovery, callerTimeoutMs, others }, faults);
    });
  };

  const recommended = checkAll({ unknownKeys: [] }, ({ name, tuning, fallback }) => {
    const probesEarly = tuning.candidates.withoutProbeEarly !== undefined;
    return writtenFacts(tuning.settings as FixedSettings, fallback.kind, probesEarly, editedOf(name));
  });
  const today = application && checkAll(application, (dependency) => instanceOf(dependency)?.facts);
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
