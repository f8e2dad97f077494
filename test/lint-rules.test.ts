import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { allRules } from '../src/cli/lint-command.ts';
import { alerts, breaker, client, FULL, JAVA, lint, log, pom, REST, YML } from './lint-projects.ts';

const GUARDED = '@CircuitBreaker(name = "stock", fallbackMethod = "spare") @Bulkhead(name = "stock")';
const SPARE = 'String spare(String id, Throwable cause) { return ""; }';
const method = (annotations, more = SPARE, head = 'public String find(String id)') =>
  `${annotations}\n${head} { return null; }\n${more}`;
const config = (settings, more) => ({ [YML]: breaker(settings, more) });
const code = (body, settings = '', more = '') => ({ ...config(settings, more), [JAVA]: client(body) });
const own = (options) => ({
  'switchgear.yaml': `dependencies:\n  stock:\n    timeout: { total: 1s }\n    ${options}\n`,
});
const limiter = (timeout, name = 'stock') => `resilience4j.timelimiter.instances.${name}.timeoutDuration: ${timeout}\n`;
const BULKHEAD = 'resilience4j.bulkhead.instances.stock.maxConcurrentCalls: 5\n';
const IGNORES_4XX = `ignoreExceptions: ${REST}.HttpClientErrorException`;
const NOT_PERMITTED = 'io.github.resilience4j.circuitbreaker.CallNotPermittedException';
const WEB_CLIENT = 'org.springframework.web.reactive.function.client.WebClientResponseException';
const retry = (settings) => `resilience4j.retry.instances.stock: { maxAttempts: 3, ${settings} }\n`;
const feign = (name, guard) =>
  `import io.github.resilience4j.circuitbreaker.annotation.CircuitBreaker;\n@FeignClient(name = "${name}") @CircuitBreaker(name = "${guard}") interface ${name} { String find(); }`;
const routes = (...filters) =>
  `spring.cloud.gateway.routes:\n${filters.map((filter, index) => `  - { id: r${index}, uri: "lb://up${index}", filters: [${filter}] }\n`).join('')}`;
const withLog = (files, ...dependencies) => ({ ...files, 'calls.csv': log(...dependencies) });
const TWO = 'resilience4j.circuitbreaker.instances.search.slidingWindowSize: 20\n';
const FAST_AND_SLOW = [
  { name: 'stock', ms: 40 },
  { name: 'search', ms: 900 },
];
const TIMED = 'slidingWindowType: TIME_BASED, slidingWindowSize: 300';
const SELDOM = { name: 'stock', perSecond: 1 / 6, calls: 600 };
const CLOUD =
  'private CircuitBreakerFactory<?, ?> breakers;\nString find() { return breakers.create("stock").run(() -> ""); }';
const ASYNC = 'public CompletableFuture<String> find(String id)';

