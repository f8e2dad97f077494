import { DEFAULTS } from '../../config/defaults.ts';
import { showShare, showTime } from '../base/format.ts';
import type { Reason } from '../base/reason.ts';
import { MIN_COOLDOWN_MS, type Recovery } from '../incidents/recovery.ts';
import type { StatedFacts } from '../plan/plan.ts';
import { breakerRates, type Profile } from '../profile/profile.ts';
import type { Recommendation } from '../search/recommend.ts';

/** The reason for each recommended value, by its path in the settings. */
export function reasonsFor(
  { plan, candidates, unbounded, search }: Recommendation,
  profile: Profile,
  { goodCallWeight = 1 }: StatedFacts,
): Record<string, Reason> {
  const { window, minCalls, slow, cooldown, probes } = candidates.recommended.breaker;
  const { backgroundFailureRate, incidents, keys } = profile;
  const { quiet } = breakerRates(profile);
  const probeEarly = candidates.withoutProbeEarly !== undefined;
  const searched = (text: string): Reason =>
    search === undefined
      ? { basis: 'assumed', text: 'a cautious value; too few calls to search' }
      : { basis: 'measured', text };
  const replayed = incidents.length > 0 ? 'the log and injected faults' : 'injected faults';
  const background = `${showShare(backgroundFailureRate)} of calls fail outside incidents`;
  const weighed = goodCallWeight === 1 ? '' : ` with a good call weighing ${goodCallWeight}`;
  const backsOff = cooldown.max > cooldown.initial;
  const factor = searched(
    backsOff
      ? 'the back-off that misjudged the fewest calls'
      : 'backing off would lose more good calls than it spares probes',
  );
  const [initial, max]: [Reason, Reason] = probeEarly
    ? [
        { basis: 'stated', text: '--probe-early lets it start below the recovery time' },
        outlasting(cooldown.max, plan.recovery),
      ]
    : [
        outlasting(cooldown.initial, plan.recovery),
        searched(backsOff ? 'chosen with the factor' : 'every wait is as long as the first'),
      ];

  const reasons: Record<string, Reason> = {
    'timeout.connect': plan.reasons.connect,
    'timeout.read': plan.reasons.read,
    'timeout.total': plan.reasons.total,
    [`breaker.window.${'calls' in window ? 'calls' : 'time'}`]: searched(
      `the best of ${search?.tried} candidates replayed on ${replayed}`,
    ),
    'breaker.minCalls': searched(
      `reached in ${showTime((minCalls * 1000) / quiet)} at ${keys ? "a quiet key's" : 'the quiet'} rate of ${quiet} calls/s`,
    ),
    'breaker.failureRate': searched(`chosen by replay${weighed}; ${background}`),
    ...(slow &&
      plan.slowAfter && {
        'breaker.slow.after': plan.slowAfter,
        'breaker.slow.rate': { basis: 'assumed', text: 'only a general slowdown opens it' },
      }),
    'breaker.cooldown.initial': initial,
    'breaker.cooldown.factor': factor,
    'breaker.cooldown.max': max,
    'breaker.cooldown.jitter': plan.reasons.jitter,
    'breaker.probes': searched(
      `${probes < DEFAULTS.probes ? 'more would often' : 'they would seldom'} fail by chance, as ${background}`,
    ),
    'bulkhead.max': plan.reasons.slots,
    'bulkhead.queue': { basis: 'assumed', text: 'a call that finds no slot gets its fallback at once' },
  };
  for (const option of ['initial', 'max', 'jitter'] as const) {
    if (cooldown[option] === unbounded[option]) continue;
    const bound = cooldown[option] > unbounded[option] ? 'floor' : 'ceiling';
    const otherwise = (option === 'jitter' ? showShare : showTime)(unbounded[option]);
    const text = `keeps to the ${bound} that the self-tuning breaker was given; otherwise it would be ${otherwise}`;
    reasons[`breaker.cooldown.${option}`] = { basis: 'stated', text };
  }
  return Object.fromEntries(Object.entries(reasons).map(([path, { basis, text }]) => [path, { basis, text }]));
}

function outlasting(cooldownMs: number, { ms, keptCooldownMs, basis, text }: Recovery): Reason {
  if (keptCooldownMs !== undefined) return { basis, text };
  if (cooldownMs <= ms) return { basis, text: `the longest that is advisable, though no more than ${text}` };
  if (cooldownMs === MIN_COOLDOWN_MS) return { basis, text: `the shortest that is advisable, and above ${text}` };
  return { basis, text: `${showShare(cooldownMs / ms - 1)} above ${text}` };
}
