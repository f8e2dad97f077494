import type { RedisOptions } from 'ioredis';
import * as v from 'valibot';
import type { Duration } from '../config/duration.ts';
import { ConfigError } from '../config/error.ts';
import { duration, group, wrong } from '../config/fields.ts';
import { checkOptions } from '../config/resolve.ts';

/** The options of `shareState()`. */
export interface FleetOptions {
  /** The service's name. Instances with the same one are a fleet. */
  name: string;
  /** Where Redis is, as in `redis://cache.internal:6379`, or `rediss://` for TLS. */
  url?: string | undefined;
  /** Options for ioredis, such as `tls` or `sentinels`. Those for reconnecting and queueing are overridden. */
  redis?: RedisOptions | undefined;
  /** The votes that open every instance: a count, or under 1 a share of the live instances, and then at least two. */
  quorum?: number | undefined;
  /** The time between an instance's exchanges with Redis. */
  interval?: Duration | undefined;
  /** How long Redis may take to answer before the instance carries on alone. */
  timeout?: Duration | undefined;
}

/** A fleet's resolved options, with durations in milliseconds. */
export interface FleetSettings extends FleetOptions {
  quorum: number;
  interval: number;
  timeout: number;
}

/** The defaults of `shareState()`, with durations in milliseconds. */
export const FLEET_DEFAULTS = { quorum: 0.5, interval: 1000, timeout: 1000 } as const;

const CALLER = 'shareState()';
const EXAMPLE = "{ url: 'redis://cache.internal', name: 'shop' }";
const LONGEST_MS = 10_000;

/** How long an instance counts as alive after an exchange: long enough to miss two more. */
export function leaseMs({ interval, timeout }: Pick<FleetSettings, 'interval' | 'timeout'>): number {
  return Math.ceil(3 * interval + 2 * timeout);
}

/**
 * The longest lease that the options allow. An entry with a longer one is corrupt, or predates a jump of Redis's clock.
 */
export const LONGEST_LEASE_MS: number = leaseMs({ interval: LONGEST_MS, timeout: LONGEST_MS });

const brief = v.pipe(
  duration(),
  v.check(
    (ms) => ms >= 10 && ms <= LONGEST_MS,
    ({ input }) => `is ${input} ms; give from 10 ms to ${LONGEST_MS / 1000} s`,
  ),
);

// No message quotes a value that may hold a password.
const schema = group(
  {
    name: v.custom<string>(
      (name) => typeof name === 'string' && /^[\w.-]{1,100}$/.test(name),
      (issue) => {
        const fix = "give up to 100 letters, digits, dots, dashes and underscores, such as 'shop'";
        return isRedisUrl(issue.input) ? `is a URL; ${fix}` : wrong(fix)(issue);
      },
    ),
    url: v.optional(
      v.custom<string>(
        isRedisUrl,
        "is not a Redis URL; give one such as 'redis://cache.internal', with any password percent-encoded",
      ),
    ),
    redis: v.optional(
      v.custom<RedisOptions>(isPlain, 'is not a plain object; give options for ioredis, and not a client or a URL'),
    ),
    quorum: v.optional(
      v.custom<number>(
        (quorum) => typeof quorum === 'number' && quorum > 0 && (quorum < 1 || Number.isInteger(quorum)),
        wrong('give a whole number of instances such as 3, or a share under 1 such as 0.5'),
      ),
      FLEET_DEFAULTS.quorum,
    ),
    interval: v.optional(brief, FLEET_DEFAULTS.interval),
    timeout: v.optional(brief, FLEET_DEFAULTS.timeout),
  },
  EXAMPLE,
);

/** Checks a fleet's options and fills in their defaults. */
export function resolveFleet(options: unknown): FleetSettings {
  if (!isPlain(options)) throw new ConfigError(`${CALLER}: give options after the dependencies, as in ${EXAMPLE}`);
  const settings = checkOptions(CALLER, schema, options);
  const { url, redis = {} } = settings;
  if (!(url ?? redis.host ?? redis.port ?? redis.path ?? redis.sentinels)) {
    const fix = `add it, as in ${EXAMPLE}, or give redis.host or redis.sentinels`;
    throw new ConfigError(`${CALLER}: url is missing and has no default; ${fix}`, ['url']);
  }
  const { pathname, searchParams } = new URL(url ?? 'redis://none');
  if (![pathname.slice(1), searchParams.get('db'), redis.db].every((db) => /^\d*$/.test(String(db ?? '')))) {
    throw new ConfigError(
      `${CALLER}: the database is no whole number; give one, as in 'redis://cache.internal/2', or none`,
    );
  }
  return settings;
}

function isPlain(value: unknown): boolean {
  return Object.getPrototypeOf(value ?? '') === Object.prototype;
}

function isRedisUrl(value: unknown): boolean {
  if (typeof value !== 'string' || !/^rediss?:\/\//.test(value)) return false;
  try {
    const { hostname, username, password } = new URL(value);
    // ioredis decodes these, which throws for a stray percent sign.
    decodeURIComponent(`${username}:${password}`);
    return hostname !== '';
  } catch {
    return false;
  }
}