// Each row: the rule, what is shown, a project that fails, one that passes, what the message says, and any flags.
const EXAMPLES = [
  ['min-calls', 'a low minimum', config('minimumNumberOfCalls: 9'), config('minimumNumberOfCalls: 10'), /only 9 calls/],
  [
    'min-calls',
    'a count window caps the minimum',
    config('slidingWindowSize: 5'),
    config('slidingWindowSize: 5, slidingWindowType: TIME_BASED'),
    /only 5 calls/,
  ],
  ['min-calls', 'Switchgear', own('breaker: { minCalls: 2 }'), own(''), /only 2 calls/],
  [
    'failure-rate',
    'near the background',
    withLog(config('failureRateThreshold: 15'), { name: 'stock', failEvery: 10 }),
    withLog(config('failureRateThreshold: 50'), { name: 'stock', failEvery: 10 }),
    /near the 10%/,
  ],
  [
    'timeout-below-slow-call',
    'a time limiter',
    config('slowCallDurationThreshold: 2s', limiter('2s')),
    config('slowCallDurationThreshold: 1s', limiter('2s')),
    /slow after 2 s/,
  ],
  [
    'timeout-below-slow-call',
    'a rate with the default threshold',
    config('slowCallRateThreshold: 50', limiter('2s')),
    config('slowCallRateThreshold: 100', limiter('2s')),
    /slow after 60 s/,
  ],
  [
    'timeout-below-slow-call',
    "Feign's timeout",
    ...[900, 1100].map((ms) =>
      config('slowCallDurationThreshold: 1s', `spring.cloud.openfeign.client.config.stock.readTimeout: ${ms}`),
    ),
    /900 ms/,
  ],
  [
    'timeout-below-slow-call',
    'Switchgear',
    own('breaker: { slow: { after: 1s } }'),
    own('breaker: { slow: { after: 900ms } }'),
    /timeout is 1 s/,
  ],
  [
    'wait-too-short',
    'a bare number is milliseconds',
    config('waitDurationInOpenState: 30'),
    config('waitDurationInOpenState: 5s'),
    /waits 30 ms/,
  ],
  [
    'wait-too-short',
    'a stated recovery',
    config('waitDurationInOpenState: 30s'),
    config('waitDurationInOpenState: 45s'),
    /takes 45 s/,
    '--recovery',
    '45s',
  ],
  [
    'wait-too-short',
    'two logged outages',
    ...['10s', '45s'].map((wait) =>
      withLog(config(`waitDurationInOpenState: ${wait}`), { name: 'stock', outage: [60, 100], again: [180, 220] }),
    ),
    /recovery takes (39|40)/,
  ],
  ['client-errors-counted', 'no lists', config(''), config(IGNORES_4XX), /4xx/],
  [
    'client-errors-counted',
    'a parent of 4xx is recorded',
    config('recordExceptions: feign.FeignException'),
    config('recordExceptions: feign.RetryableException'),
    /Feign/,
  ],
  [
    'client-errors-counted',
    "another client's class",
    code('WebClient web;', IGNORES_4XX),
    code('WebClient web;', `ignoreExceptions: [${WEB_CLIENT}$NotFound, ${WEB_CLIENT}$BadRequest]`),
    /WebClient/,
  ],
  [
    'same-timeout',
    'fast and slow',
    ...['3s', '200ms'].map((timeout) =>
      withLog(config('', TWO + limiter(timeout) + limiter('3s', 'search')), ...FAST_AND_SLOW),
    ),
    /same timeout/,
  ],
  [
    'no-timeout',
    'a bare client',
    ...['new RestTemplate()', 'builder.readTimeout(second).build()'].map((made) =>
      code(`RestTemplate rest = ${made};\n${method(GUARDED)}`),
    ),
    /Nothing sets a timeout/,
  ],
  [
    'no-timeout',
    "the caller's budget",
    config('', limiter('3s')),
    config('', limiter('2s')),
    /caller waits 3 s/,
    '--caller-timeout',
    '3s',
  ],
  [
    'no-timeout',
    'a long connect timeout',
    ...['10s', '1s'].map((connect) => config('', `clients.stock: { read-timeout: 1s, connect-timeout: ${connect} }`)),
    /may take 10 s/,
    '--caller-timeout',
    '3s',
  ],
  [
    'timeout-below-slow-call',
    "the client's timeout, and not a database's of that name",
    ...['1s', '5s'].map((read) =>
      config(
        'slowCallDurationThreshold: 2s',
        `spring.datasource.stock.read-timeout: 10ms\nclients.stock.read-timeout: ${read}`,
      ),
    ),
    /the timeout is 1 s/,
  ],
  [
    'client-errors-counted',
    'only 404 ignored',
    config(`ignoreExceptions: ${REST}.HttpClientErrorException.NotFound`),
    config(IGNORES_4XX),
    /BadRequest counts as a failure/,
  ],
  [
    'no-timeout',
    'retries multiply it',
    ...['@Retry(name = "stock")', ''].map((outer) =>
      code(method(`${outer} ${GUARDED}`), '', 'clients.stock.read-timeout: 2s'),
    ),
    /may take 7 s/,
    '--caller-timeout',
    '3s',
  ],
  ['no-fallback', 'none', code(method('@CircuitBreaker(name = "stock")')), code(method(GUARDED)), /no fallbackMethod/],
  [
    'no-fallback',
    'a wrong name',
    code(method(GUARDED, SPARE.replace('spare', 'spair'))),
    code(method(GUARDED, 'private String spare(Exception cause) { return ""; }')),
    /no method of Stock, so it is never called/,
  ],
  [
    'no-fallback',
    'a wrong parameter',
    code(method(GUARDED, SPARE.replace('String id', 'Object id'))),
    code(method(GUARDED, SPARE.replace('String id', 'final java.lang.String key'))),
    /does not take the parameters/,
  ],
  [
    'no-fallback',
    'no exception parameter',
    code(method(GUARDED, 'String spare(String id) { return ""; }')),
    code(method(GUARDED)),
    /and then an exception/,
  ],
  [
    'no-fallback',
    'a wrong return type',
    ...['List<String>', 'CompletableFuture<List<String>>'].map((type) =>
      code(
        method(
          GUARDED,
          `${type} spare(Throwable cause) { return null; }`,
          'public CompletionStage<List<String>> find()',
        ),
      ),
    ),
    /returns List/,
  ],
  [
    'no-fallback',
    'too narrow for an open breaker',
    ...['IOException', 'CallNotPermittedException'].map((type) =>
      code(method(GUARDED, SPARE.replace('Throwable', type))),
    ),
    /No overload/,
  ],
  [
    'no-fallback',
    "a gateway's filter",
    config('', routes('CircuitBreaker=stock')),
    config('', routes('{ name: CircuitBreaker, args: { name: stock, fallbackUri: "forward:/x" } }')),
    /fallbackUri/,
  ],
  ['no-bulkhead', 'in the configuration', config(''), config('', BULKHEAD), /No bulkhead/],
  [
    'no-bulkhead',
    'configured and not applied',
    code(method('@CircuitBreaker(name = "stock")'), '', BULKHEAD),
    code(method(GUARDED)),
    /no @Bulkhead/,
  ],
  [
    'shared-guard',
    'two Feign clients',
    ...['stock', 'other'].map((name) => ({
      ...config(''),
      'src/main/java/A.java': feign('A', 'stock'),
      'src/main/java/B.java': feign('B', name),
    })),
    /guards 2 upstreams/,
  ],
  [
    'shared-guard',
    'two hosts',
    ...['b', 'a'].map((host) =>
      code(
        ['a', host]
          .map(
            (each, index) => `${GUARDED}\npublic String get${index}() { return get("https://${each}.test/${index}"); }`,
          )
          .join('\n'),
      ),
    ),
    /guards 2 upstreams/,
  ],
  [
    'shared-guard',
    'two routes',
    config('', routes('CircuitBreaker=stock', 'CircuitBreaker=stock')),
    config('', routes('CircuitBreaker=stock', 'CircuitBreaker=other')),
    /guards 2 upstreams/,
  ],
  [
    'shared-guard',
    'one bulkhead',
    ...['stock', 'other'].map((name) =>
      code(
        method(
          GUARDED,
          method(`@CircuitBreaker(name = "other") @Bulkhead(name = "${name}")`, SPARE, 'public String other()'),
        ),
      ),
    ),
    /also serves/,
  ],
  [
    'no-alert',
    'no rule on the state',
    ...['up == 0', 'resilience4j_circuitbreaker_state{state="open"} == 1'].map((expr) => ({
      ...config(''),
      ...alerts(expr),
    })),
    /nobody told/,
  ],
  [
    'no-alert',
    'labels that never match',
    ...['state="OPEN"', 'state=~"open|half_open", name=~"st.*"'].map((labels) => ({
      ...config(''),
      ...alerts(`resilience4j_circuitbreaker_state{${labels}} == 1`),
    })),
    /No alert/,
  ],
  [
    'no-alert',
    'Switchgear',
    ...['other', 'stock'].map((name) => ({
      ...own(''),
      ...alerts(`increase(switchgear_trips_total{dependency="${name}"}[5m]) > 0`),
    })),
    /No alert/,
  ],
  [
    'cannot-trip',
    '10 calls a minute in 300 s, minimum unset',
    withLog(config(TIMED), SELDOM),
    withLog(config(`${TIMED}, minimumNumberOfCalls: 20`), SELDOM),
    /needs 100, so it can never open/,
  ],
  [
    'cannot-trip',
    'a fleet shares the calls',
    ...[40, 10].map((least) =>
      withLog(config(`slidingWindowType: TIME_BASED, slidingWindowSize: 10, minimumNumberOfCalls: ${least}`), {
        name: 'stock',
        perSecond: 30,
        calls: 9000,
      }),
    ),
    /never open/,
    '--instances',
    '10',
  ],
  [
    'unknown-key',
    'misspelt',
    config('failureRateTreshold: 20'),
    config('failure_rate_threshold: 20'),
    /rename it to failureRateThreshold/i,
  ],
  [
    'unknown-key',
    'removed',
    config('ringBufferSizeInClosedState: 20'),
    config('slidingWindowSize: 20'),
    /earlier release.*slidingWindowSize/,
  ],
  [
    'unknown-key',
    "another module's",
    config('timeoutDuration: 2s'),
    config('', limiter('2s')),
    /belongs to resilience4j.timelimiter/,
  ],
  ['unknown-key', 'under spring', config('', `spring.${limiter('2s')}`), config('', limiter('2s')), /is under spring/],
  [
    'unknown-key',
    'outside instances',
    config('', 'resilience4j.bulkhead.stock.maxConcurrentCalls: 5'),
    config('', BULKHEAD),
    /not under instances/,
  ],
  [
    'unknown-key',
    'a name with dots',
    config('', limiter('2s', 'a.b')),
    config('', limiter('2s', '[a.b]')),
    /"\[a\.b\]"/,
  ],
  [
    'unknown-key',
    'back-off apart from the wait',
    config('enableExponentialBackoff: true'),
    config('enableExponentialBackoff: true, waitDurationInOpenState: 9s'),
    /in its own block/,
  ],
  [
    'unknown-key',
    'a cap with no multiplier',
    ...['', ', exponentialBackoffMultiplier: 2'].map((more) =>
      config(
        `enableExponentialBackoff: true, waitDurationInOpenState: 9s, exponentialMaxWaitDurationInOpenState: 1m${more}`,
      ),
    ),
    /no exponentialBackoffMultiplier/,
  ],
  [
    'unknown-key',
    'Switchgear',
    own('breaker: { min_calls: 20 }'),
    own('breaker: { minCalls: 20 }'),
    /write it as minCalls/i,
  ],
  [
    'invalid-config',
    'a missing parent',
    config('baseConfig: shared'),
    config('baseConfig: shared', 'resilience4j.circuitbreaker.configs.shared.slidingWindowSize: 20'),
    /'shared' is not under/,
  ],
  [
    'invalid-config',
    'a loop of parents',
    ...['baseConfig: a', 'slidingWindowSize: 20'].map((last) =>
      config('baseConfig: a', `resilience4j.circuitbreaker.configs: { a: { baseConfig: b }, b: { ${last} } }`),
    ),
    /leads back/,
  ],
  [
    'invalid-config',
    'a fraction of a unit',
    config('waitDurationInOpenState: 7.5s'),
    config('waitDurationInOpenState: PT7.5S'),
    /'7.5s'.*does not start/,
  ],
  [
    'invalid-config',
    'Switchgear',
    own('breaker: { failureRate: 50 }'),
    own('breaker: { failureRate: 0.5 }'),
    /use 0.5/,
  ],
  [
    'list-replaced',
    'the base ignores A and the instance B',
    ...['shop.B', '[shop.A, shop.B]'].map((list) =>
      config(`ignoreExceptions: ${list}`, 'resilience4j.circuitbreaker.configs.default.ignoreExceptions: shop.A'),
    ),
    /A is no longer ignored/,
  ],
  [
    'failures-not-counted',
    'only IOException, with a time limiter',
    ...['', ', java.util.concurrent.TimeoutException'].map((more) =>
      config(`recordExceptions: [java.io.IOException${more}]`, limiter('2s')),
    ),
    /timeouts count as successes/,
  ],
  [
    'failures-not-counted',
    "WebClient's parent class",
    config(`ignoreExceptions: ${WEB_CLIENT}`),
    config(`ignoreExceptions: ${WEB_CLIENT}.NotFound`),
    /5xx responses are ignored/,
  ],
  [
    'failures-not-counted',
    'a list that records no 5xx',
    ...['', `, ${REST}.HttpServerErrorException`].map((more) =>
      config(`recordExceptions: [${REST}.ResourceAccessException${more}]`),
    ),
    /5xx responses count as successes/,
  ],
  [
    'failures-not-counted',
    'an inner fallback',
    code(method('@CircuitBreaker(name = "stock") @Bulkhead(name = "stock", fallbackMethod = "spare")')),
    code(method(GUARDED)),
    /inside the breaker/,
  ],
  [
    'bulkhead-trips-breaker',
    'in the configuration',
    config('', BULKHEAD),
    config(`ignoreExceptions: ${FULL}`, BULKHEAD),
    /burst of your own calls/,
  ],
  [
    'bulkhead-trips-breaker',
    'unless it is outermost',
    code(method(GUARDED)),
    code(method(GUARDED), '', 'resilience4j.bulkhead.bulkheadAspectOrder: 1'),
    /BulkheadFullException/,
  ],
  [
    'fallback-swallows-ignored',
    'a fallback for Throwable',
    code(method(GUARDED), IGNORES_4XX),
    code(
      method(GUARDED, `${SPARE}\nString spare(String id, HttpClientErrorException cause) { throw cause; }`),
      IGNORES_4XX,
    ),
    /swallows/,
  ],
  [
    'fallback-swallows-ignored',
    'but not a full bulkhead',
    code(method(GUARDED), 'ignoreExceptions: shop.NoSuchItem'),
    code(method(GUARDED), `ignoreExceptions: ${FULL}`),
    /takes any Throwable/,
  ],
  [
    'retry-never-runs',
    'a fallback inside the retry',
    code(method(`@Retry(name = "stock") ${GUARDED}`)),
    code(method('@Retry(name = "stock", fallbackMethod = "spare") @CircuitBreaker(name = "stock")')),
    /retry never runs/,
  ],
  [
    'retry-while-open',
    'in the configuration',
    config('', retry('')),
    config('', retry(`ignoreExceptions: ${NOT_PERMITTED}`)),
    /every attempt/,
  ],
  [
    'retry-while-open',
    'in the code',
    ...['java.lang.RuntimeException', 'java.io.IOException'].map((name) =>
      code(method('@Retry(name = "stock") @CircuitBreaker(name = "stock")'), '', retry(`retryExceptions: ${name}`)),
    ),
    /CallNotPermittedException/,
  ],
  ['hidden-timeout', 'a factory', code(CLOUD), code(CLOUD, '', limiter('5s')), /hidden 1 s timeout/],
  [
    'hidden-timeout',
    'the starter alone',
    ...['', 'spring.cloud.circuitbreaker.resilience4j.disableTimeLimiter: true'].map((more) => ({
      ...config('', more),
      ...pom('spring-cloud-starter-circuitbreaker-resilience4j'),
    })),
    /1 s/,
  ],
  [
    'hidden-timeout',
    "Feign's switch alone",
    ...['', 'resilience4j.timelimiter.configs.default.timeoutDuration: 5s'].map((more) => ({
      [YML]: `spring.cloud.openfeign.circuitbreaker.enabled: true\n${more}`,
    })),
    /1 s/,
  ],
  [
    'no-aop',
    'Maven',
    ...['spring-boot-starter-web', 'spring-boot-starter-aop'].map((artifact) => ({
      ...code(method(GUARDED)),
      ...pom(artifact),
    })),
    /no AOP starter/,
  ],
  [
    'no-aop',
    'Gradle',
    ...['// implementation', 'implementation'].map((word) => ({
      ...code(method(GUARDED)),
      'build.gradle.kts': `dependencies {\n  ${word}("org.springframework.boot:spring-boot-starter-aop")\n}`,
    })),
    /does nothing/,
  ],
  [
    'unusable-annotation',
    'a private method',
    code(method(GUARDED, SPARE, 'private String find(String id)')),
    code(method(GUARDED)),
    /private method/,
  ],
  [
    'unusable-annotation',
    'a time limiter on a blocking call',
    code(method('@TimeLimiter(name = "stock")')),
    code(method('@TimeLimiter(name = "stock")', '', ASYNC)),
    /every call throws/,
  ],
  [
    'misnamed-instance',
    'another case',
    code(method('@CircuitBreaker(name = "Stock")')),
    code(method('@CircuitBreaker(name = "search")')),
    /go unused/,
  ],
  ['not-deciding', 'in shadow', own('shadow: true'), own('shadow: false'), /in shadow, so neither/],
  ['not-deciding', 'forced open', own('force: open'), own(''), /forced open, so every call is refused/],
  ['not-deciding', 'forced closed', own('force: closed'), own(''), /forced closed, so no outage/],
];

