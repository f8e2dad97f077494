import { type ConnectionOptions, createSecureContext } from 'node:tls';
import { ConfigError } from '../config/error.ts';
import type { HttpDependencyOptions } from '../config/http-options.ts';
import { httpSchema } from '../config/http-schema.ts';
import { checkOptions } from '../config/resolve.ts';
import type { CheckedOptions } from '../config/schema.ts';
import type { TransportFactory } from '../runtime/call/transport.ts';
import { type Dependency, GuardedDependency } from '../runtime/dependency.ts';
import { Guard } from '../runtime/guard/guard.ts';
import { Client, Context, type HttpClient, type HttpContext } from './client.ts';
import type { Upstream } from './exchange.ts';
import { Pool } from './pool.ts';
import { WorkTransport } from './transports.ts';

/** One HTTP origin, behind its own breaker, bulkhead, timeouts and connection pool. */
export interface HttpDependency extends Dependency<HttpContext>, HttpClient {
  readonly origin: string;
}

class GuardedHttpDependency extends GuardedDependency<HttpContext> implements HttpDependency {
  readonly origin: string;
  readonly fetch: HttpClient['fetch'];
  readonly request: HttpClient['request'];
  readonly dispatcher: HttpClient['dispatcher'];
  private readonly upstream: Upstream;

  constructor(upstream: Upstream) {
    super(upstream.guard);
    const client = new Client(upstream);
    this.upstream = upstream;
    this.origin = upstream.pool.origin;
    this.fetch = client.fetch;
    this.request = client.request;
    this.dispatcher = client.dispatcher;
  }

  override async close(): Promise<void> {
    await super.close();
    this.upstream.pool.close();
  }

  protected override get fixedOptions(): readonly string[] {
    return [...super.fixedOptions, 'origin', 'tls'];
  }

  protected override check(options: unknown): CheckedOptions {
    return checkOptions(this.name, httpSchema, options);
  }

  protected override transportFor(work: (context: HttpContext) => unknown): TransportFactory {
    const { upstream } = this;
    return (attempt) => new WorkTransport(upstream, attempt, (transport) => work(new Context(upstream, transport)));
  }
}

/** Guards the requests to one HTTP origin. Make it once and share it. */
export function httpDependency(name: string, options: HttpDependencyOptions): HttpDependency {
  const checked = checkOptions(name, httpSchema, options);
  const { origin, tls } = checked;
  if (tls !== undefined) checkTls(name, tls);
  const guard = new Guard(name, checked, origin);
  const { bulkhead } = guard.gate;
  // In shadow mode the pool has no limit. When shadow mode ends, calls that it let past the bulkhead may still be
  // running. They get extra connections, so that they can't starve the calls that hold a slot.
  const size = (): number =>
    guard.settings.shadow ? Number.POSITIVE_INFINITY : guard.settings.bulkhead.max + bulkhead.shadowOverflow;
  return new GuardedHttpDependency({ guard, pool: new Pool(origin, size, tls) });
}

/** A bad key or certificate would otherwise fail every call, and a fallback would hide why. */
function checkTls(name: string, tls: ConnectionOptions): void {
  try {
    createSecureContext(tls);
  } catch (error) {
    const problem = `can't be used (${(error as Error).message}); give each key and certificate as PEM content, not a path`;
    throw new ConfigError(`${name}: tls ${problem}`, ['tls']);
  }
}
