import type { Reason } from '../../tuner/base/reason.ts';
import type { KeptSetting } from '../target.ts';
import type { Value } from './config/conversions.ts';
import { DEFAULT_RANDOM_FACTOR } from './config/inheritance.ts';
import { MODULES, type Module } from './config/keys.ts';
import { resolveText } from './config/placeholders.ts';
import { BREAKER_DEFAULTS } from './settings.ts';
import type { TunedInstance } from './tuned.ts';

const KINDS: Module['keys'] = {
  ...MODULES.circuitbreaker.keys,
  ...MODULES.bulkhead.keys,
  ...MODULES.timelimiter.keys,
  connectTimeout: MODULES.timelimiter.keys.timeoutDuration,
  readTimeout: MODULES.timelimiter.keys.timeoutDuration,
};

const OWN: Reason = { basis: 'stated', text: 'your own value' };

/** What Spring makes of a value that the user wrote for a key. A placeholder stands for its default. */
export function springValue(key: string, written: unknown): Value | undefined {
  const resolved = resolveText(String(written ?? ''), { sources: [] });
  return 'text' in resolved && Object.hasOwn(KINDS, key) ? KINDS[key]?.read(resolved.text, 'text') : undefined;
}

/**
 * The instance with the values that stay as the user has them. The tuner has no counterpart for some, and the Java
 * settings and their test must still agree with `application.yml`.
 */
export function withUsersValues(tuned: TunedInstance, usersValues: readonly KeptSetting[]): TunedInstance {
  const given = new Map(usersValues.map(({ id, value }) => [id, springValue(id, value)]));
  const isRemoved = (key: string): boolean => usersValues.some(({ id, value }) => id === key && value === undefined);
  const among = (part: object): object =>
    Object.fromEntries([...given].filter(([key, value]) => Object.hasOwn(part, key) && value !== undefined));
  const [breaker, bulkhead] = [among(BREAKER_DEFAULTS), among(tuned.bulkhead)];
  const differing = Object.entries({ ...breaker, ...bulkhead }).filter(
    ([key, value]) => value !== Reflect.get({ ...tuned.breaker, ...tuned.bulkhead }, key),
  );
  const isUnlimited = isRemoved('maxWaitDurationInHalfOpenState');
  return {
    ...tuned,
    breaker: {
      ...tuned.breaker,
      ...breaker,
      ...(isUnlimited && { maxWaitDurationInHalfOpenState: BREAKER_DEFAULTS.maxWaitDurationInHalfOpenState }),
      ...(given.get('enableRandomizedWait') === true && {
        randomizedWaitFactor: Number(given.get('randomizedWaitFactor') ?? DEFAULT_RANDOM_FACTOR),
      }),
    },
    bulkhead: { ...tuned.bulkhead, ...bulkhead },
    reasons: {
      ...tuned.reasons,
      ...Object.fromEntries(differing.map(([key]) => [key, OWN])),
      ...(isUnlimited && { maxWaitDurationInHalfOpenState: OWN }),
    },
  };
}
