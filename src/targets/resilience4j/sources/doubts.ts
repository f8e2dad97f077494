import { basename } from 'node:path';
import { type Fault, knownValue } from '../../../lint/rule.ts';
import type { Refusal } from '../config/binding.ts';
import { factOf } from '../config/inheritance.ts';
import { mayPredate } from './build-files.ts';
import { isUnused } from './misnamed-instances.ts';
import type { Breaker, Service } from './service.ts';

// An error must be provable from what was read. This file says what else could be true, as a fault's `unless`.
// The same holds for a pass, which is otherwise not checked.

/** Code that builds a breaker's or a time limiter's settings, or a registry that never sees the files. */
const SETTINGS_IN_CODE =
  /(?:CircuitBreaker|TimeLimiter)(?:Config\s*\.\s*(?:custom|from)|Registry\s*\.\s*(?:of\w*|custom))\b|\bconfigureDefault\b|(?:implements|new)\s+(?:CircuitBreaker|TimeLimiter)ConfigCustomizer/;
/** A customizer, with the name that it is for where that is a literal. */
const CUSTOMIZER = /(?:CircuitBreaker|TimeLimiter)ConfigCustomizer\s*\.\s*of\s*\(\s*(?:"([^"]*)"\s*,)?/g;

/** The start of a customizer that leaves a declared instance alone, as those that `tune` writes do. */
const DEFERRING =
  /ConfigCustomizer\.of\((\w+), \w+ -> \{\s*if \(\w+\.getInstances\(\)\.containsKey\(\1\)\) \{\s*return;/g;

/** The rules whose line is that of one list of exceptions, though the other list may be inherited. */
const ON_BOTH_LISTS = ['client-errors-counted', 'bulkhead-trips-breaker'];

/** What may override a breaker's settings, and was not read. */
function overriderOf({ service: { sources, unread, modules }, name }: Breaker): string | undefined {
  const inForce = (text: string): string =>
    modules.circuitbreaker.instances.has(name) ? text.replace(DEFERRING, '') : text;
  const isCustomised = (text: string): boolean =>
    [...inForce(text).matchAll(CUSTOMIZER)].some(([, target = name]) => target === name || target === 'default');
  const coded = sources.withLibraries().find(({ text }) => SETTINGS_IN_CODE.test(text) || isCustomised(text));
  return unread.above ?? (coded && `the code in ${basename(coded.path)}`);
}

/** What it would take to be sure of a breaker's setting, which is either written out or a default. */
export function toConfirmSetting(breaker: Breaker, isWritten: boolean): string | undefined {
  const unread = overriderOf(breaker) ?? (isWritten ? undefined : breaker.service.unread.below);
  return unread && `a look at ${unread}`;
}

/** What could make a fault of one breaker untrue. */
export function doubtOn(breaker: Breaker, rule: string, { at }: Fault): string | undefined {
  const { service, name, values } = breaker;
  const { unread, build, modules } = service;
  // Apart from a missing timeout, what is wrong at an annotation doesn't depend on the settings.
  if (at?.file.endsWith('.java') && rule !== 'no-timeout') return undefined;
  if (isUnused(service, name)) return 'it stays unused';
  const overriding = overriderOf(breaker);
  if (overriding !== undefined) return `${overriding} says otherwise`;

  const state = knownValue(factOf<string>(values, 'initialState'));
  if (state !== undefined && /DISABLED|METRICS_ONLY|FORCED_OPEN/.test(state)) return `it stays ${state}`;
  // A setting that is written out can't be undone from below. A fault with no line rests on a default.
  const restsOnDefault = at === undefined || rule === 'no-timeout';
  if (restsOnDefault && unread.below !== undefined) return `${unread.below} says otherwise`;
  if (!restsOnDefault && !ON_BOTH_LISTS.includes(rule)) return undefined;
  const shared = modules.circuitbreaker.configs.get('default');
  const skipsDefault = shared !== undefined && !values.chain.includes(shared);
  return skipsDefault && mayPredate(build, '2.3')
    ? 'your Resilience4j is older than 2.3, where every config inherits configs.default'
    : undefined;
}

/** What could make a refused value acceptable. */
export function doubtOnRefusal({ unread, build }: Service, { missingConfig, since }: Refusal): string | undefined {
  if (since !== undefined && mayPredate(build, since)) return `your Resilience4j is older than ${since}`;
  const source = missingConfig && (unread.defining(missingConfig) ?? unread.above ?? unread.below);
  return source && `${source} defines it`;
}
