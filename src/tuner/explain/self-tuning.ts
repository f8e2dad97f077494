import type { AutoBreakerSettings, Settings } from '../../core/settings.ts';
import { showCount, showTime } from '../base/format.ts';
import { misjudged, type ReplayResult } from '../replay/replay.ts';
import { type Replayable, tunesItself } from '../replay/replayable.ts';
import type { Compared } from '../search/recommend.ts';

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

/** The recommendation is always fixed numbers. These notes say what it would replace, and if self-tuning did better. */
export function notesOnSelfTuning(
  { current, defaults }: Compared<Replayable>,
  results: Compared<ReplayResult> & { readonly recommended: ReplayResult },
  replayedOn: 'this log' | 'the injected faults',
  goodCallWeight: number | undefined,
): string[] {
  const notes: string[] = [];
  const replaced = current && describeSelfTuning(current);
  if (replaced !== undefined)
    notes.push(`The current settings have ${replaced}. The recommended ones are fixed numbers.`);

  const score = (result: ReplayResult): number => Math.round(misjudged(result, goodCallWeight));
  const [theirs, ours] = [score(results.defaults), score(results.recommended)];
  if (tunesItself(defaults) && theirs < ours) {
    notes.push(
      `The self-tuning defaults did better on ${replayedOn}: ${showCount(theirs, 'misjudged call')} against ${showCount(ours)}. To use them, take only the timeouts from here.`,
    );
  }
  return notes;
}
