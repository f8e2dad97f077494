import { quote } from '../../config/fields.ts';
import type { HttpDependenciesOptions, HttpOptionChanges } from '../../config/http-options.ts';
import { manyHostsSchema } from '../../config/http-schema.ts';
import { checkOptions } from '../../config/resolve.ts';
import type { CheckedOptions } from '../../config/schema.ts';
import type { Forced } from '../../core/settings.ts';
import type { BreakerState } from '../../core/transition.ts';
import { type Dependency, GuardedDependency } from '../../runtime/dependency.ts';
import { ClosedError } from '../../runtime/errors/errors.ts';
import { GUARD, type Guard } from '../../runtime/guard/guard.ts';
import type { DependencyEvents, Listener } from '../../runtime/telemetry/events.ts';
import { KEPT_INCIDENTS } from '../../runtime/telemetry/incidents.ts';
import { type KeyStats, type Stats, statsOfBreaker } from '../../runtime/telemetry/stats.ts';
import { engine } from '../choose-engine.ts';
import type { FetchOptions } from '../client.ts';
import { isGuardedDispatcher } from '../engine.ts';
import { plainOptions } from '../fetch-arguments.ts';
import { markAsGuarded, SENT_BY, sendIfOurs, unguardedFetch, urlOf } from '../global-fetch.ts';
import { FIXED_HTTP_OPTIONS } from '../http-dependency.ts';
import { optionsOf } from '../upstream.ts';
import { GroupGuard } from './guards.ts';
import { Origins } from './origins.ts';

/** Any number of HTTP origins, each behind its own breaker, bulkhead and pool. In events and stats, an origin is a key. */
export interface HttpDependencies
  extends Pick<Dependency, 'name' | 'settings' | 'operations' | 'on' | 'stats' | 'keys' | 'backlog' | 'close'> {
  /** The standard `fetch`, for any URL. It may be passed around, or assigned to `globalThis.fetch`. */
  readonly fetch: <Fallback = never>(
    input: string | URL | Request,
    options?: Omit<FetchOptions<Fallback>, 'key'>,
  ) => Promise<Response | Fallback>;
  /** The state of the breaker that would judge a request to this URL. */
  stateOf(url: string | URL): BreakerState;
  /** Holds every origin, or that of one URL, open or closed until `release`. */
  force(state: Forced, url?: string | URL): void;
  /** Undoes `force`. */
  release(url?: string | URL): void;
  /** Changes some options for every origin. On any fault it throws and changes none. */
  configure(changes: HttpOptionChanges, options?: { dryRun?: boolean }): void;
}

/** Checks and holds the options that the origins share. */
class Group extends GuardedDependency<never> {
  protected override get fixedOptions(): readonly string[] {
    return [...super.fixedOptions, ...FIXED_HTTP_OPTIONS];
  }

  protected override check(options: unknown): CheckedOptions {
    return checkOptions(this.name, manyHostsSchema, options);
  }
}

class ManyHosts implements HttpDependencies {
  readonly name: string;
  readonly [GUARD]: Guard;
  private readonly group: Group;
  private readonly origins: Origins;
  private closing: Promise<void> | undefined;

  constructor(guard: GroupGuard) {
    this.name = guard.name;
    this[GUARD] = guard;
    this.group = new Group(guard);
    this.origins = new Origins(guard);
    markAsGuarded(this.fetch);
  }

  readonly fetch: HttpDependencies['fetch'] = (input, given) => {
    const options = plainOptions(given);
    const ours = sendIfOurs(this.name, input, options as RequestInit);
    if (ours !== undefined) return ours;
    const origin = originOf(urlOf(input));
    const dispatcher = options.dispatcher ?? this.globalDispatcher();
    // The runtime answers a data: or blob: URL by itself, and has its own error for what is no URL. A dependency's
    // `dispatcher` guards the request already, under timeouts that were chosen for it.
    const isGuarded = isGuardedDispatcher(dispatcher) && options.fallback === undefined;
    if (origin === undefined || isGuarded)
      return unguardedFetch(input, { ...options, [SENT_BY]: this.name } as RequestInit);
    if (this.closing !== undefined) return Promise.reject(new ClosedError(this.name));
    if ((options as FetchOptions).key !== undefined) {
      return Promise.reject(new TypeError(`${this.name}: a request's origin is its key; leave key out`));
    }
    return this.origins.use(origin).fetch(input, dispatcher === undefined ? options : { ...options, dispatcher });
  };

