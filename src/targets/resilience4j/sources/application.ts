import { alertsOn } from '../../../lint/alert-rules.ts';
import type { Application, EffectiveValue, GuardedInstance } from '../../../lint/application.ts';
import type { BreakerFacts } from '../../../lint/breaker-facts.ts';
import { type Fact, lacking, mapFact, needs, runRules } from '../../../lint/rule.ts';
import { type Effective, factOf } from '../config/inheritance.ts';
import { MODULES, type Module } from '../config/keys.ts';
import { unknownKeys } from '../config/unknown-keys.ts';
import { RESILIENCE4J_VERSION } from '../settings.ts';
import { BREAKER_RULES } from './breaker-rules.ts';
import { mayPredate } from './build-files.ts';
import { clientErrors } from './client-errors.ts';
import { doubtOn, doubtOnRefusal, toConfirmSetting } from './doubts.ts';
import { bulkheads, fallbacks, upstreams } from './fallback-and-bulkhead-rules.ts';
import { isUnused } from './misnamed-instances.ts';
import { type Breaker, breakersOf, CONFIG_IN_CODE, type Service } from './service.ts';
import { SERVICE_RULES } from './service-rules.ts';
import { clientTimeout, timeoutsOf } from './timeouts.ts';

const STATE_METRICS = ['resilience4j_circuitbreaker_state', 'resilience4j_circuitbreaker_not_permitted_calls_total'];
const STATES = ['closed', 'open', 'half_open', 'forced_open'];
/** The keys of the time limiter, bulkhead and retry that are shown with a breaker's own values. */
const BESIDE = [
  'timeoutDuration',
  'maxConcurrentCalls',
  'maxWaitDuration',
  'maxThreadPoolSize',
  'coreThreadPoolSize',
  'queueCapacity',
  'maxAttempts',
];

/** A misnamed instance has no calls, so what they lack is said once, of the name that they ask for. */
const OF_UNUSED = { clientErrors: needs('a call that uses it'), bulkheads: needs('a call that uses it') };

/**
 * Converts a Spring service to the `Application` that lint checks. `elsewhere` has the breakers that another
 * configuration of the service declares.
 */
export function applicationOf(service: Service, elsewhere: ReadonlySet<string>): Application {
  const { environment, refusals, sources } = service;
  const coded = sources.files.find(({ text }) => CONFIG_IN_CODE.test(text));
  return {
    file: environment.file,
    readAs: `Resilience4j ${RESILIENCE4J_VERSION} with the profile ${environment.profiles.join(', ')}`,
    instances: breakersOf(service, elsewhere).map(instanceOf),
    unknownKeys: unknownKeys(
      service,
      sources.withLibraries().map(({ text }) => text),
      service.build === undefined || mayPredate(service.build, '2.0'),
    ),
    refusals: [
      ...refusals.map((refusal) => ({ ...refusal, unless: doubtOnRefusal(service, refusal) })),
      ...service.cloud.broken.map(({ at }) => ({
        text: 'this filter has no id, which is how Gateway MVC names a breaker',
        so: 'every request on its route fails',
        fix: "give the breaker's name as args.id",
        at,
      })),
    ],
    results: runRules(SERVICE_RULES, service),
    notes: [
      ...environment.notes,
      ...(coded
        ? [`${coded.path}: this code configures a breaker; those values are not read, and may override the files'.`]
        : []),
    ],
  };
}

function instanceOf(breaker: Breaker): GuardedInstance {
  const { name, at, isDefault, values, limiter, bulkhead, retry } = breaker;
  const beside = [limiter, bulkhead, retry]
    .flatMap((each) => (each ? shown(each) : []))
    .filter(({ key }) => BESIDE.includes(key));
  const read = clientTimeout('read', breaker);
  const client = read && 'value' in read ? [{ ...read, isDuration: true, from: 'its client' }] : [];
  return {
    name,
    at,
    isDefault,
    values: [...shown(values), ...beside, ...client],
    facts: isUnused(breaker.service, name) ? { ...factsOf(breaker), ...OF_UNUSED } : factsOf(breaker),
    results: runRules(BREAKER_RULES, breaker, toConfirmSetting(breaker, true)),
    doubt: (rule, fault) => doubtOn(breaker, rule, fault),
  };
}

function shown(values: Effective): EffectiveValue[] {
  const { keys, defaults }: Module = MODULES[values.module];
  return Object.entries(keys).flatMap(([key, { isDuration = false }]) => {
    const setting = values.settings.get(key);
    if (setting === undefined && defaults[key] === undefined) return [];
    const fact = factOf(values, key);
    const known = 'needs' in fact ? { value: null, needs: fact.needs } : { value: fact.value ?? null };
    const block = setting && (values.module === 'circuitbreaker' ? setting.from : `${values.module}.${setting.from}`);
    return [
      {
        key,
        isDuration,
        ...known,
        from: block ?? (values.needs ? 'unknown' : 'default'),
        at: setting?.at,
        via: setting?.via,
      },
    ];
  });
}

function factsOf(breaker: Breaker): BreakerFacts {
  const { values, service, name, isDefault } = breaker;
  const read = <Value>(fact: Fact<Value>): Fact<Value> =>
    'needs' in fact ? fact : { ...fact, toConfirm: toConfirmSetting(breaker, fact.at !== undefined) ?? fact.toConfirm };
  const number = (key: string): Fact<number> => read(factOf<number>(values, key));
  const type = read(factOf<string>(values, 'slidingWindowType'));
  const { limitMs, budgetMs } = timeoutsOf(breaker);
  const [size, minimum, slowAfter] = [
    number('slidingWindowSize'),
    number('minimumNumberOfCalls'),
    number('slowCallDurationThreshold'),
  ];
  const slow = values.settings.get('slowCallDurationThreshold') ?? values.settings.get('slowCallRateThreshold');
  const isCounted = 'value' in type && type.value === 'COUNT_BASED';

  const effectiveMinimum = (): Fact<number> => {
    if ('needs' in minimum) return minimum;
    if ('needs' in type) return type;
    // A window of calls caps the minimum at its size.
    if (isCounted && ('needs' in size || size.value < minimum.value)) return size;
    return { ...minimum, toConfirm: minimum.toConfirm ?? (isCounted && 'value' in size ? size.toConfirm : undefined) };
  };
  // Writing out both defaults does not ask for slow calls to be counted.
  const asksForSlow = ['slowCallDurationThreshold', 'slowCallRateThreshold'].some((key) => {
    const fact = number(key);
    return 'needs' in fact || fact.value !== (MODULES.circuitbreaker as Module).defaults[key];
  });
  return {
    minCalls: effectiveMinimum(),
    windowMs:
      'needs' in type || isCounted ? mapFact(type, () => undefined) : mapFact(size, (seconds) => seconds * 1000),
    failureRate: mapFact(number('failureRateThreshold'), (percent) => percent / 100),
    slowAfterMs:
      'needs' in slowAfter
        ? slowAfter
        : { ...slowAfter, value: asksForSlow ? slowAfter.value : undefined, at: slow?.at },
    waitMs: number('waitDurationInOpenState'),
    limitMs: read(limitMs),
    budgetMs: read(budgetMs),
    clientErrors: lacking(toConfirmSetting(breaker, true), clientErrors(breaker)),
    fallbacks: fallbacks(breaker),
    bulkheads: bulkheads(breaker),
    upstreams: upstreams(breaker),
    alerts: alertsOn(service.alerts, { __name__: STATE_METRICS, state: STATES, ...(!isDefault && { name: [name] }) }),
  };
}
