import { showCount } from '../../../tuner/base/format.ts';
import { withKnownOutcomes } from '../../../tuner/incidents/known-outcomes.ts';
import { misjudged, replay, replayUnguarded } from '../../../tuner/replay/replay.ts';
import type { TunedDependency } from '../../target.ts';
import { instanceOf } from '../config/instances.ts';
import { replayable } from '../engine.ts';
import type { Draft } from './draft.ts';
import { partsOfBreaker } from './parts.ts';

/**
 * Says so if the patched file would do worse on the log than both today's and the recommendation. It can, since it
 * keeps the service's exception lists and held values, which the recommendation was not replayed with.
 */
export function whyHarmful(
  before: Draft,
  after: Draft,
  name: string,
  { trace, tuning }: TunedDependency,
): string | undefined {
  if (trace === undefined) return undefined;
  const calls = withKnownOutcomes(trace);
  const score = ({ configuration }: Draft): number =>
    misjudged(replay(calls, replayable(instanceOf(configuration, name))));
  const patched = score(after);
  if (patched <= misjudged(replay(calls, tuning.candidates.recommended))) return undefined;
  const today = partsOfBreaker(before.configuration, name).isNamed ? score(before) : misjudged(replayUnguarded(calls));
  if (patched <= today) return undefined;
  return `It is not in the patch: beside what the file keeps, the new values would misjudge ${showCount(patched, 'call')} in the replay, against ${showCount(today)} today.`;
}
