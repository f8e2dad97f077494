import type { AlertRules } from '../../../lint/alert-rules.ts';
import type { Place } from '../../../lint/rule.ts';
import { accompanies, type Configuration } from '../config/configuration.ts';
import type { HttpClient } from '../config/exceptions.ts';
import { type Effective, effective } from '../config/inheritance.ts';
import type { ModuleName } from '../config/keys.ts';
import type { Build } from './build-files.ts';
import type { Aspect, GuardedCall } from './guarded-calls.ts';
import type { JavaSources } from './java-sources.ts';
import type { CloudUse, SpringCloud } from './spring-cloud.ts';

/** All that was read of one Spring application. */
export interface Service extends Configuration {
  readonly sources: JavaSources;
  readonly calls: readonly GuardedCall[];
  readonly cloud: SpringCloud;
  readonly build: Build | undefined;
  readonly alerts: AlertRules;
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
  readonly isCloud: boolean;
  readonly limiter: Effective | undefined;
  readonly bulkhead: Effective | undefined;
  readonly retry: Effective | undefined;
  /** The HTTP clients that its sources use. */
  readonly clients: readonly HttpClient[];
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
  const cloudLimiter = cloud.hasTimeLimiter
    ? valuesOf(service, 'timelimiter', { name, configuration: undefined })
    : undefined;
  const values = valuesOf(service, 'circuitbreaker', { name, configuration: calls[0]?.breaker.configuration });
  const isFromCode = values.chain.length === 0 && sources.mentions(CONFIG_IN_CODE);
  const own = sources.clients(calls.map(({ file }) => file.path));
  const everywhere = sources.clients();
  return {
    service,
    name,
    at,
    isDefault,
    values: isFromCode ? { ...values, needs: 'a look at the CircuitBreakerConfig that the code builds' } : values,
    calls,
    cloudUses,
    isCloud,
    limiter: isCloud ? cloudLimiter : beside('TimeLimiter', 'timelimiter'),
    bulkhead: beside('Bulkhead', 'bulkhead') ?? beside('Bulkhead', 'thread-pool-bulkhead'),
    retry: beside('Retry', 'retry'),
    clients: calls.some(({ feign }) => feign) ? ['Feign'] : own.length > 0 || everywhere.length > 1 ? own : everywhere,
  };
}
