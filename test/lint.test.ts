import { readFileSync, symlinkSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { loadConfig } from '../src/config/load.ts';
import { configFilesOf } from '../src/targets/resilience4j/config/config-files.ts';
import { readConfiguration } from '../src/targets/resilience4j/config/configuration.ts';
import { instanceOf, isResilience4jConfig, readInstances } from '../src/targets/resilience4j/config/instances.ts';
import { BREAKER_DEFAULTS } from '../src/targets/resilience4j/settings.ts';
import { alerts, breaker, client, FULL, JAVA, lint, log, pom, project, REST, report, YML } from './lint-projects.ts';
import { switchgear } from './support/command.ts';
import { recording } from './support/recording.ts';
import { scratchFile, scratchFolder } from './support/scratch.ts';

const INHERITING = `resilience4j:
  circuitbreaker:
    configs:
      default:
        minimum-number-of-calls: 5
        wait-duration-in-open-state: \${WAIT:20s}
    instances:
      stock:
        sliding_window_size: 30
      search:
        failureRateThreshold: 40
`;
const LOW = breaker('minimumNumberOfCalls: 5');
const minimums = ({ instances }) =>
  instances.map(({ file, name, effective }) => [file, name, effective.minimumNumberOfCalls]);
const where = ({ findings }, rule) =>
  findings.filter((each) => each.rule === rule).map(({ file, line, instance }) => `${file}:${line} ${instance}`);

describe('the report', () => {
  test('JSON has each effective value, its origin and the version assumed', async () => {
    const { code, instances, findings, notChecked } = await lint({ 'application.yml': INHERITING });
    expect(code).toBe(1);
    expect(instances[0]).toMatchObject({
      file: 'application.yml',
      name: 'stock',
      readAs: expect.stringContaining('Resilience4j 2.4.0'),
      effective: {
        ...BREAKER_DEFAULTS,
        slidingWindowSize: 30,
        minimumNumberOfCalls: 5,
        waitDurationInOpenState: 20_000,
      },
      origins: {
        slidingWindowSize: { from: 'instances.stock', file: 'application.yml', line: 9 },
        waitDurationInOpenState: { from: 'configs.default', line: 6, via: `the default of \${WAIT}` },
        failureRateThreshold: { from: 'default' },
      },
    });
    expect(findings[0]).toEqual({
      rule: 'min-calls',
      severity: 'error',
      file: 'application.yml',
      line: 5,
      instance: 'stock',
      message: 'It can open after only 5 calls, so a few stray failures cut off a healthy dependency.',
      fix: 'Raise minimumNumberOfCalls to 10 or more.',
      places: [{ file: 'application.yml', line: 5 }],
    });
    expect(notChecked).toContainEqual({
      rule: 'no-fallback',
      needs: 'the Java sources',
      instances: ['stock', 'search'],
    });
  });

  test('the text says an inherited fault once, and warnings alone exit with 0', async () => {
    const { out } = await switchgear('lint', scratchFile('application.yml', INHERITING));
    expect(out.match(/: error .*/g)).toEqual([': error min-calls (stock, search)']);
    const warned = await switchgear('lint', scratchFile('application.yml', breaker()));
    expect([warned.code, warned.out]).toEqual([0, expect.stringContaining('0 errors, 2 warnings')]);
  });

  test('findings come first with errors at the top, and the rest is a count unless asked for', async () => {
    const path = scratchFile(
      'application.yml',
      `${breaker()}resilience4j.circuitbreaker.instances.z.slidingWindowSize: 5`,
    );
    const [brief, verbose] = [await switchgear('lint', path), await switchgear('lint', path, '--verbose')];
    for (const { out } of [brief, verbose]) expect(out.split('\n')[0]).toBe(`${path}:3: error min-calls (z)`);
    expect(brief.out).toMatch(/\n1 error, 2 warnings; \d+ rules passed, \d+ not checked\. Add --verbose.*\s*$/);
    for (const detail of [/slidingWindowSize +5 +instances.z, line 3/, /no-alert +needs/, /Passed\n.*cannot-trip/s]) {
      expect(verbose.out).toMatch(detail);
      expect(brief.out).not.toMatch(detail);
    }
  });

  test('SARIF is valid by its schema', async () => {
    const require = createRequire(createRequire(import.meta.url).resolve('@microsoft/jest-sarif'));
    const ajv = new (require('ajv'))({ schemaId: 'auto' }).addMetaSchema(
      require('ajv/lib/refs/json-schema-draft-04.json'),
    );
    const validate = ajv.compile(require('./schemas/sarif-2.1.0-rtm.5.json'));
    const { code, out } = await switchgear('lint', project({ 'my app/application.yml': INHERITING }), '--sarif');
    const sarif = JSON.parse(out);
    expect([code, validate(sarif), validate.errors]).toEqual([1, true, null]);
    expect(validate({ ...sarif, runs: [{}] })).toBe(false);
    const [{ results, tool }] = sarif.runs;
    expect(tool.driver.rules[results[0].ruleIndex].id).toBe('min-calls');
    expect(results[0].locations[0].physicalLocation).toEqual({
      artifactLocation: { uri: expect.stringMatching(/my%20app\/application.yml$/) },
      region: { startLine: 5 },
    });
    const twice = client(
      ['a', 'b'].map((name) => `@CircuitBreaker(name = "stock") public void ${name}() {}`).join('\n'),
    );
    const related = JSON.parse((await switchgear('lint', project({ [YML]: breaker(), [JAVA]: twice }), '--sarif')).out);
    expect(validate(related)).toBe(true);
    expect(related.runs[0].results.filter(({ ruleId }) => ruleId === 'no-fallback')).toMatchObject([
      {
        locations: [{ physicalLocation: { region: { startLine: 7 } } }],
        relatedLocations: [{ physicalLocation: { region: { startLine: 8 } } }],
      },
    ]);
  });

  test("Switchgear's values have their paths as keys", async () => {
    const { instances } = await lint({
      'switchgear.yaml': 'dependencies:\n  stock:\n    timeout: { total: 2s }\n    breaker: { mode: fixed }\n',
    });
    expect(instances[0]).toMatchObject({
      effective: { 'timeout.total': 2000, 'breaker.minCalls': 10 },
      origins: { 'timeout.total': { line: 3 }, 'breaker.minCalls': { from: 'default' } },
    });
  });

  test("a recording's keys divide the call rate for Switchgear, and not for Resilience4j's one breaker", async () => {
    const calls = await recording({}, { seconds: 60, rate: 20, keyOf: (lot) => Math.floor(lot * 40) });
    const found = await lint(
      {
        'application.yml': breaker('slidingWindowType: TIME_BASED, slidingWindowSize: 5, minimumNumberOfCalls: 10'),
        'switchgear.yaml': 'dependencies:\n  stock: { timeout: { total: 2s }, breaker: { window: { time: 5s } } }\n',
      },
      '--log',
      calls,
    );
    expect(where(found, 'cannot-trip')).toEqual(['switchgear.yaml:2 stock']);
    expect(found.notChecked.map(({ rule }) => rule)).not.toContain('cannot-trip');
  });

  test('a default config with no instance is checked, apart from the instances', async () => {
    const found = await lint({
      'application.properties': 'resilience4j.circuitbreaker.configs.default.slidingWindowSize=5',
    });
    expect([found.instances, found.defaults.length, where(found, 'min-calls')]).toEqual([
      [],
      1,
      ['application.properties:1 default'],
    ]);
  });

  test("a name can't drive the terminal", async () => {
    const path = scratchFile(
      'application.yml',
      'resilience4j.circuitbreaker.instances:\n  "[a\\e[2J\\x9b\\u202e]": { slidingWindowSize: 2 }',
    );
    for (const flags of [[], ['--json'], ['--sarif']]) {
      const { code, out } = await switchgear('lint', path, ...flags);
      expect([code, /[\p{Cc}\u202e]/u.test(out.replaceAll('\n', ''))]).toEqual([1, false]);
    }
  });
});

describe('what tune writes', () => {
  const calls = log({ name: 'stock', outage: [60, 100] }, { name: 'api.search.test', ms: 700, failEvery: 30 });

  test.each([
    ['switchgear', []],
    ['switchgear', ['--caller-timeout', '3s', '--recovery', '45s']],
    ['resilience4j', []],
  ])('for %s has no findings: %j', async (target, flags) => {
    const [folder, path] = [scratchFolder(), scratchFile('calls.csv', calls)];
    expect((await switchgear('tune', path, '--target', target, '--out', folder, ...flags)).code).toBe(0);
    for (const evidence of [[], ['--log', path]]) {
      const { code, instances, findings, notChecked } = await report(folder, ...flags, ...evidence);
      expect([code, instances.length, findings]).toEqual([0, 2, []]);
      const unchecked = notChecked.map(({ rule }) => rule);
      expect([unchecked.includes('no-alert'), unchecked.includes('failure-rate')]).toEqual([
        false,
        // A self-tuning breaker has no threshold to check against a log.
        target === 'resilience4j' && evidence.length === 0,
      ]);
    }
  });

  test('with the options that it keeps has no error, and a warning at each that stops the breaker deciding', async () => {
    const kept = 'retry: { attempts: 2 }, keys: { max: 50 }, breaker: { rampUp: 30s }, shadow: true, force: closed';
    const folder = project({ 'switchgear.yaml': `dependencies:\n  stock: { timeout: { total: 9s }, ${kept} }\n` });
    await switchgear('tune', scratchFile('calls.csv', calls), '--out', folder, '--force');
    const lines = readFileSync(join(folder, 'switchgear.yaml'), 'utf8').split('\n');
    const { code, findings } = await report(folder);
    expect(code).toBe(0);
    expect(findings.map(({ rule, line }) => `${rule} at ${lines[line - 1].trim()}`).sort()).toEqual([
      'not-deciding at force: closed',
      'not-deciding at shadow: true',
    ]);
  });
});

describe('silencing', () => {
  const above = (key, comment) => INHERITING.replace(new RegExp(`^( *)${key}`, 'm'), `$1${comment}\n$&`);

  test.each([
    ['on the line', INHERITING.replace('calls: 5', 'calls: 5 # switchgear-ignore min-calls'), []],
    ['above it, with a reason', above('minimum', '# switchgear-ignore no-alert, min-calls -- few calls'), []],
    ['above other comments', above('minimum', '# switchgear-ignore min-calls\n        # measured'), []],
    ['on a group', above('configs', '# switchgear-ignore min-calls'), []],
    ['for one instance', above('stock', '# switchgear-ignore min-calls'), ['search']],
    ['for the file', `${INHERITING}# switchgear-ignore-file min-calls`, []],
    ['not for another rule', above('minimum', '# switchgear-ignore no-alert -- min-calls'), ['stock', 'search']],
    ['not for another line', above('wait', '# switchgear-ignore min-calls'), ['stock', 'search']],
  ])('%s', async (_, text, left) => {
    const { findings, silenced, notes } = await lint({ 'application.yml': text });
    expect([findings.filter(({ rule }) => rule === 'min-calls').map(({ instance }) => instance), notes]).toEqual([
      left,
      [],
    ]);
    expect(silenced).toHaveLength(2 - left.length);
  });

  test('in Java, properties and switchgear.yaml', async () => {
    const { code, silenced } = await lint({
      'src/main/resources/application.properties':
        '# switchgear-ignore min-calls\nresilience4j.circuitbreaker.instances.stock.slidingWindowSize=2',
      [JAVA]: client(
        '// switchgear-ignore no-fallback\n@Override\n@CircuitBreaker(name = "stock", fallbackMethod = "none")\npublic void find() {}',
      ),
      'switchgear.yaml':
        'dependencies:\n  a:\n    timeout: { total: 1s }\n    breaker:\n      cooldown:\n        # switchgear-ignore wait-too-short\n        # assumed\n        initial: 1s\n',
    });
    expect([code, silenced.map(({ rule }) => rule)]).toEqual([0, ['no-fallback', 'min-calls', 'wait-too-short']]);
  });

  test('a misspelt rule is pointed out', async () => {
    const { code, notes } = await lint({ 'application.yml': above('minimum', '# switchgear-ignore min-call') });
    expect([code, notes]).toEqual([1, [expect.stringMatching(/^application.yml:5: .*no rule/)]]);
  });
});

describe('finding the files', () => {
  const guarded = (name) => client(`@CircuitBreaker(name = ${name})\npublic void find() {}`);

  test('modules are not merged, and output, packages and tests are skipped', async () => {
    const skipped = [
      'a/target/classes',
      'a/build/resources/main',
      'a/src/test/resources',
      'a/src/integrationTest/resources',
      'node_modules/x',
      '.git',
    ];
    const found = await lint({
      [`a/${YML}`]: LOW,
      [`b/${YML}`]: breaker(),
      'b/src/main/java/shop/build/Stock.java': guarded('"stock"'),
      'b/src/test/java/Stock.java': guarded('"tested"'),
      'gradle.properties': 'resilience4j.version=2.4.0',
      'chart/Chart.yaml': 'name: shop\ndependencies:\n  - name: redis\n',
      'chart/templates/service.yaml': 'name: {{ include "x" . }}: {{',
      ...Object.fromEntries(skipped.map((folder) => [`${folder}/application.yml`, LOW])),
    });
    expect(minimums(found)).toEqual([
      [`a/${YML}`, 'stock', 5],
      [`b/${YML}`, 'stock', 100],
    ]);
    expect(where(found, 'no-fallback')).toEqual(['b/src/main/java/shop/build/Stock.java:7 stock']);
  });

  test("a library's annotations go with the application that configures them", async () => {
    const found = await lint({
      [`app/${YML}`]: LOW,
      [`other/${YML}`]: LOW.replace('stock', 'x'),
      [`lib/${JAVA}`]: guarded('"stock"'),
    });
    expect([found.instances.map(({ name }) => name), where(found, 'no-fallback')]).toEqual([
      ['stock', 'x'],
      [`lib/${JAVA}:7 stock`],
    ]);
  });

  test('a loop of links, a dead link and a huge file do no harm', async () => {
    const folder = project({ [YML]: LOW, 'data.yml': '#'.repeat(1_000_001) });
    symlinkSync(folder, join(folder, 'loop'));
    symlinkSync(join(folder, 'none'), join(folder, 'dead.yml'));
    const { instances, notes } = await report(folder);
    expect([instances.length, notes]).toEqual([
      1,
      [expect.stringContaining('over 1 MB'), expect.stringContaining('no such file')],
    ]);
  });

  test("a profile's file is read when it is chosen or named, and otherwise pointed out", async () => {
    const files = { 'application.yml': breaker(), 'application-prod.yml': LOW };
    expect(await lint(files)).toMatchObject({ code: 0, notes: [expect.stringContaining('add --profile prod')] });
    expect(where(await lint(files, '--profile', 'eu,prod'), 'min-calls')).toEqual(['application-prod.yml:1 stock']);
    expect((await lint(files, '--profile', 'prd')).notes.join()).toContain("profile 'prd'");
    const { instances } = await report(join(project(files), 'application-prod.yml'));
    expect(instances).toMatchObject([{ effective: { minimumNumberOfCalls: 5, registerHealthIndicator: true } }]);
  });

  test('an imported file is part of its application', async () => {
    const found = await lint({
      [YML]: 'spring.config.import: classpath:guards.yml',
      'src/main/resources/guards.yml': LOW,
    });
    expect([minimums(found), where(found, 'min-calls')]).toEqual([
      [[YML, 'stock', 5]],
      ['src/main/resources/guards.yml:1 stock'],
    ]);
  });

  test('each ConfigMap is an application, with the lines of the manifest', async () => {
    const map = (name, text) => `kind: ConfigMap\ndata:\n  ${name}: |\n${text.replace(/^(?=.)/gm, '    ')}`;
    const properties = '# tuned\nresilience4j.circuitbreaker.instances.pay.minimumNumberOfCalls=2\n';
    const found = await lint({
      'k8s.yaml': `${map('application.yml', INHERITING)}---\n${map('application.properties', properties)}`,
    });
    expect(where(found, 'min-calls')).toEqual(['k8s.yaml:8 stock', 'k8s.yaml:8 search', 'k8s.yaml:20 pay']);
  });

  test("Maven's properties fill its placeholders", async () => {
    const files = {
      [YML]: breaker('minimumNumberOfCalls: @least@'),
      ...pom('web', '<properties><least>4</least></properties>'),
    };
    expect((await lint(files)).instances).toMatchObject([
      { effective: { minimumNumberOfCalls: 4 }, origins: { minimumNumberOfCalls: { via: '@least@' } } },
    ]);
  });

  test('names come from constants and placeholders, and never from comments or other libraries', async () => {
    const { instances, defaults } = await lint({
      [YML]: breaker('', 'app.guard: fromProperty'),
      'src/main/java/shop/Names.java':
        'interface Names { String BASE = "from"; class Inner { static final String ONE = BASE + "Constant"; } }',
      [JAVA]: client(`@CircuitBreaker(name = Names.Inner.ONE) public void a() {}
@CircuitBreaker(name = "\${app.guard}") public void b() {}
// @CircuitBreaker(name = "comment")
@CircuitBreaker(name = "#root.args[0]") public int c(Object name) { return switch (name) { case Point(int x, int y) when x > 0 -> x; default -> 0; }; }`),
      'src/main/java/shop/Other.java':
        'import org.springframework.retry.annotation.CircuitBreaker;\nclass Other { @CircuitBreaker(name = "foreign") void a() {} }',
    });
    expect([instances.map(({ name }) => name), defaults.length]).toEqual([
      ['stock', 'fromConstant', 'fromProperty'],
      1,
    ]);
  });

  test('a fallback is found in a superclass, and an alert through a recording rule', async () => {
    const { findings, notChecked } = await lint({
      [YML]: breaker(),
      'src/main/java/shop/Base.java': 'class Base { Item spare(int[] ids, Throwable cause) { return null; } }',
      'src/main/java/shop/Item.java': 'record Item() implements Thing {}',
      [JAVA]: client(
        '@CircuitBreaker(name = "stock", fallbackMethod = "spare") public Thing find(int... ids) { return null; }',
      ).replace('class Stock', 'class Stock extends Base'),
      ...alerts('open:count > 0'),
      'records.yml':
        'kind: PrometheusRule\nspec:\n  groups:\n    - rules:\n        - record: open:count\n          expr: sum(resilience4j_circuitbreaker_state{state!="closed"})\n',
    });
    expect([...findings, ...notChecked].filter(({ rule }) => /no-fallback|no-alert/.test(rule))).toEqual([]);
  });

  test('a broken file in a folder does not stop the rest', async () => {
    const found = await lint({
      [`a/${YML}`]: 'a: b\n  c: d\n',
      [`b/${YML}`]: LOW,
      [`b/${JAVA}`]: client('@CircuitBreaker(name = "x") void ('),
    });
    expect([where(found, 'invalid-config'), found.instances.length]).toEqual([[`a/${YML}:1 null`], 1]);
    expect(found.notes).toEqual([expect.stringContaining('could not be parsed as Java')]);
  });
});

describe('bad input', () => {
  const laughs = Array.from(
    { length: 12 },
    (_, index) => `a${index + 1}: &a${index + 1} [${Array(9).fill(`*a${index}`)}]`,
  ).join('\n');

  test.each([
    ['', [], /found no breaker to check/],
    ['server.port: 1', [], /found no breaker to check/],
    [`${LOW}\ta: b`, [], /application.yml:3: this is not valid YAML: Tabs/],
    [`a0: &a0 x\n${laughs}`, [], /application.yml:\d+: .*too large/],
    ['a: &a { b: *a }', [], /application.yml:1: .*check for a loop/],
    [LOW, ['--json', '--sarif'], /cannot be used with/],
    [LOW, ['--sample-rate', '10%'], /--sample-rate is about a log/],
    [LOW, ['--recovery', '45'], /with its unit/],
    [LOW, ['none.yml'], /none.yml: can't be read: there is no such file/],
  ])('exits with 2 and says why: case %#', async (text, flags, message) => {
    expect(await switchgear('lint', scratchFile('application.yml', text), ...flags)).toEqual({
      code: 2,
      out: '',
      err: expect.stringMatching(message),
    });
  });

  test('a log is matched by name in any spelling, or by --name', async () => {
    const files = (name) => ({ [YML]: breaker('failureRateThreshold: 12'), 'calls.csv': log({ name, failEvery: 10 }) });
    await expect(lint(files('other'))).rejects.toThrow(/no dependency matches.*--name/);
    for (const found of [await lint(files('other'), '--name', 'stock'), await lint(files('STOCK'))])
      expect(where(found, 'failure-rate')).toEqual([`${YML}:1 stock`]);
  });

  test('a non-breaking space is named as the cause', async () => {
    const { findings } = await lint({
      'application.yml': `${LOW}resilience4j.bulkhead.instances.stock:\n\u00a0\u00a0maxConcurrentCalls: 3\n`,
    });
    expect(findings).toContainEqual(
      expect.objectContaining({ line: 4, message: expect.stringContaining('non-breaking space') }),
    );
    for (const line of ['\u00a0\u00a0\u00a0\u00a0breaker: {}', '    breaker\u00a0: {}', '    breaker:\u00a0{}']) {
      const path = scratchFile('switchgear.yaml', `dependencies:\n  a:\n    timeout: { total: 1s }\n${line}\n`);
      expect(() => loadConfig(path)).toThrow(/:4: .*non-breaking space/);
    }
  });

  test('an empty group in switchgear.yaml is an absent one', () => {
    const load = (more) =>
      loadConfig(scratchFile('switchgear.yaml', `dependencies:\n  a:\n    timeout: { total: 1s }\n${more}`))
        .dependencies;
    expect(load('    breaker:\n    bulkhead:\n      # max: 3\n')).toEqual(load(''));
  });

  test.each([
    ['application.yml', `${LOW}password: hunter2: x`],
    ['application.yml', `${LOW}password: *hunter2`],
    ['application.yml', `${LOW}password: |hunter2`],
    ['application.yml', `${LOW}password: "a" hunter2`],
    ['application.yml', `${LOW}password: !hunter2!x a`],
    ['application.yml', breaker('password: hunter2, token:hunter2')],
    ['application.yml', breaker(`slidingWindowSize: "\${db.password}"`, 'db.password: 73310042')],
    ['application.yml', breaker(`slidingWindowSize: "\${DB_PASSWORD:73310042}"`)],
    [
      'application.yml',
      breaker(
        `slidingWindowType: "\${db.url}", baseConfig: "\${db.url}", ignoreExceptions: "\${db.url}"`,
        'db.url: pg://a:hunter2@db',
      ),
    ],
    ['application.properties', 'resilience4j.circuitbreaker.instances.a.slidingWindowSize=5\\\npassword=hunter2'],
    ['application.properties', 'resilience4j.circuitbreaker.instances.a.baseConfig=a\\\npassword=hunter2'],
    ['switchgear.yaml', 'dependencies:\n  a: { origin: *hunter2 }'],
    ['Stock.java', client('@CircuitBreaker(name = "a") String key = "hunter2" "x";')],
  ])('no secret is printed from %s: case %#', async (name, text) => {
    const path = scratchFile(name, text);
    for (const flags of [[], ['--json'], ['--sarif']]) {
      const { out, err } = await switchgear('lint', path, ...flags);
      expect(out + err).toContain(name);
      expect(out + err).not.toMatch(/hunter2|73310042/);
    }
  });
});

describe('instances for a replay', () => {
  const read = (text, name = 'stock') =>
    instanceOf(readConfiguration(configFilesOf(scratchFile('application.yml', text))[0], {}), name);
  const verdicts = (...args) => Object.values(read(breaker(...args)).judgements).join(' ');

  test('have their bulkhead and their shortest timeout', () => {
    const more =
      'resilience4j: { bulkhead.instances.stock.maxConcurrentCalls: 7, timelimiter.instances.stock.timeoutDuration: 3s }\nclients.stock.read-timeout: 2s';
    expect(read(breaker('', more))).toMatchObject({
      breaker: BREAKER_DEFAULTS,
      bulkhead: { maxConcurrentCalls: 7, maxWaitDuration: 0 },
      timeoutMs: 2000,
    });
    expect(read(INHERITING, 'other')).toMatchObject({
      breaker: { minimumNumberOfCalls: 5, slidingWindowSize: 100 },
      bulkhead: undefined,
      timeoutMs: undefined,
    });
  });

  test('judge a 4xx, a 5xx, a timeout and a full bulkhead by their lists', () => {
    expect(verdicts('')).toBe('failure failure failure failure');
    expect(verdicts(`ignoreExceptions: [${REST}.HttpClientErrorException, ${FULL}]`)).toBe(
      'ignored failure failure ignored',
    );
    expect(verdicts('recordExceptions: feign.RetryableException')).toBe('success success failure success');
    expect(
      verdicts('recordExceptions: java.io.IOException', 'resilience4j.timelimiter.instances.stock.timeoutDuration: 1s'),
    ).toBe('success success success success');
    expect(read(breaker('ignoreExceptionPredicate: shop.Is4xx'))).toMatchObject({
      judgements: { clientError: 'ignored' },
      assumptions: [expect.stringContaining('Is4xx')],
    });
  });

  test('are never made from a guess', () => {
    const path = scratchFile('application.yml', INHERITING.replace(':20s', ''));
    expect(() => readInstances(path)).toThrow(
      /application.yml:6: stock: waitDurationInOpenState needs the value of \$\{WAIT\}/,
    );
  });

  test('are told from a switchgear.yaml by content', () => {
    const is = (text) => isResilience4jConfig(scratchFile('config', text));
    const own = readFileSync('examples/shop/switchgear.yaml', 'utf8');
    expect(
      [INHERITING, 'resilience4j.retry.instances.a.maxAttempts=1', `# resilience4j.\n${own}`, 'a: 1'].map(is),
    ).toEqual([true, true, false, false]);
  });
});
