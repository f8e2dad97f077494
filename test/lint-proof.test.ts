import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { breaker, client, JAVA, lint, log, pom, project, REST, YML } from './lint-projects.ts';
import { switchgear } from './support/command.ts';

// Valid projects that look faulty to a shallow reader, and faults that show in many places.

const source = (name, text, module = '') => ({
  [`${module}src/main/java/shop/${name}.java`]: `package shop;\n${text}`,
});
const APP = source('App', '@SpringBootApplication class App {}');
const code = (body, settings = '', more = '') => ({ [YML]: breaker(settings, more), [JAVA]: client(body), ...APP });
const changed = (files, from, to) => ({ ...files, [JAVA]: files[JAVA].replace(from, to) });
const extending = (files, parent) => changed(files, 'class Stock', `class Stock extends ${parent}`);
const importing = (files, name) => changed(files, 'package shop;', `package shop; import ${name};`);
const of = ({ findings }, rule) => findings.filter((each) => each.rule === rule);

/** The worst that a rule says of a project. */
async function verdict(rule, files, ...flags) {
  const found = await lint(files, ...flags);
  const said = [
    ...of(found, rule).map(({ severity }) => severity),
    ...found.notChecked.filter((each) => each.rule === rule).map(() => 'not checked'),
  ];
  return ['error', 'warning', 'not checked'].find((each) => said.includes(each)) ?? 'silent';
}

describe('retry-never-runs follows a fallback', () => {
  const CALL =
    '@Retry(name = "stock") @CircuitBreaker(name = "stock", fallbackMethod = "spare")\npublic String find() { return null; }';
  const spare = (body, more = '', settings = '') =>
    code(`${CALL}\nString spare(Throwable cause) { ${body} }\n${more}`, '', settings);
  const base = (body, module) =>
    source(
      'Base',
      `class Base { <T> T typed(Throwable t) { note(t); return null; } private void note(Throwable t) { ${body} } }`,
      module,
    );
  const errors = (body) => source('Errors', `class Errors { static String answer() { ${body} } }`);
  const inherited = extending(spare('return typed(cause);'), 'Base');

  test.each([
    ['an inherited helper rethrows', { ...inherited, ...base('throw t;') }, 'silent'],
    ['an inherited helper only logs', { ...inherited, ...base('log.error("down", t);') }, 'error'],
    ['a helper in another module rethrows', { ...inherited, ...base('throw t;', 'common/') }, 'silent'],
    ['a helper in another module only logs', { ...inherited, ...base('log.warn("" + t);', 'common/') }, 'error'],
    ['the superclass is in a jar', inherited, 'not checked'],
    ['the superclass is Kotlin', { ...inherited, 'src/main/kotlin/Base.kt': 'open class Base' }, 'not checked'],
    ["the superclass can't be parsed", { ...inherited, ...source('Base', 'class Base { void (') }, 'not checked'],
    [
      'a helper of a helper throws',
      spare('return a();', 'String a() { return b(); } String b() { throw new Down(); }'),
      'silent',
    ],
    ['helpers call each other', spare('return a();', 'String a() { return b(); } String b() { return a(); }'), 'error'],
    ['a static helper throws', { ...spare('return Errors.answer();'), ...errors('throw new Down();') }, 'silent'],
    ['a static helper answers', { ...spare('return Errors.answer();'), ...errors('return "";') }, 'error'],
    [
      'a static import throws',
      { ...importing(spare('return answer();'), 'static shop.Errors.answer'), ...errors('throw new Down();') },
      'silent',
    ],
    [
      "a field's method throws",
      { ...spare('return this.errors.answer();', 'Errors errors;'), ...errors('throw new Down();') },
      'silent',
    ],
    [
      "a field's method has no body",
      {
        ...spare('return errors.answer();', 'Errors errors;'),
        ...source('Errors', 'interface Errors { String answer(); }'),
      },
      'not checked',
    ],
    ['a library is called', importing(spare('return Problems.unavailable();'), 'com.acme.Problems'), 'not checked'],
    [
      "a library's class has the name of the project's",
      { ...importing(spare('return Errors.answer();'), 'com.acme.Errors'), ...errors('return "";') },
      'not checked',
    ],
    ['a library is handed the exception', spare('return Sneaky.pass(cause);'), 'not checked'],
    [
      'only its message is used',
      importing(spare('return List.of(cause.getMessage()).toString();'), 'java.util.List'),
      'error',
    ],
    ['an empty Optional throws', spare('return cache.get().orElseThrow();'), 'silent'],
    ['a publisher fails', spare('return Mono.<String>error(cause).block();'), 'silent'],
    [
      'the retry judges results',
      spare('return "";', '', 'resilience4j.retry.instances.stock.resultPredicate: shop.IsEmpty'),
      'silent',
    ],
    [
      'checked exceptions pass it',
      changed(changed(spare('return "";'), 'Throwable', 'RuntimeException'), 'find()', 'find() throws IOException'),
      'silent',
    ],
  ])('%s', async (_, files, expected) => {
    expect(await verdict('retry-never-runs', files)).toBe(expected);
  });
});

