import { DEFAULTS } from '../config/defaults.ts';
import type { Reason } from './derive.ts';
import { showCount, showTime } from './figures.ts';
import type { Incident } from './incidents.ts';
import { quantile } from './quantile.ts';

const MIN_COOLDOWN_MS = 5000;
/** Past this, a breaker that waits is slower to recover than most people on call. */
export const MAX_COOLDOWN_MS = 120_000;
/** A cooldown runs from the trip, not from the start of the outage, so it needs little margin. */
const MARGINS = [1.01, 1.04, 1.08] as const;

/** In a milder incident most calls still succeed, so a breaker should stay closed, and its length sets no cooldown. */
const MIN_SEVERITY = 0.5;

/** How long a dependency takes to come back, and the first cooldowns worth trying for that. */
export interface Recovery extends Reason {
  readonly ms: number;
  readonly cooldownsMs: readonly [number, ...number[]];
}

/** Works out the recovery time from what the user states, else from the incidents. */
export function deriveRecovery(
  incidents: readonly Incident[],
  statedMs: number | undefined,
  cooldownInForceMs: number | undefined,
): Recovery {
  if (statedMs !== undefined) return justAbove(statedMs, 'stated', `the stated recovery of ${showTime(statedMs)}`);

  const lengthsOf = (kind: Incident['recovery']): number[] =>
    incidents
      .filter(({ recovery, severity }) => recovery === kind && severity >= MIN_SEVERITY)
      .map(({ startMs, endMs }) => endMs - startMs);
  const seen = lengthsOf('seen');
  const hidden = lengthsOf('hidden');
  if (seen.length > 0 && seen.length >= hidden.length) {
    const range = `${showTime(Math.min(...seen))} to ${showTime(Math.max(...seen))}`;
    const evidence = seen.length === 1 ? 'the one incident' : `${showCount(seen.length, 'incident')} of ${range}`;
    return justAbove(typical(seen), 'measured', `the typical recovery, ${showTime(typical(seen))} (from ${evidence})`);
  }
  if (hidden.length > 0) return behindBreaker(typical(hidden), cooldownInForceMs);

  const ms = DEFAULTS.cooldown.initial;
  return {
    ms,
    cooldownsMs: [ms],
    basis: 'assumed',
    text: 'the log shows no recovery from an outage; give --recovery if you know it',
  };
}

/** The longest of the incidents that are about as long as the median one. */
function typical(lengthsMs: readonly number[]): number {
  const sorted = lengthsMs.toSorted((a, b) => a - b);
  const median = quantile(sorted, 0.5);
  return sorted.findLast((ms) => ms <= median * 1.1) ?? median;
}

/**
 * Refused calls hid the recovery. Only failures that outlast the cooldown are evidence for a longer one. Without them it
 * stands as it is, or each round of record and tune would move it.
 */
function behindBreaker(atLeastMs: number, inForceMs = 0): Recovery {
  const lasted = `the ${showTime(atLeastMs)} that failures lasted`;
  if (atLeastMs >= inForceMs)
    return justAbove(atLeastMs, 'measured', `${lasted}; refused calls hid the recovery itself`);
  const text = `the cooldown in force, since refused calls hid the recovery; give --recovery if you know it`;
  return { ms: inForceMs / MARGINS[1], cooldownsMs: [bounded(inForceMs)], basis: 'assumed', text };
}

function justAbove(ms: number, basis: Reason['basis'], evidence: string): Recovery {
  const step = ms < 20_000 ? 250 : 1000;
  const [first = ms, ...others] = new Set(MARGINS.map((margin) => bounded(Math.ceil((ms * margin) / step) * step)));
  const relation =
    first <= ms
      ? 'the longest that is advisable, though no more than'
      : first === MIN_COOLDOWN_MS
        ? 'the shortest that is advisable, and above'
        : 'just above';
  return { ms, cooldownsMs: [first, ...others], basis, text: `${relation} ${evidence}` };
}

function bounded(ms: number): number {
  return Math.min(MAX_COOLDOWN_MS, Math.max(MIN_COOLDOWN_MS, ms));
}
