import { IS_WORKERD } from '../config/host.ts';
import type { HttpDependencyOptions, HttpOptionChanges } from '../config/http-options.ts';
import { type CheckedHttpOptions, httpSchema, MAX_CONNECTION_AGE_MS } from '../config/http-schema.ts';
import { checkOptions } from '../config/resolve.ts';
import type { CheckedOptions } from '../config/schema.ts';
import type { TransportFactory } from '../runtime/call/transport.ts';
import { type Dependency, GuardedDependency } from '../runtime/dependency.ts';
import { Guard } from '../runtime/guard/guard.ts';
import { engine } from './choose-engine.ts';
import { Client, Context, type HttpClient, type HttpContext } from './client.ts';
import type { ConnectionLimits } from './engine.ts';
import { markAsGuarded } from './global-fetch.ts';
import { Pool } from './pool.ts';
import { WorkTransport } from './transports.ts';
import { optionsOf, type Upstream } from './upstream.ts';

/** One HTTP origin, behind its own breaker, bulkhead, timeouts and connection pool. */
export interface HttpDependency extends Dependency<HttpContext>, HttpClient {
  readonly origin: string;
  /** The origin, followed by the path of the `baseUrl` option if there is one. It doesn't end in a slash. */
  readonly baseUrl: string;
  configure(changes: HttpOptionChanges, options?: { dryRun?: boolean }): void;
}

/** The options that the connections are made with, which can't change while a dependency runs. */
export const FIXED_HTTP_OPTIONS = ['origin', 'baseUrl', 'socketPath', 'tls', 'http2', 'proxy'] as const;

/** Each connection's life is shortened by a random share of up to this, so that they don't all reconnect at once. */
const AGE_JITTER = 0.2;

/** What `httpDependency` makes, and `httpDependencies` makes for each origin. */
export class GuardedHttpDependency extends GuardedDependency<HttpContext> implements HttpDependency {
  readonly origin: string;
  readonly baseUrl: string;
  readonly fetch: HttpClient['fetch'];
  readonly request: HttpClient['request'];
  private readonly client: Client;
  private readonly upstream: Upstream;

  constructor(guard: Guard, isOneOfMany: boolean) {
    super(guard);
    const baseUrl = baseUrlOf(optionsOf(guard));
    const { origin } = new URL(baseUrl);
    this.origin = origin;
    this.baseUrl = baseUrl;
    const pool = poolFor(guard, origin, isOneOfMany);
    this.upstream = { guard, pool, origin, basePath: baseUrl.slice(origin.length), isOneOfMany };
    this.client = new Client(this.upstream);
    this.fetch = this.client.fetch;
    this.request = this.client.request;
    markAsGuarded(this.fetch);
  }

  get dispatcher(): HttpClient['dispatcher'] {
    return this.client.dispatcher;
  }

  override configure(changes: HttpOptionChanges, options?: { dryRun?: boolean }): void {
    engine.checkGiven?.(this.name, changes);
    super.configure(changes, options);
  }

  override operation: HttpDependency['operation'] = (name, work, options) => {
    engine.checkGiven?.(this.name, { operations: { [name]: options } });
    return super.operation(name, work, options);
  };

  override async close(): Promise<void> {
    await super.close();
    this.upstream.pool.close();
  }

  protected override get fixedOptions(): readonly string[] {
    return [...super.fixedOptions, ...FIXED_HTTP_OPTIONS];
  }

  protected override check(options: unknown): CheckedOptions {
    return checkOptions(this.name, httpSchema, options);
  }

  protected override transportFor(work: (context: HttpContext) => unknown): TransportFactory {
    const { upstream } = this;
    return (attempt) => new WorkTransport(upstream, attempt, (transport) => work(new Context(upstream, transport)));
  }
}

/** A unix socket has no host, but its requests need a URL. */
function baseUrlOf({ baseUrl, origin }: CheckedHttpOptions): string {
  return baseUrl ?? origin ?? 'http://localhost';
}

function poolFor(guard: Guard, origin: string, isOneOfMany: boolean): Pool {
  const { clock, gate } = guard;
  const limits: ConnectionLimits = {
    now: () => clock.now(),
    retireAtMs(): number {
      const { maxConnectionAge = MAX_CONNECTION_AGE_MS } = optionsOf(guard);
      return clock.now() + maxConnectionAge * (1 - AGE_JITTER * guard.random());
    },
    mayKeep: (idle) => idle < pool.room,
  };
  const pool: Pool = new Pool(
    // In shadow mode the pool has no limit. When shadow mode ends, calls that it let past the bulkhead may still be
    // running. They get extra connections, so that they can't starve the calls that hold a slot.
    // On workerd it has none either: a connection that one request gives back can't be lent to another.
    () =>
      guard.settings.shadow || IS_WORKERD
        ? Number.POSITIVE_INFINITY
        : guard.settings.bulkhead.max + gate.bulkhead.shadowOverflow,
    (other) => engine.connector(other ?? origin, other === undefined || isOneOfMany, optionsOf(guard), limits),
  );
  return pool;
}

/** Guards the requests to one HTTP origin. Make it once and share it. */
export function httpDependency(name: string, options: HttpDependencyOptions): HttpDependency {
  const checked = checkOptions(name, httpSchema, options);
  engine.checkGiven?.(name, options);
  engine.check?.(name, checked);
  return new GuardedHttpDependency(new Guard(name, checked, (checked.socketPath ?? '') + baseUrlOf(checked)), false);
}
