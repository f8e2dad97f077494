import * as v from 'valibot';
import type { FaultKind } from '../clients/fault.ts';
import { faultOfResult } from '../clients/result-fault.ts';
import { DEFAULTS } from '../config/defaults.ts';
import type { Duration } from '../config/duration.ts';
import { ConfigError } from '../config/error.ts';
import { callback, count, duration, group, requiredChoice } from '../config/fields.ts';
import { checkOptions } from '../config/resolve.ts';
import { type Default, defaultFunction, runDefault } from '../runtime/call/default-fallback.ts';
import type { ExecutionResult } from '../runtime/call/results.ts';
import {
  type AnyArgs,
  type NoInferArgs,
  type Runner,
  type StrategyOption,
  strategy,
} from '../runtime/call/strategy.ts';
import { proxyPageAt } from '../runtime/classify/proxy-pages.ts';
import type { Guard } from '../runtime/guard/guard.ts';
import type { CacheStore } from './shared-entries.ts';
import { StaleCache } from './stale-cache.ts';

/** The options of `stale()`. */
export interface StaleOptions<Args extends unknown[], Answer> {
  /** The oldest value that may be served. */
  maxAge: Duration;
  /**
   * Whose answer it is: `'shared'` if it is the same for everyone, or a function that names the user or the tenant.
   * The function runs in the caller's context. If it gives nothing, the call is neither cached nor served from the cache.
   */
  scope: 'shared' | ((...args: Args) => unknown);
  /** The default for a call with no value to serve. Without it, the call rejects with the original cause. */
  else?: Default<Args, Answer> | undefined;
  /** Picks what tells two calls apart, where the arguments are not plain data. */
  key?: ((...args: Args) => unknown) | undefined;
  /** The most values kept in memory. */
  maxEntries?: number | undefined;
  /** The most that they may take up together, as text; with a `store`, the most that one may. */
  maxBytes?: number | undefined;
  /** Holds the values in place of memory: a Keyv instance, or anything with its `get`, `set` and `delete`. */
  store?: CacheStore | undefined;
}

const isStore = (value: unknown): boolean =>
  ['get', 'set', 'delete'].every((name) => typeof Reflect.get(Object(value), name) === 'function');

const schema = group(
  {
    maxAge: duration(),
    scope: requiredChoice(
      'shared',
      "write scope: 'shared' if the answer is the same for everyone, or name whose it is, as in scope: () => currentUser()?.id",
    ),
    else: v.optional(v.unknown()),
    key: v.optional(callback('(user) => user.id')),
    maxEntries: v.optional(count(1, 10_000_000), DEFAULTS.stale.maxEntries),
    maxBytes: v.optional(count(1, 1e12), DEFAULTS.stale.maxBytes),
    // The value is not quoted: it may be a URL with a password.
    store: v.optional(v.custom<CacheStore>(isStore, 'must have get, set and delete, as a Keyv instance has')),
  },
  "{ maxAge: '10m', scope: 'shared' }",
);

/** These say that the value is gone, or that the caller may no longer see it. */
const WITHDRAWN: ReadonlySet<number> = new Set([401, 402, 403, 404, 410, 451]);
const WITHDRAWN_KINDS: ReadonlySet<FaultKind> = new Set(['missing', 'unauthenticated', 'forbidden']);

/** A fallback for reads: the last good value for the same scope and arguments, if it is young enough. */
export function stale<Args extends unknown[] = AnyArgs, Live = unknown, Answer = never>(
  options: StaleOptions<NoInferArgs<Args>, Answer>,
): StrategyOption<Args, Live, Answer, [Answer] extends [never] ? 'stale' : 'stale' | 'default'> {
  const checked = checkOptions('stale()', schema, options);
  const otherwise = checked.else === undefined ? undefined : defaultFunction('stale(): else', checked.else);

  return strategy(({ guard, operation, execute }) => {
    claimName(guard, operation);
    const cache = new StaleCache(guard, operation, checked);
    guard.attach({ onDelete: (path) => cache.onDelete(path) });

    const run: Runner = async (args, limits) => {
      const entry = cache.open(args);
      try {
        let redirectedTo: ReturnType<typeof proxyPageAt>;
        const onRead = (path: string, isRedirect: boolean): void => {
          entry?.dependsOn(path);
          if (isRedirect) redirectedTo ??= proxyPageAt(path);
        };
        const result = await execute(args, limits, { onRead });
        // A login page stands for a 401, and neither it nor a maintenance page is a value to keep.
        if (result.ok && result.verdict === 'success' && redirectedTo === undefined) entry?.keep(result.value);
        else if (redirectedTo === 'login' || isWithdrawn(result)) entry?.drop();
        if (result.ok) return { source: 'live', value: result.value };

        const cause = result.value;
        if (!result.needsFallback) throw cause;
        const found = await entry?.read();
        limits.signal?.throwIfAborted();
        if (found !== undefined) {
          guard.fellBack(operation, 'stale', cause);
          return { source: 'stale', value: found.value, ageMs: found.ageMs, cause };
        }
        if (otherwise === undefined) {
          guard.fellBack(operation, 'failed', cause);
          throw cause;
        }
        const value = await runDefault(guard, operation, cause, () => otherwise(cause, ...args));
        return { source: 'default', value, cause };
      } finally {
        entry?.close();
      }
    };
    return { run, invalidate: (args) => cache.invalidate(args) };
  });
}

function isWithdrawn(result: ExecutionResult): boolean {
  const { status, verdict, throttled, needsFallback } = result;
  // Some APIs throttle with a 403.
  if (throttled) return false;
  const fault = faultOfResult(result);
  if (fault !== undefined) return WITHDRAWN_KINDS.has(fault.kind);
  if (status !== undefined && status >= 400) return WITHDRAWN.has(status);
  // `classify` blames the caller, with no status to say for what. It may be that access was denied.
  return verdict === 'ignored' && !needsFallback;
}

const claimed = new WeakMap<Guard, Set<string>>();

/**
 * Throws for a second cached operation of the same name. In a store, the two would share their entries. In memory, an
 * operation that is made for each request would never have any.
 */
function claimName(guard: Guard, operation: string): void {
  const names = claimed.get(guard) ?? new Set();
  if (names.has(operation)) {
    throw new ConfigError(
      `${guard.name}: the operation ${operation} has a stale cache already; make it once and share it`,
    );
  }
  claimed.set(guard, names.add(operation));
}
