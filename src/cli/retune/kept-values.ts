import type { KeptValue, ShownChange } from '../../report/findings.ts';
import type { Target } from '../../targets/target.ts';
import { changesFrom } from '../../tuner/explain/changes.ts';
import { valueAt } from '../../tuner/plan/paths.ts';
import type { Tuning } from '../../tuner/tune.ts';
import type { Existing } from './existing-settings.ts';
import type { UsersValue } from './tuned-file.ts';

/**
 * Tunes around the user's values. If there are any, `run` is called once more without them, to learn what the advice
 * would have been.
 */
export function tuneKeeping<Result extends { readonly tuning: Tuning }>(
  { facts, usersValues, old, currentIfForced }: Existing,
  target: Target,
  run: (facts: Existing['facts']) => Result,
): Result & { kept: KeptValue[]; changes: ShownChange[] | undefined } {
  const result = run(facts);
  const advised =
    facts.pinned === undefined
      ? result
      : run({ ...facts, pinned: undefined, keepsModes: false, current: currentIfForced });
  const kept = keptValues(usersValues, result.tuning, advised.tuning, target);
  const { settings, reasons } = result.tuning;
  const changes = old === facts.current ? result.tuning.changes : changesFrom(old, settings, reasons);
  const shown = changes.map(({ path, from, to, reason }) => {
    const [before, after] = [target.layout.shown(path, from), target.layout.shown(path, to)];
    return { path: after.id, from: before.text, to: after.text, reason };
  });
  return {
    ...result,
    tuning: withKeptReasons({ ...result.tuning, changes }, kept, target),
    kept,
    changes: old && shown,
  };
}

/** The user's values, each beside what `tune` would have chosen without any of them. */
function keptValues(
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
function withKeptReasons(tuning: Tuning, kept: readonly KeptValue[], { layout }: Target): Tuning {
  const reasons = Object.entries(tuning.reasons).map(([path, reason]) => {
    const own = kept.find((each) => each.path === layout.shown(path, undefined).id);
    const advice = own?.advice === undefined ? '' : `; the advice is ${own.advice}`;
    return [path, own === undefined ? reason : { basis: 'stated', text: `your own value${advice}` }];
  });
  return { ...tuning, reasons: Object.fromEntries(reasons) };
}
