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
/** A recovery time is typical if this many outages, and this share of them, came within this factor of it. */
const TYPICAL = { outages: 2, share: 0.6, factor: 1.5 };
/** The length of an outage where the log has none. */
const ASSUMED_OUTAGE_MS = 29_000;

/** How long a dependency takes to come back after an outage. `text` names the evidence. */
export interface Recovery extends Reason {
  /** The typical time. If the basis is `assumed`, it is only the length of the faults that are injected. */
  readonly ms: number;
  /** Every time that was measured or stated, ascending. */
  readonly lengthsMs: readonly number[];
  /** Set if there is no evidence to choose a cooldown by: this first wait is used unchanged, and `text` is its reason. */
  readonly keptCooldownMs?: number;
  /** Set if no recovery time is typical, so that the wait must back off from that first one. */
  readonly backsOff?: boolean;
}

/** Whether most of an incident's calls failed or were far too slow, so that a breaker should open. */
export function isOutage({ severity }: Incident): boolean {
  return severity >= MIN_SEVERITY;
}

/** Whether calls really failed in an outage, and would have at any load. Slow answers are still answers. */
export function isRealOutage(incident: Incident): boolean {
  return isOutage(incident) && !incident.onlySlow && !incident.strained;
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
    incidents.filter((incident) => incident.recovery === kind && isRealOutage(incident));
  // A breaker should stay closed during a blip, so blips set no cooldown.
  const lengthsMs = lengthsOf(ofKind('seen').filter((incident) => !isBlip(incident)));
  const hiddenMs = lengthsOf(ofKind('hidden'));
  if (hiddenMs.length > lengthsMs.length) return behindBreaker(hiddenMs, cooldownInForceMs);
  if (lengthsMs.length === 0) return backingOff(ASSUMED_OUTAGE_MS, 'no recovery from an outage was seen');
  const ms = quantile(lengthsMs, 0.5);
  if (lengthsMs.length === 1) return backingOff(ms, `one outage, of ${showTime(ms)}, shows no typical recovery`);
  const evidence = `${showCount(lengthsMs.length, 'outage')} of ${showTime(quantile(lengthsMs, 0))} to ${showTime(quantile(lengthsMs, 1))}`;
  if (!areAlike(lengthsMs)) return backingOff(ms, `${evidence} show no typical recovery`);
  return { ms, lengthsMs, basis: 'measured', text: `the typical recovery, ${showTime(ms)} (from ${evidence})` };
}

/**
 * The recovery to tune for where it is estimated from metrics. One that outlasts the longest cooldown can't be waited
 * out, and a small error in it would cost a whole second wait, so the wait backs off instead.
 */
export function looseRecovery(recovery: Recovery): Recovery {
  if (recovery.basis !== 'measured' || recovery.ms < MAX_COOLDOWN_MS) return recovery;
  return backingOff(recovery.ms, `outages of about ${showTime(recovery.ms)} are too long to wait out`);
}

function areAlike(lengthsMs: readonly number[]): boolean {
  const medianMs = quantile(lengthsMs, 0.5);
  const near = lengthsMs.filter((ms) => ms <= medianMs * TYPICAL.factor && ms >= medianMs / TYPICAL.factor);
  return near.length >= Math.max(TYPICAL.outages, lengthsMs.length * TYPICAL.share);
}

function backingOff(ms: number, evidence: string, firstMs = MIN_COOLDOWN_MS): Recovery {
  const text = `${evidence}, so it starts short and backs off; give --recovery if you know it`;
  return { ms, lengthsMs: [ms], keptCooldownMs: firstMs, backsOff: true, basis: 'assumed', text };
}

function lengthsOf(incidents: readonly Incident[]): number[] {
  return incidents.map(({ startMs, endMs }) => endMs - startMs).sort((a, b) => a - b);
}

/**
 * The recovery time when an open breaker hid it. The cooldown in force is kept unless failures outlasted it. Otherwise
 * each round of recording and tuning would move the cooldown with no new evidence.
 */
function behindBreaker(lengthsMs: readonly number[], inForceMs = 0): Recovery {
  const atLeastMs = quantile(lengthsMs, 0.5);
  const firstMs = Math.min(MAX_COOLDOWN_MS, Math.max(MIN_COOLDOWN_MS, inForceMs));
  if (atLeastMs < inForceMs) {
    const text = 'the recorded cooldown, since refused calls hid the recovery; give --recovery if you know it';
    return kept(firstMs, text);
  }
  if (!areAlike(lengthsMs))
    return backingOff(atLeastMs, 'refused calls hid the recovery, and none is typical', firstMs);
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
