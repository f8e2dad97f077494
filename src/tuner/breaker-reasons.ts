import { DEFAULTS } from '../config/defaults.ts';
import type { BreakerSettings } from '../core/settings.ts';
import type { Reason } from './derive.ts';
import { showShare, showTime } from './figures.ts';
import type { Profile } from './profile.ts';

/** The reason for each of a breaker's values, by its path. `tried` counts the candidates, if there was a search. */
export function breakerReasons(
  { window, minCalls, slow, cooldown, probes }: BreakerSettings,
  { callsPerSecond, backgroundFailureRate, incidents }: Profile,
  tried: number | undefined,
  slowAfter: Reason | undefined,
  recovery: Reason,
): Record<string, Reason> {
  const searched = (text: string): Reason =>
    tried === undefined
      ? { basis: 'assumed', text: 'a cautious value; too few calls to search' }
      : { basis: 'measured', text };
  const replayed = incidents.length > 0 ? 'the log and injected faults' : "injected faults in the log's traffic";
  const background = `${showShare(backgroundFailureRate)} of calls fail outside incidents`;
  const backOff =
    cooldown.max === cooldown.initial
      ? 'a failed probe would cost more good calls with back-off'
      : 'backing off cost little in replay';
  return {
    [`breaker.window.${'calls' in window ? 'calls' : 'time'}`]: searched(
      `the best of ${tried} candidates replayed on ${replayed}`,
    ),
    'breaker.minCalls': searched(
      `reached in ${showTime((minCalls * 1000) / callsPerSecond.quiet)} at the quiet rate of ${callsPerSecond.quiet} calls/s`,
    ),
    'breaker.failureRate': searched(`chosen by replay; ${background}`),
    ...(slow &&
      slowAfter && {
        'breaker.slow.after': slowAfter,
        'breaker.slow.rate': { basis: 'assumed', text: 'the default: only a general slowdown opens it' },
      }),
    'breaker.cooldown.initial': recovery,
    'breaker.cooldown.factor': searched(backOff),
    'breaker.cooldown.max': searched(
      cooldown.max === cooldown.initial ? 'every wait is as long as the first' : 'chosen by replay, with the factor',
    ),
    'breaker.cooldown.jitter': { basis: 'assumed', text: 'the default; it keeps instances from probing together' },
    'breaker.probes': searched(
      probes < DEFAULTS.probes ? `more would often fail a round, as ${background}` : 'chosen by replay',
    ),
  };
}
