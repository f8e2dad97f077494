import type { FixedBreakerSettings } from '../../core/settings.ts';
import { quantile } from '../base/quantile.ts';
import { isBlip } from '../incidents/incidents.ts';
import { isRealOutage, MAX_COOLDOWN_MS, MIN_COOLDOWN_MS, type Recovery } from '../incidents/recovery.ts';
import { breakerRates, type Profile } from '../profile/profile.ts';
import { lowestFailureRate, MIN_CALLS } from './derive.ts';
import type { StatedFacts } from './facts.ts';
import { pathsIn, valueAt } from './paths.ts';
import type { Pins } from './pins.ts';

/**
 * The values of the current fixed breaker that stay, because the log has no evidence on them. They may have been
 * measured on an earlier log, and a guess is no improvement on that.
 */
export function heldValues(profile: Profile, recovery: Recovery, slowAfterMs: number, stated: StatedFacts): Pins {
  const breaker = stated.current?.breaker;
  if (breaker === undefined || breaker.mode === 'auto') return {};
  const outages = profile.incidents.filter((incident) => isRealOutage(incident) && !isBlip(incident));
  const { window, minCalls, failureRate, probes, slow } = breaker;
  const cooldown = withCeiling(breaker.cooldown);
  const lengthsMs = outages.map(({ startMs, endMs }) => endMs - startMs).sort((a, b) => a - b);
  const waitsTooLong =
    outages.every((each) => each.recovery === 'seen') && quantile(lengthsMs, 0.5) < cooldown.initial / 2;
  const holdsWait = recovery.basis === 'assumed' && !stated.probeEarly && cooldown.initial >= MIN_COOLDOWN_MS;
  const holdsRule = outages.length === 0 && suits(breaker, profile);
  const held = {
    ...(holdsRule && { window, minCalls, failureRate, probes }),
    ...(outages.length === 0 && slow && slow.after >= slowAfterMs && { slow }),
    ...(holdsWait && !waitsTooLong && { cooldown }),
  };
  return {
    ...Object.fromEntries(pathsIn(held).map((path) => [`breaker.${path}`, valueAt(held, path)])),
    // To add a slow-call threshold would be to tighten on no evidence.
    ...(holdsRule && slow === undefined && { 'breaker.slow': undefined }),
  };
}

/** Whether a part that an earlier log made fixed stays so, because this one has nothing to try self-tuning on. */
export function staysFixed(
  part: 'breaker' | 'bulkhead',
  { incidents, strain }: Profile,
  { keepsModes, current, breaker }: StatedFacts,
): boolean {
  const isQuiet = incidents.length === 0 && strain === undefined;
  return keepsModes === true && breaker !== 'auto' && isQuiet && current !== undefined && current[part].mode !== 'auto';
}

/** Resilience4j's back-off may have no ceiling, which settings can't express. */
export function withCeiling(cooldown: FixedBreakerSettings['cooldown']): FixedBreakerSettings['cooldown'] {
  return Number.isFinite(cooldown.max) ? cooldown : { ...cooldown, max: Math.max(cooldown.initial, MAX_COOLDOWN_MS) };
}

/** Healthy traffic is evidence against a rule that stray failures would trip, or whose window it can't fill. */
function suits({ window, minCalls, failureRate }: FixedBreakerSettings, profile: Profile): boolean {
  const heldCalls = 'calls' in window ? window.calls : (breakerRates(profile).quiet * window.time) / 1000;
  const fills = heldCalls >= minCalls || ('stretch' in window && window.stretch === true);
  return fills && minCalls >= MIN_CALLS && failureRate >= lowestFailureRate(profile);
}
