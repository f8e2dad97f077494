import { CLIENTS } from './clients.ts';
import type { Dependency } from './dependency.ts';
import { indented, type JavaSource, javaDuration, javaFloat } from './java-source.ts';

/** Enough openings in a row to reach the cap of any back-off. */
const MANY_OPENINGS = 100;

/** A JUnit 5 test of the configured values, and of each state of a breaker that has them. */
export function cycleTest(dependency: Dependency): JavaSource {
  const { type, bean, instance, clientKey, breaker, reasons } = dependency;
  const { isReactive, errorOfStatus, imports } = CLIENTS[dependency.client];
  const isCounted = breaker.slidingWindowType === 'COUNT_BASED';
  const minimum = Math.min(breaker.minimumNumberOfCalls, isCounted ? breaker.slidingWindowSize : Infinity);
  const share = (percent: number): number => Math.ceil((minimum * percent) / 100);
  const modules = ['CircuitBreaker', 'Bulkhead', ...(isReactive ? ['TimeLimiter'] : [])];
  const slowTest = `
    @Test
    void opensOnSlowCalls() {
        Duration threshold = ${javaDuration(breaker.slowCallDurationThreshold)};
        succeed(MINIMUM_CALLS - ${share(breaker.slowCallRateThreshold)}, threshold);
        succeed(${share(breaker.slowCallRateThreshold)}, threshold.plusMillis(1));
        assertEquals(State.OPEN, breaker.getState());
    }
`;
  return {
    type: `${type}BreakerTest`,
    about: 'a test of each state with these settings',
    imports: [
      ...imports,
      ...['Equals', 'False', 'True'].map((what) => `static org.junit.jupiter.api.Assertions.assert${what}`),
      ...modules.flatMap((module) => [
        `io.github.resilience4j.${module.toLowerCase()}.${module}Config`,
        `io.github.resilience4j.${module.toLowerCase()}.${module}Registry`,
        `io.github.resilience4j.springboot3.${module.toLowerCase()}.autoconfigure.${module}AutoConfiguration`,
      ]),
      'io.github.resilience4j.bulkhead.BulkheadFullException',
      'io.github.resilience4j.circuitbreaker.CircuitBreaker',
      'io.github.resilience4j.circuitbreaker.CircuitBreaker.State',
      'io.github.resilience4j.circuitbreaker.CircuitBreakerConfig.SlidingWindowType',
      ...['Clock', 'Duration', 'Instant', 'ZoneId', 'ZoneOffset'].map((name) => `java.time.${name}`),
      'java.util.List',
      'java.util.Optional',
      'java.util.concurrent.TimeUnit',
      'org.junit.jupiter.api.BeforeEach',
      'org.junit.jupiter.api.Test',
      'org.springframework.beans.factory.annotation.Autowired',
      'org.springframework.beans.factory.annotation.Qualifier',
      'org.springframework.boot.autoconfigure.ImportAutoConfiguration',
      'org.springframework.boot.test.context.ConfigDataApplicationContextInitializer',
      'org.springframework.context.annotation.ComponentScan',
      'org.springframework.context.annotation.Configuration',
      'org.springframework.core.env.Environment',
      'org.springframework.test.context.junit.jupiter.SpringJUnitConfig',
    ],
    code: `
/** Drives a breaker with the application's own settings for ${instance}, on a clock that the test moves. */
@SpringJUnitConfig(initializers = ConfigDataApplicationContextInitializer.class)
class ${type}BreakerTest {

    /** Loads application.yml, and the Java settings if you kept them. Nothing else of the application starts. */
    @Configuration(proxyBeanMethods = false)
    @ImportAutoConfiguration({
${indented(
  2,
  modules.map((module) => `${module}AutoConfiguration.class,`),
)}
    })
    @ComponentScan(resourcePattern = "${type}ResilienceConfig.class")
    static class Settings {
    }

    private static final String NAME = "${instance}";
    private static final int MINIMUM_CALLS = ${minimum};
    private static final int FAILURES_TO_OPEN = ${share(breaker.failureRateThreshold)};
    private static final int PROBES = ${breaker.permittedNumberOfCallsInHalfOpenState};
    /** A round of probes is judged once it has this many results. */
    private static final int JUDGED = Math.min(PROBES, ${breaker.minimumNumberOfCalls});
    private static final Duration FIRST_WAIT = ${javaDuration(waitMs(dependency, 1))};
    private static final Duration SECOND_WAIT = ${javaDuration(waitMs(dependency, 2))};

    @Autowired private CircuitBreakerRegistry breakers;
    @Autowired private BulkheadRegistry bulkheads;${isReactive ? '\n    @Autowired private TimeLimiterRegistry timeLimiters;' : ''}
    @Autowired private Environment environment;
    @Autowired @Qualifier("${bean}Timeouts") private Optional<ClientTimeouts> timeoutsInCode;

    private Instant now = Instant.EPOCH;
    private CircuitBreaker breaker;

    @BeforeEach
    void copyTheBreaker() {
        CircuitBreakerConfig config = CircuitBreakerConfig.from(breakers.circuitBreaker(NAME).getCircuitBreakerConfig())
                .clock(new TestClock())
${indented(4, steadying(dependency))}
                .build();
        breaker = CircuitBreaker.of(NAME, config);
    }

    @Test
    void hasTheTunedSettings() {
${indented(2, settingChecks(dependency))}
        ClientTimeouts timeouts = ClientTimeouts.of(environment, "clients.${clientKey}", timeoutsInCode);
        assertEquals(${javaDuration(dependency.timeouts.connectTimeout)}, timeouts.connectTimeout());
        assertEquals(${javaDuration(dependency.timeouts.readTimeout)}, timeouts.readTimeout());
    }

    @Test
    void opensThenProbesThenCloses() {
        open();
        waitUntilHalfOpen(FIRST_WAIT);
        succeed(JUDGED - 1, Duration.ZERO);
        assertEquals(State.HALF_OPEN, breaker.getState());
        succeed(1, Duration.ZERO);
        assertEquals(State.CLOSED, breaker.getState());
    }

    @Test
    void opensAgainWhenTheProbesFail() {
        open();
        waitUntilHalfOpen(FIRST_WAIT);
        fail(JUDGED, error(503));
        assertEquals(State.OPEN, breaker.getState());
        waitUntilHalfOpen(SECOND_WAIT);
    }
${reasons.slowCallDurationThreshold === undefined ? '' : slowTest}
    @Test
    void countsOnlyTheFailuresOfTheDependency() {
        fail(1, BulkheadFullException.createBulkheadFullException(bulkheads.bulkhead(NAME)));
        List.of(400, 404, 422).forEach(status -> fail(1, error(status)));
        assertEquals(0, breaker.getMetrics().getNumberOfBufferedCalls());
        for (int status : List.of(408, 429, 500)) {
            breaker.reset();
            fail(1, error(status));
            assertEquals(1, breaker.getMetrics().getNumberOfFailedCalls());
        }
    }

    private void open() {
        succeed(MINIMUM_CALLS - FAILURES_TO_OPEN, Duration.ZERO);
        fail(FAILURES_TO_OPEN - 1, error(503));
        assertEquals(State.CLOSED, breaker.getState());
        fail(1, error(503));
        assertEquals(State.OPEN, breaker.getState());
    }

    private void waitUntilHalfOpen(Duration wait) {
        now = now.plus(wait);
        assertFalse(breaker.tryAcquirePermission(), "refuses until the wait has passed");
        now = now.plusMillis(1);
        assertTrue(breaker.tryAcquirePermission(), "permits a probe after the wait");
        breaker.releasePermission();
        assertEquals(State.HALF_OPEN, breaker.getState());
    }

    private void succeed(int calls, Duration duration) {
        for (int call = 0; call < calls; call++) {
            breaker.acquirePermission();
            breaker.onSuccess(duration.toNanos(), TimeUnit.NANOSECONDS);
        }
    }

    private void fail(int calls, Exception error) {
        for (int call = 0; call < calls; call++) {
            breaker.acquirePermission();
            breaker.onError(0, TimeUnit.NANOSECONDS, error);
        }
    }

    private static Exception error(int status) {
        return ${errorOfStatus};
    }

    private class TestClock extends Clock {

        @Override
        public Instant instant() {
            return now;
        }

        @Override
        public ZoneId getZone() {
            return ZoneOffset.UTC;
        }

        @Override
        public Clock withZone(ZoneId zone) {
            return Clock.fixed(now, zone);
        }
    }
}`,
  };
}