describe('an error needs proof', () => {
  const GUARD = '@CircuitBreaker(name = "stock")';
  const CALL = `RestClient rest = RestClient.create();\n${GUARD} public String find() { return rest.get(); }`;
  const low = code(CALL, 'minimumNumberOfCalls: 5');
  const plain = code(CALL);
  const withYaml = (files, more) => ({ ...files, [YML]: files[YML] + more });
  const config = (text, module) => source('Config', `class Config { Object bean() { return ${text}; } }`, module);
  const parent = pom('web', '<parent><artifactId>our-parent</artifactId></parent>');
  const release = (version) =>
    pom('web', `<properties><resilience4j.version>${version}</resilience4j.version></properties>`);
  const orphan = code('', 'baseConfig: shared');
  const SHARED = 'resilience4j.circuitbreaker.configs.shared.slidingWindowSize: 20\n';
  const fallback = (spare) =>
    code(`@CircuitBreaker(name = "stock", fallbackMethod = "spare") public String find() { return ""; }\n${spare}`);
  const wrong = fallback('String spare(int other) { return ""; }');
  const hidden = code(`${GUARD} private void find() {}`);
  const misnamed = code('@CircuitBreaker(name = "Stock") public void find() {}');
  const BULKHEAD = 'resilience4j.bulkhead.instances.stock.maxConcurrentCalls: 5';
  const LIMITER = 'resilience4j.timelimiter.instances.stock.timeoutDuration: 1s\n';
  const KOTLIN = { 'src/main/kotlin/Stock.kt': '@CircuitBreaker(name = "stock") fun find() = ""' };
  const alone = (settings, more) => ({ [YML]: breaker(settings, more) });
  const onlyIo = code(CALL, 'recordExceptions: java.io.IOException');
  const inner = (body) =>
    code(
      `${GUARD} @Bulkhead(name = "stock", fallbackMethod = "spare") public void find() {}\nvoid spare(Throwable cause) { ${body} }`,
    );
  const retried = (settings) =>
    code(`@Retry(name = "stock") ${GUARD} public void find() {}`, '', `clients.stock.read-timeout: 2s\n${settings}`);

  const removed = alone('ringBufferSizeInClosedState: 20');

  // Each row: the rule, what casts the doubt, a project where it is an error, that project with the doubt, and its result.
  test.each([
    [
      'min-calls',
      'a customizer',
      { ...low, ...config('CircuitBreakerConfigCustomizer.of("other", b -> b)') },
      { ...low, ...config('CircuitBreakerConfigCustomizer.of("stock", b -> b)') },
      'warning',
    ],
    [
      'min-calls',
      "a library's registry",
      low,
      { ...low, ...config('CircuitBreakerRegistry.ofDefaults()', 'common/') },
      'warning',
    ],
    [
      'min-calls',
      'a registry in Kotlin',
      low,
      { ...low, 'src/main/kotlin/Config.kt': 'val a = CircuitBreakerRegistry.of(b)' },
      'warning',
    ],
    [
      'min-calls',
      'an imported config server',
      low,
      withYaml(low, 'spring.config.import: "optional:configserver:"'),
      'warning',
    ],
    [
      'min-calls',
      'a config server in bootstrap.yml',
      low,
      { ...low, 'src/main/resources/bootstrap.yml': 'spring.cloud.config.uri: http://config' },
      'warning',
    ],
    ['min-calls', 'a config client in the build', low, { ...low, ...pom('spring-cloud-starter-config') }, 'warning'],
    ['min-calls', 'an unknown profile', low, withYaml(low, `spring.profiles.active: \${STAGE}`), 'warning'],
    [
      'min-calls',
      'a breaker that only measures',
      low,
      code(CALL, 'minimumNumberOfCalls: 5, initialState: METRICS_ONLY'),
      'warning',
    ],
    ['client-errors-counted', "a company's starter", plain, { ...plain, ...parent }, 'warning'],
    [
      'client-errors-counted',
      'a handler where the client is built',
      plain,
      { ...plain, ...config('builder.defaultStatusHandler(a, b)') },
      'not checked',
    ],
    [
      'client-errors-counted',
      'a catch in the method',
      plain,
      changed(plain, 'return rest.get();', 'try { return rest.get(); } catch (Exception e) { return ""; }'),
      'not checked',
    ],
    [
      'client-errors-counted',
      'a client that only other code uses',
      plain,
      { ...code(`${GUARD} public void find() {}`), ...config('RestClient.create()') },
      'warning',
    ],
    [
      'client-errors-counted',
      'an older release',
      ...['2.3.0', '2.2.0'].map((version) => ({
        ...withYaml(
          code(CALL, 'baseConfig: shared'),
          `${SHARED}resilience4j.circuitbreaker.configs.default.ignoreExceptions: ${REST}.HttpClientErrorException`,
        ),
        ...release(version),
      })),
      'warning',
    ],
    [
      'invalid-config',
      "a profile's config",
      orphan,
      { ...orphan, 'src/main/resources/application-prod.yml': SHARED },
      'warning',
    ],
    [
      'invalid-config',
      "a library's config",
      ...[APP, source('Util', 'class Util {}')].map((files) => ({
        ...orphan,
        [`other/${YML}`]: SHARED,
        [`other/${Object.keys(files)[0]}`]: Object.values(files)[0],
      })),
      'warning',
    ],
    [
      'invalid-config',
      "a config server's common file",
      { 'served/stock.yml': orphan[YML] },
      { 'served/stock.yml': orphan[YML], 'served/application.yml': SHARED },
      'warning',
    ],
    [
      'invalid-config',
      'an older release',
      ...['2.4.0', '2.1.0'].map((version) => ({
        ...alone('baseConfig: stock', SHARED.replace('shared', 'stock')),
        ...release(version),
      })),
      'warning',
    ],
    [
      'unknown-key',
      'an older release',
      ...['2.0.2', '1.7.1'].map((version) => ({ ...alone('ringBufferSizeInClosedState: 20'), ...release(version) })),
      'warning',
    ],
    [
      'unknown-key',
      "the application's own switch",
      alone('enabled: true'),
      {
        ...alone('enabled: true'),
        ...source('On', '@ConditionalOnProperty("resilience4j.circuitbreaker.instances.stock.enabled") class On {}'),
      },
      'silent',
    ],
    [
      'unknown-key',
      "another library's prefix",
      alone('', 'resilience4j.bulkhed.a: 1'),
      alone('', 'resilience4j.thread.type: virtual'),
      'warning',
    ],
    [
      'unknown-key',
      "a prefix that is not Spring's",
      alone('', `spring.${LIMITER}`),
      alone('', `acme.${LIMITER}`),
      'warning',
    ],
    [
      'no-fallback',
      'a subclass',
      wrong,
      { ...wrong, ...source('Local', 'class Local extends Stock {}') },
      'not checked',
    ],
    ['no-fallback', 'an overload in a jar', wrong, extending(wrong, 'Unseen'), 'not checked'],
    [
      'no-fallback',
      'a bounded type variable',
      ...['E', 'E extends Throwable'].map((variable) => fallback(`<${variable}> String spare(E cause) { return ""; }`)),
      'silent',
    ],
    [
      'no-timeout',
      "a library's timeout",
      plain,
      { ...plain, ...config('builder.readTimeout(second)', 'common/') },
      'not checked',
    ],
    ['no-timeout', "a transport's default", plain, { ...plain, ...pom('reactor-netty-http') }, 'warning'],
    [
      'no-timeout',
      'a retry of other exceptions',
      retried(''),
      retried('resilience4j.retry.instances.stock.retryExceptions: shop.Busy'),
      'silent',
      '--caller-timeout',
      '3s',
    ],
    [
      'timeout-below-slow-call',
      'a limiter that no code is seen to use',
      alone('slowCallDurationThreshold: 2s', LIMITER),
      { ...alone('slowCallDurationThreshold: 2s', LIMITER), ...KOTLIN },
      'warning',
    ],
    [
      'timeout-below-slow-call',
      "a client built without Spring's settings",
      ...['builder.build()', 'RestClient.create()'].map((made) =>
        code(
          CALL.replace('RestClient.create()', made),
          'slowCallDurationThreshold: 2s',
          'spring.http.client.read-timeout: 1s',
        ),
      ),
      'warning',
    ],
    [
      'bulkhead-trips-breaker',
      'a bulkhead that no code is seen to use',
      code(`${GUARD} @Bulkhead(name = "stock") public void find() {}`, '', BULKHEAD),
      alone('', BULKHEAD),
      'warning',
    ],
    [
      'failures-not-counted',
      'a handler that throws what is recorded',
      onlyIo,
      { ...onlyIo, ...config('rest.setErrorHandler(ours)') },
      'not checked',
    ],
    [
      'failures-not-counted',
      'an inner fallback that may rethrow',
      inner(''),
      extending(inner('pass(cause);'), 'Unseen'),
      'not checked',
    ],
    [
      'unusable-annotation',
      'weaving',
      hidden,
      { ...hidden, ...pom('web', '<build><artifactId>aspectj-maven-plugin</artifactId></build>') },
      'warning',
    ],
    ['misnamed-instance', 'a use in Kotlin', misnamed, { ...misnamed, ...KOTLIN }, 'silent'],
    [
      'misnamed-instance',
      'a config server',
      misnamed,
      withYaml(misnamed, 'spring.config.import: "configserver:"'),
      'warning',
    ],
    ['unknown-key', 'no build to give the release', { ...removed, ...release('2.4.0') }, removed, 'warning'],
  ])('%s: %s', async (rule, _, proven, doubted, expected, ...flags) => {
    expect([await verdict(rule, proven, ...flags), await verdict(rule, doubted, ...flags)]).toEqual([
      'error',
      expected,
    ]);
  });

  test('a warning says what it could not read, and does not fail the command', async () => {
    const found = await lint(alone('minimumNumberOfCalls: 5', 'spring.config.import: "configserver:"'));
    expect([found.code, of(found, 'min-calls')[0].message]).toEqual([
      0,
      expect.stringMatching(/, unless the configuration that it imports says otherwise\.$/),
    ]);
  });
});