  get settings(): HttpDependencies['settings'] {
    return this.group.settings;
  }

  get operations(): readonly string[] {
    return this.group.operations;
  }

  on<Name extends keyof DependencyEvents>(name: Name, listener: Listener<Name>): () => void {
    const remove = this.group.on(name, listener);
    if (name === 'transition') for (const each of this.origins.all()) each[GUARD].watchCooldowns();
    return remove;
  }

  stats(): Stats {
    const whole = this.group.stats();
    const each = this.origins.all().map((dependency) => ({ ...dependency.stats(), key: dependency.origin }));
    const count = (state: BreakerState): number => each.filter((stats) => stats.state === state).length;
    const load = ({ bulkhead }: Stats): number => (bulkhead.active + bulkhead.queued) / bulkhead.limit;
    return {
      ...whole,
      incidents: each
        .flatMap(({ incidents, key }) => incidents.map((incident) => ({ ...incident, key })))
        .sort((a, b) => a.start - b.start)
        .slice(-KEPT_INCIDENTS),
      bulkhead: each.reduce<Stats>((fullest, next) => (load(next) > load(fullest) ? next : fullest), whole).bulkhead,
      keys: {
        closed: count('closed'),
        open: count('open'),
        halfOpen: count('half-open'),
        dropped: this.origins.dropped,
      },
    };
  }

  keys(): KeyStats[] {
    return this.origins.all().map((dependency) => {
      const { gate, clock } = dependency[GUARD];
      const stats = statsOfBreaker(gate.breaker, gate.breakers.throttling, clock.now());
      return { key: dependency.origin, ...stats, active: gate.bulkhead.active };
    });
  }

  stateOf(url: string | URL): BreakerState {
    return (this.origins.find(this.checkedOrigin(url)) ?? this.group).state;
  }

  // The arguments are counted: `force('open', hook?.url)` with no hook must throw, and not force every origin.
  force(state: Forced, ...url: [url?: string | URL]): void {
    const forced =
      url.length === 0 ? [this.group, ...this.origins.all()] : [this.origins.use(this.checkedOrigin(url[0]))];
    for (const each of forced) each.force(state);
  }

  release(...url: [url?: string | URL]): void {
    const released =
      url.length === 0 ? [this.group, ...this.origins.all()] : [this.origins.find(this.checkedOrigin(url[0]))];
    for (const each of released) each?.release();
  }

  configure(changes: HttpOptionChanges, { dryRun = false }: { dryRun?: boolean } = {}): void {
    engine.checkGiven?.(this.name, changes);
    this.group.configure(changes, { dryRun });
    if (!dryRun) this.origins.reconfigure();
  }

  backlog(): undefined {
    return undefined;
  }

  close(): Promise<void> {
    this.closing ??= this.origins.close().then(() => this.group.close());
    return this.closing;
  }

  /** It stands in for the plain `fetch`, so it must not go around a proxy or a mock that the application has set. */
  private globalDispatcher(): object | undefined {
    const { tls, proxy, http2 } = optionsOf(this[GUARD]);
    return (tls ?? proxy ?? http2) === undefined ? engine.globalDispatcher?.() : undefined;
  }

  private checkedOrigin(url: unknown): string {
    const origin = originOf(String(url));
    if (origin !== undefined) return origin;
    throw new TypeError(`${this.name}: ${quote(url)} names no origin; give a URL such as 'https://hooks.example.com'`);
  }
}

function originOf(text: string): string | undefined {
  const url = URL.parse(text);
  return url?.protocol === 'http:' || url?.protocol === 'https:' ? url.origin : undefined;
}

/** Guards requests to any number of origins, as for webhooks or a whole application. Make it once and share it. */
export function httpDependencies(name: string, options: HttpDependenciesOptions): HttpDependencies {
  const checked = checkOptions(name, manyHostsSchema, options);
  engine.checkGiven?.(name, options);
  engine.check?.(name, checked);
  return new ManyHosts(new GroupGuard(name, checked));
}
