import { formatDuration } from '../../config/duration.ts';
import { isDurationPath, splitPath, valueAt } from '../../tuner/plan/paths.ts';
import { isUntuned } from '../../tuner/plan/untuned.ts';
import type { Layout } from '../layout.ts';
import { sealedPart } from './sealed-part.ts';

const OPERATION_TIMEOUT = /^operations\..*\.timeout\.\w+$/s;
/** These are there without a value only as empty groups, such as `breaker: {}`. */
const GROUP = /^(?:timeout|breaker|bulkhead|breaker\.(?:window|slow|cooldown))$/;

/** Where `switchgear.yaml` has a dependency's values. Their ids are their paths in the settings. */
export const LAYOUT: Layout = {
  sections: (name) => [['dependencies', name]],
  chooses: (id) =>
    id.startsWith('operations') ? OPERATION_TIMEOUT.test(id) : !GROUP.test(id) && !isUntuned(splitPath(id)),
  isAlwaysKept: (id) => OPERATION_TIMEOUT.test(id),
  pinned(values, settings): Record<string, unknown> {
    const pinned: Record<string, unknown> = {};
    for (const id of values.keys()) {
      const value = valueAt(settings, id);
      const [group] = splitPath(id);
      if (group === 'breaker' || group === 'bulkhead') {
        // A number means something only in the mode that it was given for.
        const { mode = 'fixed' } = settings[group];
        pinned[`${group}.mode`] = mode;
        if (mode === 'auto' && values.get(id) === undefined) continue;
        if (value === undefined && id.startsWith('breaker.window.')) continue;
      }
      pinned[id] = value;
    }
    return pinned;
  },
  shown: (id, value) => ({
    id,
    text: typeof value === 'number' && isDurationPath(id) ? formatDuration(value) : value?.toString(),
  }),
  sealedPart,
};
