import { DEFAULTS } from '../../config/defaults.ts';
import type { FixedBreakerSettings, Settings } from '../../core/settings.ts';
import { sourceOf } from '../base/estimate.ts';
import { showShare, showTime } from '../base/format.ts';
import type { Reason } from '../base/reason.ts';
import { MIN_COOLDOWN_MS, type Recovery } from '../incidents/recovery.ts';
import type { Bounds } from '../plan/bounds.ts';
import { SWITCHGEAR } from '../plan/engine.ts';
import { pathsIn, valueAt } from '../plan/paths.ts';
import { PINNED } from '../plan/pins.ts';
import type { Plan, StatedFacts } from '../plan/plan.ts';
import { KEPT } from '../plan/timeouts.ts';
import { breakerRates, type Profile } from '../profile/profile.ts';
import { insistsOnSelfTuning } from '../search/choose.ts';
import type { Recommendation } from '../search/recommend.ts';

const AS_IT_IS: Reason = { basis: 'stated', text: KEPT };

/** The reason for each value to write, by its path in the settings. */
export function reasonsFor(
  recommendation: Recommendation,
  profile: Profile,
  stated: StatedFacts,
): Record<string, Reason> {
  const { plan, candidates, unsettled, overrides = {} } = recommendation;
  const settings = candidates.recommended;
  const { breaker, timeout, operations } = settings;
  const usual: Record<string, Reason> = {
    ...Object.fromEntries(pathsIn({ timeout, operations }).map((path) => [path, plan.timeouts[path] ?? AS_IT_IS])),
    ...(breaker.mode === 'auto'
      ? selfTuningReasons(settings, plan, profile, stated)
      : fixedReasons(breaker, recommendation, profile, stated)),
    ...bulkheadReasons(settings, plan, stated),
  };
  const reasonAt = (path: string): Reason => {
    if (path in plan.pins && plan.pins[path] === valueAt(settings, path)) return PINNED;
    const [, override] = Object.entries(overrides).findLast(([prefix]) => path.startsWith(prefix)) ?? [];
    const value = valueAt(settings, path);
    const isHeld = plan.held[path] === value && value !== valueAt({ breaker: unsettled }, path);
    const { basis, text } = override ?? (isHeld ? AS_IT_IS : (usual[path] as Reason));
    return { basis: basis === 'measured' && profile.estimate ? 'estimated' : basis, text };
  };
  return Object.fromEntries(Object.keys(usual).map((path) => [path, reasonAt(path)]));
}

function selfTuningReasons(
  { breaker }: Settings,
  plan: Plan,
  profile: Profile,
  stated: StatedFacts,
): Record<string, Reason> {
  const mode: Reason = insistsOnSelfTuning(plan, stated)
    ? { basis: 'stated', text: 'as --breaker says' }
    : profile.strain !== undefined
      ? { basis: 'measured', text: 'it sends what the upstream can take, where fixed numbers send all or nothing' }
      : profile.incidents.length > 1
        ? {
            basis: 'measured',
            text: `it adapts to each outage, and no fixed numbers clearly beat it on this ${sourceOf(profile)}`,
          }
        : { basis: 'assumed', text: 'it adapts to each outage, and there are too few here to fit fixed numbers to' };
  const waits = pathsIn(breaker.cooldown, 'breaker.cooldown.').map((path) => [path, AS_IT_IS]);
  return { 'breaker.mode': mode, ...Object.fromEntries(waits) };
}

function bulkheadReasons(
  { bulkhead, breaker }: Settings,
  { slots, pins }: Plan,
  { current }: StatedFacts,
): Record<string, Reason> {
  if (bulkhead.mode === 'auto') {
    return {
      'bulkhead.mode': { basis: 'assumed', text: 'it queues a burst, and lowers its limit in an overload' },
      ...((bulkhead.max !== DEFAULTS.bulkheadMax || 'bulkhead.max' in pins) && { 'bulkhead.max': slots.ceiling }),
      ...((bulkhead.queue !== DEFAULTS.autoQueue || 'bulkhead.queue' in pins) && { 'bulkhead.queue': AS_IT_IS }),
    };
  }
  const statesMode = breaker.mode === 'auto' || current?.bulkhead.mode === 'auto' || 'bulkhead.mode' in pins;
  const mode: Reason =
    breaker.mode === 'auto' ? AS_IT_IS : { basis: 'assumed', text: 'a fixed limit goes with a fixed breaker' };
  const noQueue: Reason = { basis: 'assumed', text: 'a call that finds no slot gets its fallback at once' };
  return {
    ...(statesMode && { 'bulkhead.mode': mode }),
    'bulkhead.max': bulkhead.max === slots.fixed.value ? slots.fixed : slots.ceiling,
    'bulkhead.queue': bulkhead.queue === 0 ? noQueue : AS_IT_IS,
  };
}

