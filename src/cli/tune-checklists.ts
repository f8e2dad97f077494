import type { Guard, Spelling } from '../lint/breaker-facts.ts';
import { type Check, checklist, writtenGuard } from '../lint/checklist.ts';
import type { DependencyFindings } from '../report/findings.ts';
import type { Configuration, TunedDependency } from '../targets/target.ts';

/** The checklist of each dependency's recommended settings, and of its current ones as `lint` reads that one file. */
export async function checklistsOf(
  dependencies: readonly TunedDependency[],
  current: Configuration | undefined,
  callerTimeoutMs: number | undefined,
): Promise<DependencyFindings['checklist'][]> {
  const checkAll = (
    spelling: Pick<Spelling, 'unknownKeys'>,
    guardOf: (dependency: TunedDependency) => Guard | undefined,
  ): (Check[] | undefined)[] => {
    const guarded = dependencies.map((dependency) => ({ ...dependency, guard: guardOf(dependency) }));
    const all = guarded.flatMap(({ name, profile, guard }) =>
      guard ? [{ name, profile, limitMs: guard.limitMs }] : [],
    );
    return guarded.map(({ name, profile, tuning: { recovery }, guard }) => {
      const others = all.filter((other) => other.name !== name);
      return guard && checklist({ ...guard, profile, recovery, callerTimeoutMs, others }, spelling);
    });
  };

  const recommended = checkAll({ unknownKeys: [] }, ({ tuning, fallback }) =>
    writtenGuard(tuning.settings, fallback.kind, tuning.candidates.withoutProbeEarly !== undefined),
  );
  const application = await current?.application();
  const guardToday = ({ name }: TunedDependency): Guard | undefined => {
    const configured = current?.find(name)?.name;
    return application?.instances.find((instance) => instance.name === configured)?.guard;
  };
  const today = application && checkAll(application, guardToday);
  return recommended.map((checks = [], index) => ({ recommended: checks, current: today?.[index] }));
}
