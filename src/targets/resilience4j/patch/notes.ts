import { formatDuration } from '../../../config/duration.ts';
import { knownValue } from '../../../lint/rule.ts';
import { type Configuration, declares } from '../config/configuration.ts';
import { effective, factOf } from '../config/inheritance.ts';
import { instanceOf } from '../config/instances.ts';
import { isDurationKey, type Timeouts } from '../tuned.ts';
import type { Change, TunedModule } from './changes.ts';
import { otherProfiles } from './check.ts';
import type { Draft } from './draft.ts';
import { heldValues } from './held-values.ts';
import type { Parts } from './parts.ts';

/** Says that recommended values were not written. `reason` is a clause. */
export function onLeftOut(values: Change['wanted'], reason: string): string {
  return `The patch leaves out ${shown(values)}, since ${reason}.`;
}

/** The values that stay, but for those that `said` explains already. */
export function onHeld(draft: Draft, name: string, said: readonly string[]): string[] {
  const reasons = heldValues(draft, name)
    .flatMap(({ reason }) => reason ?? [])
    .filter((reason) => !said.some((note) => note.includes(reason)));
  return reasons.length === 0 ? [] : [`Some values stay as they are: ${reasons.join('; ')}.`];
}

/** The exception lists are never edited: a class that the service doesn't have would stop it from starting. */
export function onExceptions({ configuration }: Draft, name: string, { isRoute }: Parts): string[] {
  const { judgements, bulkhead } = instanceOf(configuration, name);
  const counted = [
    ...(judgements.clientError === 'failure' && !isRoute ? ["your client's 4xx exceptions"] : []),
    ...(bulkhead && judgements.bulkheadFull === 'failure' ? ['BulkheadFullException'] : []),
  ];
  const fixes = [
    counted.length > 0 && `Add ${counted.join(' and ')} to ignoreExceptions`,
    judgements.clientError === 'failure' && isRoute && "Take each 4xx but 408 and 429 out of the route's statusCodes",
    judgements.serverError !== 'failure' &&
      `Make a 5xx count as a failure, in ${isRoute ? "the route's statusCodes" : 'the exception lists'}`,
  ];
  return fixes.flatMap((fix) => (fix ? `${fix}, as the replay assumes.` : []));
}

/** A block that no code names does nothing. */
export function onAdditions({ configuration }: Draft, name: string, had: Parts, timeouts: Timeouts): string[] {
  const has = (module: TunedModule): boolean => declares(configuration.modules[module], name);
  const added = (what: string, annotation: string): string =>
    `The patch adds a ${what}, which applies only to calls that name it, as @${annotation}(name = ${JSON.stringify(name)}) does.`;
  const { connectTimeout, readTimeout } = timeouts;
  const ofClient = shown({ connectTimeout, readTimeout });
  const bulkhead = had.isCloud
    ? 'The patch adds a bulkhead, which Spring Cloud applies only if resilience4j-bulkhead is in the build.'
    : added('bulkhead', 'Bulkhead');
  return [
    !had.isNamed && has('circuitbreaker') && added('breaker', 'CircuitBreaker'),
    had.bulkhead === 'unseen' && has('bulkhead') && bulkhead,
    had.timeLimiter === 'unseen' &&
      has('timelimiter') &&
      `${added('time limiter', 'TimeLimiter')} Give a blocking client ${ofClient} instead.`,
  ].filter((note) => note !== false);
}

/** The replay cuts calls at the read timeout, which a time limiter doesn't, and a client that is built in code has no key for. */
export function onClient({ timeLimiter, isRoute }: Parts, hasReadTimeout: boolean, timeouts: Timeouts): string[] {
  const { connectTimeout, readTimeout, timeoutDuration } = timeouts;
  if (timeLimiter === 'unseen' || isRoute || hasReadTimeout || readTimeout >= timeoutDuration) return [];
  return [
    `Give your client ${shown({ connectTimeout, readTimeout })}, as the replay assumes; the file has no key for them.`,
  ];
}

/** Another profile may set the window's size, and inherit the type that says what it counts. */
export function onProfiles(before: Draft, after: Draft, name: string): string[] {
  const windowOf = ({ modules }: Configuration): unknown[] =>
    ['slidingWindowType', 'slidingWindowSize'].map((key) =>
      knownValue(factOf(effective(modules.circuitbreaker, name), key)),
    );
  const [type, size] = windowOf(after.configuration);
  if (type === windowOf(before.configuration)[0]) return [];
  const earlier = otherProfiles(before);
  return [...otherProfiles(after)].flatMap(([profile, configuration]) => {
    const [theirType, theirSize] = windowOf(configuration);
    const [oldType] = windowOf(earlier.get(profile) ?? configuration);
    if (theirType === oldType || theirSize === size) return [];
    const unit = type === 'TIME_BASED' ? 'seconds' : 'calls';
    return `The slidingWindowSize of the profile ${profile} will mean ${theirSize} ${unit}; give that profile slidingWindowType ${oldType} to keep its meaning.`;
  });
}

function shown(values: Change['wanted']): string {
  return Object.entries(values)
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => `${key} ${isDurationKey(key) ? formatDuration(Number(value)) : value}`)
    .join(' with ');
}