describe('one finding for each cause', () => {
  const UPSTREAMS = ['cart', 'customer', 'product', 'tax', 'promotion'];
  const calls = (name) =>
    [1, 2, 3]
      .map(
        (each) => `@CircuitBreaker(name = "restGuard") public void get${each}() { get(urls.${name}() + "/${each}"); }`,
      )
      .join('\n');
  const service = (module) =>
    Object.assign(
      {
        [`${module}src/main/resources/application.properties`]: [
          'resilience4j.circuitbreaker.instances.rest-guard.minimum-number-of-calls=5',
          ...UPSTREAMS.map((name) => `shop.services.${name}=http://proxy.test/${name}`),
        ].join('\n'),
      },
      ...UPSTREAMS.map((name) => source(name, `class ${name} { UrlConfig urls;\n${calls(name)} }`, module)),
    );

  test('a misnamed instance is one finding, with each annotation and the declaration', async () => {
    const found = await lint(service(''));
    const [misnamed, ...others] = of(found, 'misnamed-instance');
    expect([others, misnamed.places.length, misnamed.fix]).toEqual([
      [],
      16,
      "Rename the instance 'rest-guard' to 'restGuard'.",
    ]);
    // The unused instance's low minimum harms nobody yet.
    expect(found.findings.filter(({ severity }) => severity === 'error')).toEqual([misnamed]);
    expect(found.findings.filter(({ instance }) => instance === 'rest-guard').map(({ rule }) => rule)).toEqual([
      'min-calls',
    ]);
  });

  test('a breaker for five upstreams behind one proxy is one finding, with a call to each', async () => {
    const [shared, ...others] = of(await lint(service('')), 'shared-guard');
    expect([others, shared.message]).toEqual([[], expect.stringContaining('guards 5 upstreams')]);
    expect(new Set(shared.places.map(({ file }) => file)).size).toBe(5);
  });

  test('the same mistakes in eight services are printed once', async () => {
    const folder = project(Object.assign({}, ...[...'abcdefgh'].map((name) => service(`${name}/`))));
    const [{ out }, verbose] = [await switchgear('lint', folder), await switchgear('lint', folder, '--verbose')];
    expect(out.match(/misnamed-instance/g)).toHaveLength(1);
    expect(out).toContain('and 122 more places');
    expect(out.split('\n').length).toBeLessThan(90);
    expect(verbose.out).toContain(`${folder}/h/src/main/java/shop/tax.java:5`);
  });
});

