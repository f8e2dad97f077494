import * as v from 'valibot';
import type {
  AutoBreakerSettings,
  BackoffSettings,
  BreakerSettings,
  BulkheadSettings,
  FixedBreakerSettings,
  RetrySettings,
  Settings,
  TimeoutSettings,
} from '../core/settings.ts';
import { DEFAULTS } from './defaults.ts';
import { formatDuration, MAX_DURATION_MS } from './duration.ts';
import { ConfigError } from './error.ts';
import { quote } from './fields.ts';
import type { DependencyOptions } from './options.ts';
import { type CheckedOptions, dependencySchema, operationSchema } from './schema.ts';

/** Checks a dependency's options against a schema, and throws a `ConfigError` for the first fault. */
export function checkOptions<Checked>(
  name: string,
  schema: v.GenericSchema<unknown, Checked>,
  options: unknown,
): Checked {
  if (typeof name !== 'string' || name === '') {
    throw new ConfigError(`A dependency's name is ${quote(name)}; give a name such as 'inventory' first`);
  }
  const result = v.safeParse(schema, options);
  if (result.success) return result.output;

  // A misspelt key also shows up as a missing one, and the misspelling is the better clue.
  const faults = result.issues.flatMap((issue) => innermost(issue, []));
  const { path, issue } = faults.find(({ issue }) => issue.expected === 'never') ?? (faults[0] as Fault);
  const isQuotedNumber = issue.expected === 'number' && typeof issue.input === 'string' && /^[\d.]+$/.test(issue.input);
  throw fault(
    name,
    path,
    isQuotedNumber ? `is ${quote(issue.input)}, which is text; give it as a number` : issue.message,
  );
}

interface Fault {
  readonly path: readonly string[];
  readonly issue: v.BaseIssue<unknown>;
}

/**
 * Flattens an issue. For an option that may be text or a group, valibot nests the group's issues inside the union's.
 */
function innermost(issue: v.BaseIssue<unknown>, above: readonly string[]): Fault[] {
  const path = [...above, ...(issue.path ?? []).map(({ key }) => String(key))];
  const inner = issue.issues?.filter((each) => each.path !== undefined) ?? [];
  return inner.length === 0 ? [{ path, issue }] : inner.flatMap((each) => innermost(each, path));
}

/** Fills in the defaults of checked options, and rejects those that contradict each other. */
export function toSettings(name: string, options: CheckedOptions): Settings {
  const { timeout, breaker, bulkhead, retry, keys, shadow, force } = options;
  const operations = toOperationSettings(options.operations);
  return {
    timeout: Object.freeze(timeout) as Settings['timeout'],
    ...(operations && { operations }),
    breaker: toBreakerSettings(name, breaker),
    bulkhead: toBulkheadSettings(timeout.total, bulkhead),
    ...(retry && { retry: toRetrySettings(name, retry) }),
    ...(keys && { keys: { max: keys.max ?? DEFAULTS.keys.max, share: keys.share ?? DEFAULTS.keys.share } }),
    ...(shadow && { shadow }),
    ...(force && { force }),
  };
}

/** Checks options and fills in their defaults. */
export function resolveSettings(name: string, options: DependencyOptions): Settings {
  return toSettings(name, checkOptions(name, dependencySchema, options));
}

/** Checks the `timeout` that was given to `operation()`. Undefined if it sets nothing. */
export function checkOwnTimeout(
  name: string,
  operation: string,
  timeout: unknown,
): Partial<TimeoutSettings> | undefined {
  return toOwnTimeout(checkOptions(`${name}: ${operation}`, operationSchema, { timeout }).timeout);
}

/** How long work with this total timeout keeps its slot after its caller was answered, unless the option is given. */
export function defaultWriteOffMs(totalMs: number): number {
  return Math.min(Math.max(DEFAULTS.minWriteOffMs, totalMs * DEFAULTS.writeOffTimeouts), MAX_DURATION_MS);
}

function toOwnTimeout(timeout: object | null | undefined): Partial<TimeoutSettings> | undefined {
  const given = Object.entries(timeout ?? {}).filter(([, ms]) => ms !== undefined);
  return given.length === 0 ? undefined : Object.fromEntries(given);
}

/** Leaves out the operations that set nothing. */
function toOperationSettings(operations: CheckedOptions['operations']): Settings['operations'] {
  const entries = Object.entries(operations ?? {}).flatMap(([operation, options]) => {
    const timeout = toOwnTimeout(options?.timeout);
    return timeout === undefined ? [] : [[operation, { timeout }] as const];
  });
  return entries.length === 0 ? undefined : Object.fromEntries(entries);
}

type CheckedBreaker = NonNullable<CheckedOptions['breaker']>;

/** The options that a self-tuning breaker works out for itself. It takes `cooldown` as bounds. */
const FIXED_ONLY = ['window', 'minCalls', 'failureRate', 'slow', 'probes'] as const;
/** Most breakers have no options, and share these settings. */
const AUTO: AutoBreakerSettings = Object.freeze({ mode: 'auto' });

function toBreakerSettings(name: string, breaker: CheckedBreaker | undefined): BreakerSettings {
  if (breaker === undefined) return AUTO;
  const hasNumbers = hasAny(breaker.cooldown) || FIXED_ONLY.some((option) => breaker[option] !== undefined);
  const mode = breaker.mode ?? (hasNumbers ? 'fixed' : 'auto');
  return mode === 'auto' ? toAutoSettings(name, breaker) : toFixedSettings(name, breaker);
}

