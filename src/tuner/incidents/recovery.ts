import { DEFAULTS } from '../../config/defaults.ts';
import { showCount, showTime } from '../base/format.ts';
import { quantile } from '../base/quantile.ts';
import type { Reason } from '../base/reason.ts';
import { BLIP_MS, type Incident, isBlip } from './incidents.ts';

/** The shortest cooldown that lint accepts. */
export const MIN_COOLDOWN_MS = BLIP_MS;
/** The longest cooldown that is recommended. With a longer one, a person on call would restore service sooner. */
export const MAX_COOLDOWN_MS = 120_000;
/** A cooldown runs from the trip, not from the start of the outage, so it needs little margin. */
export const USUAL_MARGIN = 1.04;

/** In a milder incident most calls still succeed, so a breaker should stay closed, and its length sets no cooldown. */
const MIN_SEVERITY = 0.5;

/** How long a dependency takes to come back after an outage. `text` names the evidence. */
export interface Recovery extends Reason {
  /** The typical time. */
  readonly ms: number;
  /** Every time that was measured or stated, ascending. */
  readonly lengthsMs: readonly number[];
  /** Set if there is no evidence to choose a cooldown by: this one is used unchanged, and `text` is its reason. */
  readonly keptCooldownMs?: number;
}

/** Whether most of an incident's calls failed or were far too slow, so that a breaker should open. */
export function isOutage({ severity }: Incident): boolean {
  return severity >= MIN_SEVERITY;
}

/** Works out the recovery time from what the user states, else from the incidents. */
export function deriveRecovery(
  incidents: readonly Incident[],
  statedMs: number | undefined,
  cooldownInForceMs: number | undefined,
): Recovery {
  if (statedMs !== undefined) {
    return {
      ms: statedMs,
      lengthsMs: [statedMs],
      basis: 'stated',
      text: `the stated recovery of ${showTime(statedMs)}`,
    };
  }

  const ofKind = (kind: Incident['recovery']): Incident[] =>
    incidents.filter((incident) => incident.recovery === kind && isOutage(incident));
  const [seen, hidden] = [ofKind('seen'), ofKind('hidden')];
  // A breaker should stay closed during a blip, so blips set the cooldown only if there is no longer outage.
  const long = seen.filter((incident) => !isBlip(incident));
  // Prefer outages with failures. A period that was only slow is often a scheduled job, whose length is no recovery
  // time.
  const lasting = long.every(({ onlySlow }) => onlySlow) ? long : long.filter(({ onlySlow }) => !onlySlow);
  if (hidden.length > lasting.length) return behindBreaker(quantile(lengthsOf(hidden), 0.5), cooldownInForceMs);
  if (seen.length > 0) {
    const lengthsMs = lengthsOf(lasting.length > 0 ? lasting : seen);
    const ms = quantile(lengthsMs, 0.5);
    const range = `${showTime(quantile(lengthsMs, 0))} to ${showTime(quantile(lengthsMs, 1))}`;
    const evidence = lengthsMs.length === 1 ? 'one outage' : `${showCount(lengthsMs.length, 'outage')} of ${range}`;
    return { ms, lengthsMs, basis: 'measured', text: `the typical recovery, ${showTime(ms)} (from ${evidence})` };
  }
  const text = 'no recovery from an outage was seen; give --recovery if you know it';
  return kept(DEFAULTS.cooldown.initial, text);
}

function lengthsOf(incidents: readonly Incident[]): number[] {
  return incidents.map(({ startMs, endMs }) => endMs - startMs).sort((a, b) => a - b);
}

/**
 * The recovery time when an open breaker hid it. The cooldown in force is kept unless failures outlasted it. Otherwise
 * each round of recording and tuning would move the cooldown with no new evidence.
 */
function behindBreaker(atLeastMs: number, inForceMs = 0): Recovery {
  if (atLeastMs < inForceMs) {
    const text = 'the recorded cooldown, since refused calls hid the recovery; give --recovery if you know it';
    return kept(Math.min(MAX_COOLDOWN_MS, Math.max(MIN_COOLDOWN_MS, inForceMs)), text);
  }
  const text = `the ${showTime(atLeastMs)} that failures lasted; refused calls hid the recovery itself`;
  return { ms: atLeastMs, lengthsMs: [atLeastMs], basis: 'measured', text };
}

function kept(cooldownMs: number, text: string): Recovery {
  const ms = Math.round(cooldownMs / USUAL_MARGIN / 1000) * 1000;
  return { ms, lengthsMs: [ms], keptCooldownMs: cooldownMs, basis: 'assumed', text };
}

/** Rounds `ms` up to a tidy value, and clamps it between `MIN_COOLDOWN_MS` and `MAX_COOLDOWN_MS`. */
export function boundedCooldownMs(ms: number): number {
  const step = ms < 20_000 ? 250 : ms < 40_000 ? 500 : 1000;
  return Math.min(MAX_COOLDOWN_MS, Math.max(MIN_COOLDOWN_MS, Math.ceil(ms / step) * step));
}
