import { MIN_CALLS } from '../core/failure-runs.ts';
import type { FixedBreakerSettings, Settings } from '../core/settings.ts';
import { showCount } from '../tuner/base/format.ts';
import type { BreakerFacts } from './breaker-facts.ts';
import { type Known, needs, type Place, pass } from './rule.ts';

type NumberFacts = Pick<BreakerFacts, 'minCalls' | 'windowMs' | 'failureRate' | 'slowAfterMs' | 'waitMs'>;

/** Why a self-tuning breaker passes each rule on a breaker's numbers. */
const SELF_TUNING: NumberFacts = {
  minCalls: { settled: `it tunes itself, and never opens on fewer than ${MIN_CALLS} calls` },
  windowMs: { settled: 'it tunes itself, and counts failures at any call rate' },
  failureRate: { settled: 'it tunes itself, and never opens while under half of the calls go wrong' },
  slowAfterMs: { settled: 'it tunes itself, and tells a hang by the latency that it has learned' },
  waitMs: { settled: 'it tunes itself, and spaces its probes by the traffic and the length of the outage' },
};

/**
 * The facts that Switchgear's settings show without the code that uses them. `locate` gives the line of an option's
 * path.
 */
export function settingsFacts({ timeout, breaker, bulkhead }: Settings, locate?: (key: string) => Place): BreakerFacts {
  const option = <Value>(key: string, value: Value): Known<Value> => ({ key, value, at: locate?.(key) });
  const total = option('timeout.total', timeout.total);
  return {
    ...(breaker.mode === 'auto' ? SELF_TUNING : fixedFacts(breaker, option)),
    limitMs: timeout.read !== undefined && timeout.read < timeout.total ? option('timeout.read', timeout.read) : total,
    budgetMs: total,
    clientErrors: needs('a look at the code, for any classify option'),
    fallbacks: needs('a look at the code, for the fallback of each call'),
    bulkheads: pass(
      `${bulkhead.mode === 'auto' ? 'it tunes its limit, and ' : ''}at most ${showCount(bulkhead.max, 'call')} run at once`,
    ),
    upstreams: needs('a look at the code, to see that this name stands for one upstream'),
    alerts: needs('the alert rules'),
  };
}

function fixedFacts(
  { window, minCalls, failureRate, slow, cooldown }: FixedBreakerSettings,
  option: <Value>(key: string, value: Value) => Known<Value>,
): NumberFacts {
  return {
    minCalls: option('breaker.minCalls', minCalls),
    windowMs:
      'time' in window && window.stretch
        ? { settled: 'the window stretches until it holds its minimum, so it fills at any rate' }
        : option('breaker.window', 'time' in window ? window.time : undefined),
    failureRate: option('breaker.failureRate', failureRate),
    slowAfterMs: option('breaker.slow.after', slow?.after),
    waitMs: option('breaker.cooldown.initial', cooldown.initial),
  };
}