describe.each(EXAMPLES)('%s: %s', (rule, _, failing, passing, message, ...flags) => {
  const of = (entries) => entries.filter((each) => each.rule === rule);

  test('fails', async () => {
    const [finding] = of((await lint(failing, ...flags)).findings);
    expect(`${finding?.message} ${finding?.fix}`).toMatch(message);
  });

  test('passes', async () => {
    expect(of((await lint(passing, ...flags)).findings)).toEqual([]);
  });
});

test('every rule has an example, and an entry in the docs with its severity', async () => {
  const rules = await allRules();
  expect([...new Set(EXAMPLES.map(([rule]) => rule))]).toEqual(Object.keys(rules));
  const rows = [...readFileSync('docs/lint.md', 'utf8').matchAll(/^\| `([a-z-]+)` \| (error|warning)/gm)];
  expect(rows.map(([, rule, severity]) => [rule, severity])).toEqual(
    Object.entries(rules).map(([rule, { severity }]) => [rule, severity]),
  );
});

test.each([
  ['min-calls', config(`minimumNumberOfCalls: "\${MIN}"`), /value of \$\{MIN\}/],
  [
    'wait-too-short',
    { [YML]: 'resilience4j.circuitbreaker.instances.stock.waitDurationInOpenState: @wait@' },
    /value of @wait@/,
  ],
  ['min-calls', config('baseConfig: shared', 'spring.config.import: "configserver:"'), /config 'shared'/],
  ['failure-rate', config(''), /--log/],
  ['failure-rate', withLog(config(''), { name: 'stock', calls: 6, failEvery: 2 }), /200 healthy calls/],
  ['failure-rate', withLog(config(''), { name: 'stock', calls: 6 }), /200 healthy calls/],
  ['wait-too-short', config('waitDurationInOpenState: 10s'), /--recovery/],
  ['wait-too-short', withLog(config(''), { name: 'stock', outage: [60, 100] }), /two outages/],
  ['cannot-trip', config(TIMED), /--log/],
  ['cannot-trip', withLog(config(TIMED), { name: 'stock', calls: 6 }), /200 healthy calls/],
  [
    'same-timeout',
    withLog(
      config('', TWO + limiter('3s') + limiter('3s', 'search')),
      ...FAST_AND_SLOW.map((each) => ({ ...each, calls: 6 })),
    ),
    /200 healthy calls/,
  ],
  ['min-calls', config('minimumNumberOfCalls: 20', 'spring.config.import: "configserver:"'), /./],
  [
    'min-calls',
    code('CircuitBreakerConfigCustomizer mine() { return CircuitBreakerConfigCustomizer.of("stock", this::edit); }'),
    /the code in Stock.java/,
  ],
  ['min-calls', { ...config(''), ...pom('web', '<parent><artifactId>our-parent</artifactId></parent>') }, /our-parent/],
  [
    'bulkhead-trips-breaker',
    { ...config(`ignoreExceptions: ${FULL}`, BULKHEAD), ...pom('spring-cloud-starter-config') },
    /config server/,
  ],
  ['no-timeout', code('', '', limiter('1s')), /applies to its calls/, '--caller-timeout', '3s'],
  ['unusable-annotation', config(''), /Java sources/],
  ['misnamed-instance', config(''), /Java sources/],
  ['same-timeout', config('', TWO + limiter('3s') + limiter('3s', 'search')), /--log/],
  [
    'timeout-below-slow-call',
    config('slowCallDurationThreshold: 9s', 'clients.stock.read-timeout: 5'),
    /client's timeout/,
  ],
  ['client-errors-counted', config('ignoreExceptionPredicate: shop.Is4xx'), /Is4xx/],
  ['client-errors-counted', code(method(GUARDED)), /guards HTTP/],
  [
    'timeout-below-slow-call',
    config('slowCallDurationThreshold: 2s', 'a.stock.read-timeout: 1s\nb.stock.read-timeout: 5s'),
    /which of two/,
  ],
  ['no-fallback', config(''), /Java sources/],
  [
    'no-fallback',
    { ...config(''), [JAVA]: client(method(GUARDED, '')).replace('class Stock', 'class Stock extends Unseen') },
    /above and below/,
  ],
  [
    'no-aop',
    { ...code(method(GUARDED)), 'build.gradle.kts': 'dependencies { implementation(libs.aspects) }' },
    /catalogs/,
  ],
  ['no-alert', config(''), /alert rules/],
  ['no-alert', { ...config(''), ...alerts('up == {{ .Values.limit }}') }, /plain YAML/],
  [
    'no-aop',
    { ...code(method(GUARDED)), ...pom('web', '<parent><artifactId>our-parent</artifactId></parent>') },
    /our-parent/,
  ],
])('what %s cannot see is not checked: case %#', async (rule, files, needs, ...flags) => {
  const { findings, notChecked, passed } = await lint(files, ...flags);
  expect([...findings, ...passed].filter((each) => each.rule === rule || each.rule === 'invalid-config')).toEqual([]);
  expect(notChecked.find((each) => each.rule === rule)?.needs).toMatch(needs);
});