/** The builder's calls that take real time and chance out of the breaker under test. */
function steadying({ breaker }: Dependency): string[] {
  return [
    '// This limit runs on real time, so a stalled build would trip it. Its value is checked below.',
    '.maxWaitDurationInHalfOpenState(Duration.ZERO)',
    ...(breaker.automaticTransitionFromOpenToHalfOpenEnabled
      ? ['.automaticTransitionFromOpenToHalfOpenEnabled(false)']
      : []),
    ...(breaker.randomizedWaitFactor === undefined ? [] : ['.waitDurationInOpenState(FIRST_WAIT)']),
    ...(breaker.initialState === 'CLOSED' ? [] : ['.initialState(State.CLOSED)']),
  ];
}

/** Defaults are checked too, since a `configs.default` elsewhere in the file would change them. */
function settingChecks(dependency: Dependency): string[] {
  const { breaker, bulkhead, timeouts } = dependency;
  const equal = (expected: string | number, actual: string): string => `assertEquals(${expected}, ${actual});`;
  const isCapped = breaker.exponentialMaxWaitDurationInOpenState !== undefined;
  const openings = isCapped ? MANY_OPENINGS : 3;
  const [lastMs, spread] = [waitMs(dependency, openings), breaker.randomizedWaitFactor];
  const wait = `config.getWaitIntervalFunctionInOpenState().apply(${openings})`;
  const total = 'timeLimiters.timeLimiter(NAME).getTimeLimiterConfig().getTimeoutDuration()';
  return [
    'CircuitBreakerConfig config = breakers.circuitBreaker(NAME).getCircuitBreakerConfig();',
    equal(`SlidingWindowType.${breaker.slidingWindowType}`, 'config.getSlidingWindowType()'),
    equal(breaker.slidingWindowSize, 'config.getSlidingWindowSize()'),
    equal(breaker.minimumNumberOfCalls, 'config.getMinimumNumberOfCalls()'),
    equal(javaFloat(breaker.failureRateThreshold), 'config.getFailureRateThreshold()'),
    equal(javaFloat(breaker.slowCallRateThreshold), 'config.getSlowCallRateThreshold()'),
    equal(javaDuration(breaker.slowCallDurationThreshold), 'config.getSlowCallDurationThreshold()'),
    equal('PROBES', 'config.getPermittedNumberOfCallsInHalfOpenState()'),
    equal(javaDuration(breaker.maxWaitDurationInHalfOpenState), 'config.getMaxWaitDurationInHalfOpenState()'),
    equal(`State.${breaker.transitionToStateAfterWaitDuration}`, 'config.getTransitionToStateAfterWaitDuration()'),
    `assert${breaker.automaticTransitionFromOpenToHalfOpenEnabled ? 'True' : 'False'}(config.isAutomaticTransitionFromOpenToHalfOpenEnabled());`,
    spread === undefined
      ? equal(`${lastMs}L`, wait)
      : equal(`${lastMs}.0`, `${wait}, ${Math.ceil(lastMs * spread) + 1}.0`),
    '',
    'BulkheadConfig bulkhead = bulkheads.bulkhead(NAME).getBulkheadConfig();',
    equal(bulkhead.maxConcurrentCalls, 'bulkhead.getMaxConcurrentCalls()'),
    equal(javaDuration(bulkhead.maxWaitDuration), 'bulkhead.getMaxWaitDuration()'),
    '',
    ...(CLIENTS[dependency.client].isReactive ? [equal(javaDuration(timeouts.timeoutDuration), total)] : []),
  ];
}

/** Resilience4j drops the fraction of a millisecond at each step. */
function waitMs({ breaker }: Dependency, openings: number): number {
  const { exponentialBackoffMultiplier: multiplier = 1, exponentialMaxWaitDurationInOpenState: cap = Infinity } =
    breaker;
  let wait = Math.trunc(breaker.waitDurationInOpenState);
  for (let opening = 1; opening < openings; opening++) wait = Math.trunc(wait * multiplier);
  return Math.min(wait, Math.trunc(cap));
}
