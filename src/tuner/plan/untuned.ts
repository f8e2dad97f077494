import { isMapping } from '../../config/changes.ts';
import type { DependencyOptions } from '../../config/options.ts';
import { withValue } from './paths.ts';

/** Options that the tuner leaves as the user wrote them. */
export type UntunedOptions = Partial<DependencyOptions> & { readonly origin?: string };

/** The options that the tuner chooses. Every other option is kept, so a newly added option is kept by default. */
const TUNED: readonly string[] = [
  'timeout.connect',
  'timeout.read',
  'timeout.total',
  'operations',
  'breaker.mode',
  'bulkhead.mode',
  'breaker.window',
  'breaker.minCalls',
  'breaker.failureRate',
  'breaker.slow.after',
  'breaker.slow.rate',
  'breaker.cooldown.initial',
  'breaker.cooldown.factor',
  'breaker.cooldown.max',
  'breaker.cooldown.jitter',
  'breaker.probes',
  'bulkhead.max',
  'bulkhead.queue',
];

/** Whether the tuner chooses nothing at, above or below this path. */
export function isUntuned(path: readonly string[]): boolean {
  const own = `${path.join('.')}.`;
  return !TUNED.some((each) => `${each}.`.startsWith(own) || own.startsWith(`${each}.`));
}

/**
 * The path and value of each option that the tuner doesn't choose. A group with no tuned member, such as `retry`, is
 * one entry.
 */
export function untunedIn(options: unknown, above: readonly string[] = []): [path: string[], value: unknown][] {
  return Object.entries(isMapping(options) ? options : {}).flatMap(([name, value]): [string[], unknown][] => {
    const path = [...above, name];
    return isUntuned(path) ? [[path, value]] : untunedIn(value, path);
  });
}

/** `options`, plus the untuned options of each of `others`. A later one overrides an earlier one. */
export function withUntuned(options: object, ...others: readonly unknown[]): UntunedOptions {
  // YAML reads a group whose every line is commented out as null.
  const kept = others.flatMap((each) => untunedIn(each)).filter(([, value]) => value !== null);
  return kept.reduce<unknown>((all, [path, value]) => withValue(all, path, value), options) as UntunedOptions;
}