describe('shared-guard tells upstreams apart', () => {
  const GUARD = '@CircuitBreaker(name = "stock")';
  const URLS = 'urls: { a.url: "http://a.test/v1", b.url: "http://b.test/v1" }';
  const two = (make, other, more) => ({
    [YML]: breaker('', URLS),
    ...source('One', `class One { ${make('a', 'One')} }`),
    ...source('Two', `class Two { ${make(other, 'Two')} }`),
    ...more,
  });
  const feign = (name) => source(`Api${name}`, `@FeignClient(name = "${name}") interface Api${name} {}`);
  const beans = source(
    'Beans',
    `class Beans { ${[...'ab'].map((name) => `@Bean RestClient ${name}Client() { return of("http://${name}.test"); }`).join(' ')} }`,
  );

  test.each([
    [
      'a @Value field',
      (name) => `@Value("\${urls.${name}.url}") String base; ${GUARD} public void get() { get(base); }`,
    ],
    [
      'an unresolved @Value',
      (name) => `@Value("\${${name}.base-url}") String base; ${GUARD} public void get() { get(base); }`,
    ],
    [
      'nested properties',
      (name) => `ShopProperties shop; ${GUARD} public void get() { get(shop.get${name.toUpperCase()}().getUrl()); }`,
    ],
    ['a helper', (name) => `${GUARD} public void get() { send(); } void send() { post("http://${name}.test/x"); }`],
    [
      'a constructor',
      (name, type) => `${type}(@Value("\${urls.${name}.url}") String url) {} ${GUARD} public void get() {}`,
    ],
    [
      'a Feign client in a field',
      (name) => `Api${name} api; ${GUARD} public void get() { api.get(); }`,
      { ...feign('a'), ...feign('b') },
    ],
    ['a named bean', (name) => `RestClient ${name}Client; ${GUARD} public void get() { ${name}Client.get(); }`, beans],
  ])('by %s', async (_, make, more) => {
    const results = [
      await verdict('shared-guard', two(make, 'b', more)),
      await verdict('shared-guard', two(make, 'a', more)),
    ];
    expect(results).toEqual(['warning', 'silent']);
  });

  test("a gateway's default filter is on every route", async () => {
    const gateway = (filter) => ({
      [YML]: `spring.cloud.gateway:\n  default-filters: [${filter}]\n  routes: [{ id: a, uri: "lb://a" }, { id: b, uri: "lb://b" }]`,
    });
    expect(await verdict('shared-guard', gateway('CircuitBreaker=all'))).toBe('warning');
    const own = await lint(gateway('{ name: CircuitBreaker }'));
    expect([own.instances.map(({ name }) => name), of(own, 'shared-guard')]).toEqual([['a', 'b'], []]);
  });
});

