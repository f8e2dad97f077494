import { ConfigError } from '../../../config/error.ts';
import { LineError, readText } from '../../../config/yaml-file.ts';
import { knownValue } from '../../../lint/rule.ts';
import { BREAKER_DEFAULTS, type BreakerConfig, type BulkheadConfig, type Instance } from '../settings.ts';
import { clientTimeoutOf, routeTimeoutOf } from './client-timeout.ts';
import { feignSwitch, hasTimeLimiter } from './cloud-switches.ts';
import { configFilesOf } from './config-files.ts';
import { accompanies, type Configuration, readConfiguration } from './configuration.ts';
import { guardedRoutes } from './gateway-routes.ts';
import { type Effective, effective, factOf } from './inheritance.ts';
import { judge, judgeRoute, listsOf } from './judgements.ts';
import { isUnder } from './property.ts';

/** What the files don't say. */
export interface InstanceOptions {
  /** In place of `spring.profiles.active`. */
  readonly profiles?: readonly string[] | undefined;
}

const BREAKER_KEYS = [
  ...Object.keys(BREAKER_DEFAULTS),
  'exponentialBackoffMultiplier',
  'exponentialMaxWaitDurationInOpenState',
  'randomizedWaitFactor',
];

/** Whether a file holds Resilience4j's keys or a gateway's breaker, in any format. A switchgear.yaml does not. */
export function isResilience4jConfig(path: string): boolean {
  const text = readText(path);
  const hasKeys = /^(?![ \t]*[#!]).*?(?<![\w.])resilience4j["']?\s*[.:[]/im.test(text);
  const hasFilter = /\bgateway\b/.test(text) && /\bCircuitBreaker\b/.test(text);
  return !/^["']?dependencies["']?\s*:/m.test(text) && (hasKeys || hasFilter);
}

/**
 * The breakers that a configuration declares, or that its gateway routes name. Throws a `ConfigError` if Spring would
 * refuse it or a value is unknown.
 */
export function readInstances(path: string, options: InstanceOptions = {}): Map<string, Instance> {
  const configuration = open(path, options);
  const routed = guardedRoutes(configuration.environment).flatMap(({ name }) => name ?? []);
  const names = new Set([...configuration.modules.circuitbreaker.instances.keys(), ...routed]);
  return new Map([...names].map((name) => [name, instanceOf(configuration, name)]));
}

function open(path: string, options: InstanceOptions): Configuration {
  const all = configFilesOf(path).map((files) => readConfiguration(files, options));
  const relevant = all.filter(({ environment }) =>
    environment.sources.flat().some((each) => isUnder(each, ['resilience4j'])),
  );
  if (relevant.length > 1)
    throw new ConfigError(
      `${path}: it configures ${relevant.length} applications; put the one that you mean in a file of its own`,
    );
  const [configuration = all[0]] = relevant;
  if (configuration === undefined)
    throw new ConfigError(`${path}: no ConfigMap in it embeds an application.yml or application.properties`);
  const [refusal] = configuration.refusals;
  if (refusal !== undefined) throw new LineError(refusal.at, `${refusal.text}, so ${refusal.so}; ${refusal.fix}`);
  return configuration;
}

/** What an annotation with this name gets, whether or not the configuration declares it. */
export function instanceOf({ modules, environment }: Configuration, name: string): Instance {
  const breaker = effective(modules.circuitbreaker, name);
  const lists = listsOf(breaker);
  const routes = guardedRoutes(environment).filter((each) => each.name === name);
  const [route] = routes;
  const isCloud = route !== undefined || feignSwitch(environment) !== undefined;
  const cloudLimiter = hasTimeLimiter(environment, name, route?.isMvc ?? true);
  const hasLimiter = isCloud ? cloudLimiter !== false : accompanies(modules.timelimiter, name);
  const hasBulkhead = accompanies(modules.bulkhead, name);
  const limiter = hasLimiter ? factOf<number>(effective(modules.timelimiter, name), 'timeoutDuration') : undefined;
  const client = route ? routeTimeoutOf(environment, routes) : clientTimeoutOf('read', environment, [name]);
  const connect = route ? undefined : clientTimeoutOf('connect', environment, [name]);
  const timeouts = [limiter, client].filter((each) => each !== undefined);
  const knownMs = timeouts.flatMap((each) => knownValue(each) ?? []);
  const timeoutMs = knownMs.length > 0 ? Math.min(...knownMs) : undefined;
  const none = { record: [], ignore: [], recordPredicate: undefined, ignorePredicate: undefined };
  const { judgements, assumptions } = route
    ? judgeRoute(knownValue(lists) ?? none, route)
    : judge(knownValue(lists) ?? none, limiter !== undefined && knownValue(limiter) === timeoutMs);
  const isHidden = isCloud && limiter !== undefined && 'value' in limiter && limiter.at === undefined;
  const more = [
    'needs' in lists && `Every exception is taken to count as a failure: its lists need ${lists.needs}.`,
    ...timeouts.map((each) => 'needs' in each && `A timeout is left out, since it needs ${each.needs}.`),
    isCloud && !route && "Its calls are taken to be Feign's, which go through Spring Cloud's breaker.",
    isHidden && "Spring Cloud's time limiter is not configured, so it cuts every call at its default of 1 s.",
    isCloud && cloudLimiter === undefined && "Spring Cloud's time limiter is taken to be on.",
    !isCloud && hasLimiter && 'Its calls are taken to go through the time limiter.',
    hasBulkhead && 'Its calls are taken to go through the bulkhead.',
    accompanies(modules['thread-pool-bulkhead'], name) && 'Its thread-pool bulkhead is left out.',
    accompanies(modules.retry, name) && 'Its retry is left out: each logged call is taken as one attempt.',
    breaker.settings.has('recordResultPredicate') && 'Its recordResultPredicate is taken to fail no good response.',
  ];
  return {
    breaker: valuesOf<BreakerConfig>(breaker, name, BREAKER_KEYS),
    bulkhead: hasBulkhead
      ? valuesOf<BulkheadConfig>(effective(modules.bulkhead, name), name, ['maxConcurrentCalls', 'maxWaitDuration'])
      : undefined,
    timeoutMs,
    limiterMs: limiter && knownValue(limiter),
    connectMs: connect && knownValue(connect),
    judgements,
    assumptions: [...assumptions, ...more.filter((each) => each !== false), ...environment.notes],
  };
}

function valuesOf<Config>(values: Effective, name: string, keys: readonly string[]): Config {
  const entries = keys.flatMap((key) => {
    const fact = factOf(values, key);
    if (!('needs' in fact)) return fact.value === undefined ? [] : [[key, fact.value]];
    const at = values.settings.get(key)?.at ?? values.chain[0]?.at ?? { file: name, line: 1 };
    throw new LineError(
      at,
      `${name}: ${key} needs ${fact.needs}; write it in a copy of the file, or choose a profile that sets it`,
    );
  });
  return Object.fromEntries(entries) as Config;
}
