import type { AutoBreakerSettings, Settings } from '../../core/settings.ts';
import { showCount, showTime } from '../base/format.ts';

/** Says in words which parts of some settings tune themselves, and within what limits. Undefined if none does. */
export function describeSelfTuning({ breaker, bulkhead }: Settings): string | undefined {
  const parts = [
    ...(breaker.mode === 'auto' ? [`a self-tuning breaker${describeWaits(breaker)}`] : []),
    ...(bulkhead.mode === 'auto' ? [`a self-tuning bulkhead of up to ${showCount(bulkhead.max, 'call')} at once`] : []),
  ];
  return parts.length === 0 ? undefined : parts.join(' and ');
}

function describeWaits({ cooldown: { initial, max } = {} }: AutoBreakerSettings): string {
  if (initial === undefined) return max === undefined ? '' : ` that waits at most ${showTime(max)}`;
  return ` that waits ${max === undefined ? `at least ${showTime(initial)}` : `${showTime(initial)} to ${showTime(max)}`}`;
}