describe("replay of Spring Cloud's breaker", () => {
  async function replayed(yaml, calls) {
    const folder = project({ 'application.yml': yaml, 'calls.csv': log({ name: 'stock', ...calls }) });
    const { out } = await switchgear(
      'replay',
      join(folder, 'calls.csv'),
      '--config',
      join(folder, 'application.yml'),
      '--json',
    );
    return JSON.parse(out).dependencies[0].replay.current;
  }

  test('a gateway opens on 503s only if statusCodes lists them', async () => {
    const route = (args) =>
      `spring.cloud.gateway.routes: [{ id: r, filters: [{ name: CircuitBreaker, args: { name: stock, ${args} } }] }]`;
    expect((await replayed(route(''), { outage: [60, 100] })).trips).toBe(0);
    expect((await replayed(route('statusCodes: [503]'), { outage: [60, 100] })).trips).toBeGreaterThan(0);
  });

  test("Feign's hidden limiter loses every call of 1.5 s, unless it is off", async () => {
    const feign = breaker('', 'spring.cloud.openfeign.circuitbreaker.enabled: true');
    const off = `${feign}spring.cloud.circuitbreaker.resilience4j.disable-thread-pool: true`;
    expect((await replayed(feign, { ms: 1500 })).goodCallsLost).toBe(3000);
    expect((await replayed(off, { ms: 1500 })).goodCallsLost).toBe(0);
  });
});

