import { javaComment } from './comments.ts';
import type { Dependency } from './dependency.ts';
import { indented, type JavaSource, javaDuration, javaFloat } from './java-source.ts';
import { IGNORED_REASONS, type Key, type WrittenValue, writtenValues } from './written-values.ts';

const ENUMS: Partial<Record<Key, string>> = {
  slidingWindowType: 'SlidingWindowType',
  transitionToStateAfterWaitDuration: 'State',
  initialState: 'State',
};
const BACK_OFF: readonly Key[] = [
  'waitDurationInOpenState',
  'exponentialBackoffMultiplier',
  'exponentialMaxWaitDurationInOpenState',
];

/** The same settings as `application.yml`, as a Spring configuration class. */
export function configClass(dependency: Dependency): JavaSource {
  const { type, bean, instance } = dependency;
  const values = writtenValues(dependency);
  const customizer = (module: string, calls: readonly string[]): string =>
    calls.length === 0
      ? ''
      : `
    @Bean
    ${module}ConfigCustomizer ${bean}${module}Settings(${module}Properties properties) {
        return ${module}ConfigCustomizer.of(NAME, builder -> {
            if (properties.getInstances().containsKey(NAME)) {
                return;
            }
            builder
${indented(5, calls)};
        });
    }
`;
  const customizers = [
    customizer('CircuitBreaker', breakerCalls(dependency, values.breaker)),
    customizer('Bulkhead', values.bulkhead.flatMap(call)),
    customizer('TimeLimiter', values.timeLimiter.flatMap(call)),
  ];
  const timeouts = values.client.flatMap((each) => [
    ...javaComment(each.reason),
    `Duration ${each.key} = ${expression(each)};`,
  ]);
  return {
    type: `${type}ResilienceConfig`,
    about: 'the same settings as Java code, to use instead of the YAML',
    imports: [
      'io.github.resilience4j.bulkhead.BulkheadFullException',
      'io.github.resilience4j.circuitbreaker.CircuitBreaker.State',
      'io.github.resilience4j.circuitbreaker.CircuitBreakerConfig.SlidingWindowType',
      'io.github.resilience4j.core.IntervalFunction',
      ...['CircuitBreaker', 'Bulkhead', 'TimeLimiter'].flatMap((module) => [
        `io.github.resilience4j.common.${module.toLowerCase()}.configuration.${module}ConfigCustomizer`,
        `io.github.resilience4j.springboot3.${module.toLowerCase()}.autoconfigure.${module}Properties`,
      ]),
      'java.time.Duration',
      'org.springframework.context.annotation.Bean',
      'org.springframework.context.annotation.Configuration',
    ],
    code: `
${values.remarks.flatMap(javaComment).join('\n')}

/**
 * The settings of application.yml as code: keep either. If the properties have any setting for this
 * instance's breaker, bulkhead or time limiter, the code for that part does nothing, so the two never mix.
 */
@Configuration(proxyBeanMethods = false)
class ${type}ResilienceConfig {

    private static final String NAME = "${instance}";
${customizers.join('')}
    @Bean
    ClientTimeouts ${bean}Timeouts() {
${indented(2, [...timeouts, ...values.timeoutRemarks.flatMap(javaComment)])}
        return new ClientTimeouts(connectTimeout, readTimeout);
    }
}`,
  };
}

function breakerCalls({ type }: Dependency, values: readonly WrittenValue[]): string[] {
  const backOff = BACK_OFF.flatMap((key) => values.filter((each) => each.key === key));
  const calls = values.flatMap((each) => {
    if (backOff.length < 2 || !backOff.includes(each)) return call(each);
    // The builder throws if given both a wait and an interval function, so the wait becomes the function's first argument.
    if (each !== backOff[0]) return [];
    const parts = backOff.flatMap((part) => [
      ...javaComment(part.reason),
      expression(part) + (part === backOff.at(-1) ? '))' : ','),
    ]);
    return [
      '.waitIntervalFunctionInOpenState(IntervalFunction.ofExponentialBackoff(',
      ...indented(2, parts).split('\n'),
    ];
  });
  return [
    ...calls,
    ...javaComment(IGNORED_REASONS.bulkheadFull),
    '.ignoreExceptions(BulkheadFullException.class)',
    ...javaComment(IGNORED_REASONS.clientErrors),
    `.ignoreException(new ${type}ClientErrors())`,
    ...javaComment(IGNORED_REASONS.others),
    '.recordExceptions(Throwable.class)',
  ];
}

function call(value: WrittenValue): string[] {
  return [...javaComment(value.reason), `.${value.key}(${expression(value)})`];
}

function expression({ key, value, isDuration }: WrittenValue): string {
  if (isDuration) return javaDuration(Number(value));
  if (key.endsWith('RateThreshold')) return javaFloat(Number(value));
  return key in ENUMS ? `${ENUMS[key]}.${value}` : `${value}`;
}
