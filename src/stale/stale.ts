import * as v from 'valibot';
import { DEFAULTS } from '../config/defaults.ts';
import type { Duration } from '../config/duration.ts';
import { ConfigError } from '../config/error.ts';
import { callback, count, duration, group } from '../config/fields.ts';
import { checkOptions } from '../config/resolve.ts';
import { type Default, defaultFunction, runDefault } from '../runtime/call/default-fallback.ts';
import { type AnyArgs, type NoInferArgs, type StrategyOption, strategy } from '../runtime/call/strategy.ts';
import type { Guard } from '../runtime/guard/guard.ts';
import { type CacheStore, StaleCache } from './stale-cache.ts';

/** The options of `stale()`. */
export interface StaleOptions<Args extends unknown[], Answer> {
  /** The oldest value that may be served. */
  maxAge: Duration;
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
    else: v.optional(v.unknown()),
    key: v.optional(callback('(user) => user.id')),
    maxEntries: v.optional(count(1, 10_000_000), DEFAULTS.stale.maxEntries),
    maxBytes: v.optional(count(1, 1e12), DEFAULTS.stale.maxBytes),
    // The value is not quoted: it may be a URL with a password.
    store: v.optional(v.custom<CacheStore>(isStore, 'must have get, set and delete, as a Keyv instance has')),
  },
  "{ maxAge: '10m' }",
);

/** A fallback for reads: the last good value for the same arguments, if it is young enough. */
export function stale<Args extends unknown[] = AnyArgs, Live = unknown, Answer = never>(
  options: StaleOptions<NoInferArgs<Args>, Answer>,
): StrategyOption<Args, Live, Answer, [Answer] extends [never] ? 'stale' : 'stale' | 'default'> {
  const checked = checkOptions('stale()', schema, options);
  const otherwise = checked.else === undefined ? undefined : defaultFunction('stale(): else', checked.else);

  return strategy(({ guard, operation, execute }) => {
    claim(guard, operation);
    const cache = new StaleCache(guard, operation, checked);
    return async (args, limits) => {
      const slot = cache.open(args);
      const report = await execute(args, limits, {});
      const dropIfGone = (): void => {
        if (report.status === 404 || report.status === 410) slot.drop();
      };
      try {
        const { value } = report;
        if (!report.ok) throw value;
        if (report.verdict === 'success') slot.keep(value);
        else dropIfGone();
        return { source: 'live', value };
      } catch (cause) {
        dropIfGone();
        if (!report.needsFallback) throw cause;
        const found = await slot.read();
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
        slot.close();
      }
    };
  });
}

const claimed = new WeakMap<Guard, Set<string>>();

/** Two operations of one name would share their entries in a store. In memory, one made for each request would never have any. */
function claim(guard: Guard, operation: string): void {
  const names = claimed.get(guard) ?? new Set();
  if (names.has(operation)) {
    throw new ConfigError(
      `${guard.name}: the operation ${operation} has a stale cache already; make it once and share it`,
    );
  }
  claimed.set(guard, names.add(operation));
}