describe('switchgear.yaml', () => {
  const own = (options) => ({
    'switchgear.yaml': `dependencies:\n  stock:\n    timeout: { read: 1s, total: 2s }\n    ${options}\n`,
  });

  test("an operation's own timeout is shown, and held against the caller's", async () => {
    const operations =
      'operations:\n      quick: { timeout: { total: 1s } }\n      GET /a.csv: { timeout: { read: 1m } }';
    const found = await lint(own(operations), '--caller-timeout', '3s');
    expect(found.instances[0].effective).toMatchObject({
      'operations.quick.timeout.total': 1000,
      'operations.GET /a.csv.timeout.read': 60_000,
    });
    expect(found.findings).toMatchObject([{ rule: 'no-timeout', severity: 'warning', line: 6 }]);
  });

  test.each([
    ['baseUrl: https://stock.test/v2', 'silent'],
    ['socketPath: /run/stock.sock', 'silent'],
    ['keys: { max: 100 }', 'not checked'],
  ])('with %s, shared-guard is %s', async (options, expected) => {
    expect([(await lint(own(options))).findings, await verdict('shared-guard', own(options))]).toEqual([[], expected]);
  });

  test.each(['origin: https://a.test\n    baseUrl: https://a.test/v2', 'socketPath: /run/a.sock\n    proxy: env'])(
    'two options that exclude each other get a warning: %j',
    async (options) => {
      expect((await lint(own(options))).findings).toMatchObject([
        { rule: 'invalid-config', severity: 'warning', line: 5 },
      ]);
    },
  );
});
