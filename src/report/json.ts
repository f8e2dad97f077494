import { printableJson } from '../config/printable.ts';
import type { Period } from '../tuner/incidents/incidents.ts';
import type { Profile } from '../tuner/profile/profile.ts';
import type { DependencyFindings, Findings } from './findings.ts';

/** The findings as the one object that `--json` prints. */
export function jsonReport({ dependencies, total, skipped, patch }: Findings): string {
  const patchJson = patch && { diff: patch.diff, folder: patch.folder, notes: patch.notes };
  return printableJson({ dependencies: dependencies.map(dependencyJson), total, skipped, patch: patchJson });
}

function dependencyJson({
  name,
  trace,
  profile,
  tuning,
  asJson,
  replay,
  fallback,
  checklist,
  instances,
  kept,
  needlessLoss,
}: DependencyFindings): object {
  const held = tuning?.heldBack;
  return {
    name,
    verdict: tuning?.verdict,
    needlessLoss,
    changes: tuning?.changes,
    kept,
    instances,
    ...(trace === undefined ? statedJson(profile) : profileJson(profile)),
    ...asJson,
    fallback,
    replay,
    replayedOn: tuning?.replayedOn,
    heldBack: held && { start: new Date(held.startMs).toISOString(), incidents: held.incidents, replay: held.replay },
    injected: tuning?.injected,
    checklist,
    notes: tuning?.notes,
  };
}

function statedJson({ latencyMs, callsPerSecond, backgroundFailureRate }: Profile): object {
  return { calls: 0, failures: 0, ignored: 0, latencyMs, callsPerSecond, backgroundFailureRate, incidents: [] };
}

function profileJson({ startMs, endMs, incidents, bursts, estimate, ...figures }: Profile): object {
  return {
    ...figures,
    ...period({ startMs, endMs }),
    incidents: incidents.map(({ recovery, severity, ...times }) => ({ ...period(times), recovery, severity })),
    bursts: bursts.length,
    estimated: estimate && {
      metrics: estimate.metrics,
      scrapeMs: estimate.scrapeMs,
      rebuiltCalls: estimate.rebuiltCalls,
    },
  };
}

function period({ startMs, endMs }: Period): { start: string; end: string } {
  return { start: new Date(startMs).toISOString(), end: new Date(endMs).toISOString() };
}
