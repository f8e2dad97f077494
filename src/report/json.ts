import type { DependencyFindings, Findings } from './findings.ts';

/** The findings as the one object that `--json` prints. */
export function jsonReport({ dependencies, total, skipped }: Findings): string {
  return JSON.stringify({ dependencies: dependencies.map(dependencyJson), total, skipped }, null, 2);
}

function dependencyJson({ name, profile, tuning, settings, replay }: DependencyFindings): object {
  const { startMs, endMs, incidents, ...figures } = profile;
  return {
    name,
    ...figures,
    ...period({ startMs, endMs }),
    incidents: incidents.map((incident) => ({
      ...period(incident),
      recovery: incident.recovery,
      severity: incident.severity,
    })),
    settings,
    reasons: tuning?.reasons,
    replay,
    notes: tuning?.notes,
  };
}

function period({ startMs, endMs }: { startMs: number; endMs: number }): { start: string; end: string } {
  return { start: new Date(startMs).toISOString(), end: new Date(endMs).toISOString() };
}
