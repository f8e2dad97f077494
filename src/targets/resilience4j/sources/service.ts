import type { AlertRules } from '../../../lint/alert-rules.ts';
import type { Place } from '../../../lint/rule.ts';
import { feignSwitch, hasTimeLimiter } from '../config/cloud-switches.ts';
import { accompanies, type Configuration, declares } from '../config/configuration.ts';
import type { HttpClient } from '../config/exceptions.ts';
import type { GuardedRoute } from '../config/gateway-routes.ts';
import { type Effective, effective } from '../config/inheritance.ts';
import type { ModuleName } from '../config/keys.ts';
import type { Build } from './build-files.ts';
import type { Aspect, GuardedCall } from './guarded-calls.ts';
import type { JavaSources } from './java-sources.ts';
import type { CloudUse, SpringCloud } from './spring-cloud.ts';
import type { UnreadSettings } from './unread-settings.ts';

/** All that was read of one Spring application. */
export interface Service extends Configuration {
  readonly sources: JavaSources;
  readonly calls: readonly GuardedCall[];
  readonly cloud: SpringCloud;
  readonly build: Build | undefined;
  readonly alerts: AlertRules;
  readonly unread: UnreadSettings;
}

/** A call with a breaker on it. */
export interface BreakerCall extends GuardedCall {
  readonly breaker: Aspect;
}

/** One breaker, and what its calls go through. */
export interface Breaker {
  readonly service: Service;
  readonly name: string;
  readonly at: Place;
  /** Set on the one breaker that represents all breakers whose names were not found. */
  readonly isDefault: boolean;
  readonly values: Effective;
  /**
   * The calls annotated with this breaker. If there are none, the time limiter, bulkhead and retry of the same name are
   * assumed to go with it.
   */
  readonly calls: readonly BreakerCall[];
  readonly cloudUses: readonly CloudUse[];
  /** The gateway routes among those uses. */
  readonly routes: readonly GuardedRoute[];
  readonly isCloud: boolean;
  readonly limiter: Effective | undefined;
  readonly bulkhead: Effective | undefined;
  readonly retry: Effective | undefined;
  /** The HTTP clients that its sources use. */
  readonly clients: readonly HttpClient[];
  /** Whether the guarded code itself uses those clients, and not merely the rest of the application. */
  readonly isClientSeen: boolean;
}

/** Code that can set any of a breaker's values. */
export const CONFIG_IN_CODE = /CircuitBreakerConfig\s*\.\s*(?:custom|from)\b|CircuitBreakerConfigCustomizer/;

/** The breakers that a service declares or asks for. `elsewhere` has the names that another configuration of it declares. */
export function breakersOf(service: Service, elsewhere: ReadonlySet<string>): Breaker[] {
  const { instances, configs } = service.modules.circuitbreaker;
  const places = new Map([...instances].map(([name, { at }]) => [name, at]));
  const askers = [...service.calls.flatMap(({ aspects }) => aspects.CircuitBreaker ?? []), ...service.cloud.uses];
  for (const { name, at } of askers)
    if (name !== undefined && !places.has(name) && !elsewhere.has(name)) places.set(name, at);
  const named = [...places].map(([name, at]) => breakerOf(service, name, at, false));

  const nameless = askers.find(({ name }) => name === undefined);
  const at = configs.get('default')?.at ?? nameless?.at;
  const hasDefault = at !== undefined && !places.has('default') && (nameless !== undefined || named.length === 0);
  return hasDefault ? [...named, breakerOf(service, 'default', at, true)] : named;
}

/** The values of the instance that an annotation names. */
export function valuesOf(
  { modules, environment }: Service,
  module: ModuleName,
  { name = 'default', configuration }: Pick<Aspect, 'name' | 'configuration'>,
): Effective {
  const values = effective(modules[module], name, configuration);
  const isUnseen = environment.isPartial && values.chain.length === 0;
  return isUnseen ? { ...values, needs: 'the rest of its configuration' } : values;
}

