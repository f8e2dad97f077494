import type { Settings } from '../core/settings.ts';
import { showCount } from '../tuner/base/format.ts';
import type { BreakerFacts } from './breaker-facts.ts';
import { type Known, needs, type Place, pass } from './rule.ts';

/**
 * The facts that Switchgear's settings show without the code that uses them. `locate` gives the line of an option's
 * path.
 */
export function settingsFacts({ timeout, breaker, bulkhead }: Settings, locate?: (key: string) => Place): BreakerFacts {
  const option = <Value>(key: string, value: Value): Known<Value> => ({ key, value, at: locate?.(key) });
  const total = option('timeout.total', timeout.total);
  return {
    minCalls: option('breaker.minCalls', breaker.minCalls),
    windowMs: option('breaker.window', 'time' in breaker.window ? breaker.window.time : undefined),
    failureRate: option('breaker.failureRate', breaker.failureRate),
    slowAfterMs: option('breaker.slow.after', breaker.slow?.after),
    waitMs: option('breaker.cooldown.initial', breaker.cooldown.initial),
    limitMs: timeout.read !== undefined && timeout.read < timeout.total ? option('timeout.read', timeout.read) : total,
    budgetMs: total,
    clientErrors: needs('a look at the code, for any classify option'),
    fallbacks: needs('a look at the code, for the fallback of each call'),
    bulkheads: pass(`at most ${showCount(bulkhead.max, 'call')} run at once`),
    upstreams: needs('a look at the code, to see that this name stands for one upstream'),
    alerts: needs('the alert rules'),
  };
}