test('no rule passes for a switchgear.yaml with a dependency that could not be read', async () => {
  const { passed, notChecked } = await lint(own('shadow: false\n  tax: { timeout: { total: soon }, braker: {} }'));
  expect([passed, notChecked.map(({ rule }) => rule)]).toEqual([[], expect.arrayContaining(['min-calls'])]);
});

test('with their evidence, the same rules pass', async () => {
  const files = withLog(
    config(TIMED, TWO + limiter('3s') + limiter('3s', 'search')),
    { name: 'stock' },
    { name: 'search' },
  );
  const { passed } = await lint(files, '--recovery', '30s', '--caller-timeout', '5s');
  expect(passed.map(({ rule }) => rule)).toEqual(
    expect.arrayContaining([
      'min-calls',
      'failure-rate',
      'wait-too-short',
      'same-timeout',
      'no-timeout',
      'cannot-trip',
    ]),
  );
});

describe('a dependency with only timeouts', () => {
  const NUMBER_RULES = [
    'min-calls',
    'failure-rate',
    'timeout-below-slow-call',
    'wait-too-short',
    'cannot-trip',
    'no-bulkhead',
  ];
  const onNumbers = (entries) => entries.map(({ rule }) => rule).filter((rule) => NUMBER_RULES.includes(rule));
  // Too few calls for a 30 s window, and a recovery that outlasts 30 s.
  const hard = (options) => lint(withLog(own(options), SELDOM), '--recovery', '90s');

  test('gets no finding on its numbers, where fixed ones would', async () => {
    const { findings, notChecked } = await hard('');
    expect(onNumbers([...findings, ...notChecked])).toEqual([]);
    const fixed = await hard('breaker: { window: { time: 30s } }');
    expect(onNumbers(fixed.findings)).toEqual(expect.arrayContaining(['wait-too-short', 'cannot-trip']));
  });

  test('needs no log for those rules, and the report says why', async () => {
    const { instances, notChecked, notes } = await lint(own(''));
    expect(onNumbers(notChecked)).toEqual([]);
    expect(instances[0].effective).toMatchObject({ 'breaker.mode': 'auto', 'bulkhead.mode': 'auto' });
    expect(notes.join()).toMatch(/pass for 'stock': a self-tuning breaker/);
  });

  test.each(['{ mode: fixed }', '{ window: { time: 5s, stretch: true } }'])(
    'with breaker: %s, its window stretches and can always fill',
    async (options) => {
      const { findings, notChecked } = await hard(`breaker: ${options}`);
      expect(onNumbers([...findings, ...notChecked])).not.toContain('cannot-trip');
    },
  );
});