/**
 * The doubt, as a fault's `unless`, that a breaker's calls go through a time limiter or a bulkhead at all. With no
 * sources, a time limiter of the same name is taken as proof. A bulkhead's is not, since it may be outside the breaker.
 */
export function doubtOnUse(
  { service, name, calls, cloudUses, isCloud }: Breaker,
  { module }: Effective,
): string | undefined {
  const isByName = service.sources.files.length === 0 && declares(service.modules[module], name);
  const isShown = calls.length > 0 || cloudUses.length > 0 || (module === 'timelimiter' && (isCloud || isByName));
  return isShown
    ? undefined
    : `its calls don't go through the ${module === 'timelimiter' ? 'time limiter' : 'bulkhead'}`;
}

function cloudLimiter(service: Service, name: string | undefined, uses: readonly CloudUse[]): Effective | undefined {
  const isOn = hasTimeLimiter(
    service.environment,
    name,
    uses.every(({ isBlocking }) => isBlocking),
  );
  if (isOn === false) return undefined;
  const values = valuesOf(service, 'timelimiter', { name, configuration: undefined });
  return isOn ? values : { ...values, settings: new Map(), needs: "to know whether Spring Cloud's time limiter is on" };
}

function breakerOf(service: Service, name: string, at: Place, isDefault: boolean): Breaker {
  const { modules, cloud, sources } = service;
  const wanted = isDefault ? undefined : name;
  const calls = service.calls.flatMap((call) => {
    const breaker = call.aspects.CircuitBreaker;
    return breaker !== undefined && breaker.name === wanted ? [{ ...call, breaker }] : [];
  });
  const cloudUses = cloud.uses.filter((use) => use.name === wanted);
  const isCloud = calls.length === 0 && (cloudUses.length > 0 || cloud.isUsed);

  const beside = (kind: 'TimeLimiter' | 'Bulkhead' | 'Retry', module: ModuleName): Effective | undefined => {
    const aspect = calls.map(({ aspects }) => aspects[kind]).find(Boolean);
    if (aspect !== undefined) return valuesOf(service, aspect.isThreadPool ? 'thread-pool-bulkhead' : module, aspect);
    return calls.length === 0 && accompanies(modules[module], name)
      ? valuesOf(service, module, { name, configuration: undefined })
      : undefined;
  };
  const values = valuesOf(service, 'circuitbreaker', { name, configuration: calls[0]?.breaker.configuration });
  const isFromCode = values.chain.length === 0 && sources.mentions(CONFIG_IN_CODE);
  // A guarded method often leaves the request to a client class, which is one of its fields.
  const delegates = calls.flatMap(({ type, file, method }) =>
    type.fields.flatMap((field) => (method.words.includes(field.name) && sources.find(field.type, file)) || []),
  );
  const direct = sources.clients(calls.map(({ file }) => file.path));
  const own = direct.length > 0 ? direct : sources.clients(delegates.map(({ file }) => file.path));
  const isFeign =
    calls.length > 0
      ? calls.some(({ feign }) => feign)
      : cloudUses.length === 0 && feignSwitch(service.environment) !== undefined;
  const everywhere = sources.clients();
  return {
    service,
    name,
    at,
    isDefault,
    values: isFromCode ? { ...values, needs: 'a look at the CircuitBreakerConfig that the code builds' } : values,
    calls,
    cloudUses,
    routes: cloudUses.flatMap(({ route }) => route ?? []),
    isCloud,
    limiter: isCloud ? cloudLimiter(service, wanted, cloudUses) : beside('TimeLimiter', 'timelimiter'),
    bulkhead: beside('Bulkhead', 'bulkhead') ?? beside('Bulkhead', 'thread-pool-bulkhead'),
    retry: beside('Retry', 'retry'),
    isClientSeen: calls.length > 0 && (isFeign || own.length > 0),
    clients: isFeign ? ['Feign'] : own.length > 0 || everywhere.length > 1 ? own : everywhere,
  };
}