/** Whether a group holds any option. A reload that takes the last one out of a group leaves the group there, empty. */
function hasAny(group: object = {}): boolean {
  return Object.values(group).some((value) => value !== undefined);
}

function toAutoSettings(name: string, breaker: CheckedBreaker): AutoBreakerSettings {
  const { cooldown, rampUp } = breaker;
  const [unused] = [
    ...FIXED_ONLY.filter((option) => breaker[option] !== undefined).map((option) => [option]),
    ...(['factor', 'jitter'] as const)
      .filter((option) => cooldown?.[option] !== undefined)
      .map((option) => ['cooldown', option]),
  ];
  if (unused !== undefined) {
    throw fault(
      name,
      ['breaker', ...unused],
      "is a number that mode 'auto' works out for itself; remove it, or use mode 'fixed'",
    );
  }
  // This throws if the ceiling is below the floor.
  if (cooldown !== undefined) toBackoff(name, ['breaker', 'cooldown'], cooldown, DEFAULTS.cooldown);
  return { mode: 'auto', ...(hasAny(cooldown) && { cooldown }), ...(rampUp && { rampUp }) };
}

function toBulkheadSettings(totalMs: number, bulkhead: CheckedOptions['bulkhead'] = {}): BulkheadSettings {
  const { max, queue, maxWait, mode = max === undefined && queue === undefined ? 'auto' : 'fixed' } = bulkhead;
  return {
    mode,
    max: max ?? DEFAULTS.bulkheadMax,
    queue: queue ?? (mode === 'auto' ? DEFAULTS.autoQueue : DEFAULTS.bulkheadQueue),
    writeOffAfter: bulkhead.writeOffAfter ?? defaultWriteOffMs(totalMs),
    ...(maxWait !== undefined && { maxWait }),
  };
}

// If a default would contradict a value that was given, the default is adjusted.
function toFixedSettings(name: string, breaker: CheckedBreaker): FixedBreakerSettings {
  const { window: { time, calls, stretch = time === undefined } = {}, slow, cooldown = {}, rampUp } = breaker;
  if (time !== undefined && calls !== undefined) {
    throw fault(name, ['breaker', 'window'], 'has both time and calls; keep one of them');
  }

  if (calls !== undefined && breaker.window?.stretch !== undefined) {
    throw fault(name, ['breaker', 'window', 'stretch'], 'applies only to a window of time; remove it');
  }

  const minCalls = breaker.minCalls ?? Math.min(DEFAULTS.minCalls, calls ?? DEFAULTS.minCalls);
  if (calls !== undefined && minCalls > calls) {
    const problem = `is ${minCalls}, but the window holds ${calls} calls, so it could never open; use ${calls} or less`;
    throw fault(name, ['breaker', 'minCalls'], problem);
  }

  const { initial, max } = toBackoff(name, ['breaker', 'cooldown'], cooldown, DEFAULTS.cooldown);
  return {
    mode: 'fixed',
    window: calls === undefined ? { time: time ?? DEFAULTS.windowMs, ...(stretch && { stretch }) } : { calls },
    minCalls,
    failureRate: breaker.failureRate ?? DEFAULTS.failureRate,
    ...(slow && { slow: { after: slow.after, rate: slow.rate ?? DEFAULTS.slowRate } }),
    cooldown: {
      initial,
      factor: cooldown.factor ?? DEFAULTS.cooldown.factor,
      max,
      jitter: cooldown.jitter ?? DEFAULTS.cooldown.jitter,
    },
    probes: breaker.probes ?? DEFAULTS.probes,
    ...(rampUp && { rampUp }),
  };
}

function toRetrySettings(name: string, retry: NonNullable<CheckedOptions['retry']>): RetrySettings {
  const { attempts = DEFAULTS.retry.attempts, backoff = {}, budget = DEFAULTS.retry.budget } = retry;
  return { attempts, backoff: toBackoff(name, ['retry', 'backoff'], backoff, DEFAULTS.retry.backoff), budget };
}

function toBackoff(
  name: string,
  path: readonly string[],
  given: Partial<BackoffSettings>,
  defaults: BackoffSettings,
): BackoffSettings {
  const initial = given.initial ?? Math.min(defaults.initial, given.max ?? defaults.initial);
  const max = given.max ?? Math.max(defaults.max, initial);
  if (max >= initial) return { initial, max };
  const problem = `is ${formatDuration(max)}, below the initial ${path.at(-1)}; use ${formatDuration(initial)} or more`;
  throw fault(name, [...path, 'max'], problem);
}

function fault(name: string, path: readonly string[], problem: string): ConfigError {
  return new ConfigError(`${name}: ${path.join('.') || 'its configuration'} ${problem}`, path);
}

/**
 * Throws unless the function `maker` was given a list of dependencies. They are recognised by a method and not by
 * `instanceof`, because they may come from the other build (ESM or CommonJS).
 */
export function checkDependencies(maker: string, list: unknown, method: 'backlog' | 'configure'): void {
  if (Array.isArray(list) && list.every((each) => typeof each?.[method] === 'function')) return;
  throw new ConfigError(`${maker}: give a list of dependencies first, as in [catalog, payments]`);
}
