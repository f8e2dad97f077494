import type { KeptValue } from '../../report/findings.ts';
import type { Target } from '../../targets/target.ts';
import { valueAt } from '../../tuner/plan/paths.ts';
import type { Tuning } from '../../tuner/tune.ts';
import type { UsersValue } from './tuned-file.ts';

/** The user's values, each beside what `tune` would have chosen without any of them. */
export function keptValues(
  usersValues: readonly UsersValue[],
  kept: Tuning,
  advised: Tuning,
  { layout }: Target,
): KeptValue[] {
  const shownIn = ({ settings, reasons }: Tuning): Map<string, string | undefined> => {
    const paths = [...Object.keys(reasons), 'breaker.mode', 'bulkhead.mode'];
    const shown = paths.map((path) => layout.shown(path, valueAt(settings, path) as number | string | undefined));
    return new Map(shown.map(({ id, text }) => [id, text]));
  };
  const [own, advice] = [shownIn(kept), shownIn(advised)];
  return usersValues.map(({ id, value, why }) => {
    const isSelfTuned = advice.get(`${id.split('.')[0]}.mode`) === 'auto';
    const advised = advice.get(id) ?? (isSelfTuned ? 'self-tuning' : undefined);
    // `1000ms` and `1s` are one value.
    const differs =
      advised !== undefined && advised !== (value === undefined ? undefined : (own.get(id) ?? String(value)));
    return { path: id, value, why, advice: differs ? advised : undefined };
  });
}

/** The tuning, with each kept value's reason saying whose it is and what the advice was. */
export function withKeptReasons(tuning: Tuning, kept: readonly KeptValue[], { layout }: Target): Tuning {
  const reasons = Object.entries(tuning.reasons).map(([path, reason]) => {
    const own = kept.find((each) => each.path === layout.shown(path, undefined).id);
    const advice = own?.advice === undefined ? '' : `; the advice is ${own.advice}`;
    return [path, own === undefined ? reason : { basis: 'stated', text: `your own value${advice}` }];
  });
  return { ...tuning, reasons: Object.fromEntries(reasons) };
}
