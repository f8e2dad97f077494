import { type ConnectionOptions, createSecureContext } from 'node:tls';
import { DEFAULTS } from '../config/defaults.ts';
import { ConfigError } from '../config/error.ts';
import type { HttpDependencyOptions } from '../config/options.ts';
import { checkOptions } from '../config/resolve.ts';
import { httpSchema } from '../config/schema.ts';
import type { Call } from '../runtime/call.ts';
import { type CallOptions, checkWork } from '../runtime/call-options.ts';
import { type Dependency, GuardedDependency } from '../runtime/dependency.ts';
import { Guard } from '../runtime/guard.ts';
import { Client, Context, type HttpClient, type HttpContext } from './client.ts';
import type { Upstream } from './exchange.ts';
import { HttpCall } from './http-call.ts';
import { Pool } from './pool.ts';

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

  protected override newCall(work: (context: HttpContext) => unknown, options: CallOptions<unknown>): Call {
    checkWork(this.name, work);
    return new HttpCall(this.upstream, (call) => work(new Context(this.upstream, call)), options);
  }
}

/** Guards the requests to one HTTP origin. Make it once and share it. */
export function httpDependency(name: string, options: HttpDependencyOptions): HttpDependency {
  const checked = checkOptions(name, httpSchema, options);
  const timeout = { ...checked.timeout, connect: checked.timeout.connect ?? DEFAULTS.connectMs };
  if (checked.tls !== undefined) checkTls(name, checked.tls);
  const { origin } = new URL(checked.origin);
  const guard = new Guard(name, { ...checked, timeout }, origin);
  const pool = new Pool(origin, guard.settings.bulkhead.max, checked.tls);
  return new GuardedHttpDependency({ guard, pool, timeoutsMs: timeout });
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