function fixedReasons(
  breaker: FixedBreakerSettings,
  recommendation: Recommendation,
  profile: Profile,
  { goodCallWeight = 1, engine = SWITCHGEAR, bounds }: StatedFacts,
): Record<string, Reason> {
  const { window, minCalls, slow, probes } = breaker;
  const { plan, isSearched } = recommendation;
  const { backgroundFailureRate, incidents, keys, strain } = profile;
  const { quiet } = breakerRates(profile);
  const searched = (text: string): Reason =>
    isSearched ? { basis: 'measured', text } : { basis: 'assumed', text: 'a cautious value, with no search' };
  const replayed = incidents.length > 0 ? `the ${sourceOf(profile)} and injected faults` : 'injected faults';
  const background = `${showShare(backgroundFailureRate)} of calls fail outside incidents`;
  const weighed = goodCallWeight === 1 ? '' : ` with a good call weighing ${goodCallWeight}`;
  const isLimited = strain?.kind === 'rate-limit' && strain.dominates;
  const mode: Reason = { basis: 'stated', text: 'as --breaker, --probe-early or a pinned number asks' };
  return {
    ...(engine.tunesItself && { 'breaker.mode': mode }),
    [`breaker.window.${'calls' in window ? 'calls' : 'time'}`]: searched(
      `the best of the candidates replayed on ${replayed}`,
    ),
    ...('stretch' in window && { 'breaker.window.stretch': AS_IT_IS }),
    'breaker.minCalls': searched(
      `reached in ${showTime((minCalls * 1000) / quiet)} at ${keys ? "a quiet key's" : 'the quiet'} rate of ${quiet} calls/s`,
    ),
    'breaker.failureRate': searched(
      isLimited ? 'high, so that throttled calls leave it closed' : `chosen by replay${weighed}; ${background}`,
    ),
    ...(slow && {
      'breaker.slow.after': plan.slowAfter ?? AS_IT_IS,
      'breaker.slow.rate': { basis: 'assumed', text: 'only a general slowdown opens it' },
    }),
    ...cooldownReasons(breaker, recommendation, bounds, searched),
    'breaker.probes': searched(
      `${probes < DEFAULTS.probes ? 'more would often' : 'they would seldom'} fail by chance, as ${background}`,
    ),
  };
}

function cooldownReasons(
  { cooldown }: FixedBreakerSettings,
  { plan: { recovery, jitter }, candidates, unsettled }: Recommendation,
  bounds: Bounds | undefined,
  searched: (text: string) => Reason,
): Record<string, Reason> {
  const unbounded = unsettled?.cooldown ?? cooldown;
  const backsOff = cooldown.max > cooldown.initial;
  const reasons: Record<'initial' | 'factor' | 'max' | 'jitter', Reason> = {
    initial: outlasting(cooldown.initial, recovery),
    factor: searched(
      backsOff
        ? 'the back-off that misjudged the fewest calls'
        : 'backing off would lose more good calls than it spares probes',
    ),
    max: searched(backsOff ? 'chosen with the factor' : 'every wait is as long as the first'),
    jitter,
  };
  if (recovery.backsOff && backsOff) {
    reasons.factor = { basis: 'assumed', text: 'gentle, since probes cost less than a long wait' };
    reasons.max = { basis: 'assumed', text: 'the longest that it stays open after a long outage has ended' };
  }
  if (candidates.withoutProbeEarly !== undefined) {
    reasons.initial = { basis: 'stated', text: '--probe-early lets it start below the recovery time' };
    if (!recovery.backsOff) reasons.max = outlasting(cooldown.max, recovery);
  }
  // The search tries only waits within the bounds, so it can't tell what one that lies on a bound would have been.
  const { initial: floorMs, max: ceilingMs } = bounds?.cooldown ?? {};
  if (cooldown.initial === floorMs) reasons.initial = { basis: 'stated', text: 'keeps to the floor that was given' };
  for (const option of ['initial', 'max'] as const)
    if (cooldown[option] === ceilingMs)
      reasons[option] = { basis: 'stated', text: 'keeps to the ceiling that was given' };
  for (const option of ['initial', 'max', 'jitter'] as const) {
    if (cooldown[option] === unbounded[option]) continue;
    const bound = cooldown[option] > unbounded[option] ? 'floor' : 'ceiling';
    const otherwise = (option === 'jitter' ? showShare : showTime)(unbounded[option]);
    reasons[option] = {
      basis: 'stated',
      text: `keeps to the ${bound} that was given; otherwise it would be ${otherwise}`,
    };
  }
  return Object.fromEntries(Object.entries(reasons).map(([option, reason]) => [`breaker.cooldown.${option}`, reason]));
}

function outlasting(cooldownMs: number, { ms, keptCooldownMs, basis, text }: Recovery): Reason {
  if (keptCooldownMs !== undefined) return { basis, text };
  if (cooldownMs <= ms) return { basis, text: `the longest that is advisable, though no more than ${text}` };
  if (cooldownMs === MIN_COOLDOWN_MS) return { basis, text: `the shortest that is advisable, and above ${text}` };
  return { basis, text: `${showShare(cooldownMs / ms - 1)} above ${text}` };
}
