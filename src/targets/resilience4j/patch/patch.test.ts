import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { scratchFolder } from '../../../../test/support/scratch.ts';
import { randomSpringFile } from '../../../../test/support/spring-files.ts';
import { FLAT, PATCHABLE, patched, tunedAs, written } from '../../../../test/support/spring-patches.ts';
import { traceOf, workload } from '../../../../test/support/workload.ts';
import { profile } from '../../../tuner/profile/profile.ts';
import { tune } from '../../../tuner/tune.ts';
import { readInstances } from '../config/instances.ts';
import { RESILIENCE4J } from '../engine.ts';
import { patchFor } from './index.ts';

const CB = 'resilience4j.circuitbreaker';
const STOCK = tunedAs('stock');
const TIMED = tunedAs('stock', { window: { time: 5000 } });

/** Patches an application.yml, or the first of these files, and reads it back. */
function run(files, { dependencies = [STOCK], profiles } = {}) {
  const path = written(scratchFolder(), typeof files === 'string' ? { 'application.yml': files } : files);
  const before = readInstances(path, { profiles });
  const { after, diff, notes } = patched(path, dependencies, profiles);
  const instances = readInstances(path, { profiles });
  const removed = diff.split('\n').filter((line) => /^-(?!--)/.test(line));
  return {
    path,
    before,
    instances,
    stock: instances.get('stock'),
    text: String(after),
    removed,
    notes: notes.join('\n'),
  };
}

/** The settings of the breakers that were not tuned. Their assumptions name lines, which move. */
const others = (instances) =>
  new Map(
    [...instances].flatMap(([name, { assumptions, ...settings }]) => (name === 'stock' ? [] : [[name, settings]])),
  );

describe.each([
  ['back-off', STOCK],
  [
    'a flat wait and a time window',
    tunedAs('stock', { cooldown: FLAT, window: { time: 5000 }, slow: { after: 800, rate: 0.8 } }),
  ],
])('with %s', (_, dependency) => {
  test.each(Object.entries(PATCHABLE))(
    'only the tuned breaker changes, and only once: %s',
    (_, { files, profiles }) => {
      const { path, before, instances, stock } = run(files, { dependencies: [dependency], profiles });
      const { breaker, bulkhead } = dependency.values;
      expect([stock.breaker, stock.bulkhead, stock.timeoutMs]).toEqual([breaker, bulkhead, 2000]);
      expect(others(instances)).toEqual(others(before));
      expect(patchFor({ path, profiles }, [dependency]).diff).toBe('');
    },
  );
});

test('in seeded files of every style, the tuned breaker gets its values, and other breakers and comments stay', () => {
  for (let seed = 1; seed <= 60; seed++) {
    const { files, profiles } = randomSpringFile(seed);
    const dependency = [STOCK, TIMED, tunedAs('stock', { cooldown: FLAT })][seed % 3];
    const { before, instances, stock, text } = run(files, { dependencies: [dependency], profiles });
    const { breaker, bulkhead } = dependency.values;
    expect([stock.breaker, stock.bulkhead, stock.timeoutMs], `seed ${seed}`).toEqual([breaker, bulkhead, 2000]);
    expect(others(instances), `seed ${seed}`).toEqual(others(before));
    expect(text.match(/#.*/g), `seed ${seed}`).toEqual(Object.values(files)[0].match(/#.*/g));
  }
}, 120_000);

test('every byte but the changed values stays, and new lines follow the file', () => {
  const file = (size, wait, more) =>
    `\ufeff# Größe\r\nresilience4j:\r\n   circuitbreaker.instances:\r\n      stock:\r\n         sliding-window-size:   '${size}'  # calls\r\n\r\n         wait-duration-in-open-state: ${wait}\r\n         minimum-number-of-calls: 12\r\n         failure-rate-threshold: 60.0\r\n         max-wait-duration-in-half-open-state: PT10S${more}\r\n   # The rest.\r\n   bulkhead.instances.stock.max-concurrent-calls: 14\r\n   timelimiter.instances.stock.timeout-duration: 2000`;
  const { text } = run(file(50, 60000, ''), { dependencies: [tunedAs('stock', { cooldown: FLAT })] });
  expect(text).toBe(file(20, 7000, '\r\n         permitted-number-of-calls-in-half-open-state: 3'));
});

test("Maven's placeholders, which are not valid YAML, stay", () => {
  const { text, stock } = run(`version: @project.version@\n${CB}.instances.stock.slidingWindowSize: 50\n`);
  expect([text.split('\n')[0], stock.breaker]).toEqual(['version: @project.version@', STOCK.values.breaker]);
});

test('bytes that are not UTF-8 stay', () => {
  const { path } = run(PATCHABLE['properties in Latin-1, with CRLF and a continued line'].files);
  expect(readFileSync(path, 'latin1')).toMatch(/^# Gr\xf6\xdfe\r\n/);
});

test('several dependencies share one patch, even when they share an anchor', () => {
  const tax = tunedAs('tax', { probes: 5 });
  const { before, instances } = run(PATCHABLE['an anchor that another breaker uses'].files, {
    dependencies: [STOCK, tax],
  });
  expect([...instances.values()].map(({ breaker }) => breaker)).toEqual([
    STOCK.values.breaker,
    tax.values.breaker,
    before.get('mail').breaker,
  ]);
});

describe('a value stays, and a note gives the recommended one, if it', () => {
  const own = (lines) => `${CB}.instances:\n  stock:\n    slidingWindowSize: 50\n${lines}\n`;
  const shared = (value) => `${own('')}${CB}.configs.default:\n  minimumNumberOfCalls: ${value}\n`;
  test.each([
    ['is pinned', own('    minimumNumberOfCalls: 7 # pinned: see the runbook'), 'is pinned'],
    ['is pinned from above', own('    # Pinned\n    # by Ann.\n    minimumNumberOfCalls: 7'), 'is pinned'],
    ['is pinned in a shared config', shared('7 # pinned'), 'is pinned'],
    ['is pinned as a dotted key', `${CB}.instances.stock.minimumNumberOfCalls: 7 # pinned\n`, 'is pinned'],
    [
      'is pinned in properties',
      { 'application.properties': `# pinned\n${CB}.instances.stock.minimumNumberOfCalls=7\n` },
      'is pinned',
    ],
    ['is pinned in a flow map', `${CB}.instances.stock: {\n  minimumNumberOfCalls: 7 # pinned\n  }\n`, 'is pinned'],
    ['is a placeholder', own(`    minimumNumberOfCalls: \${MIN:7}`), `placeholder \${MIN}`],
    ['is a placeholder in a shared config', shared(`\${MIN:7}`), `placeholder \${MIN}`],
    [
      'is what another breaker refers to',
      own(`    minimumNumberOfCalls: 7\n  tax.slidingWindowSize: \${${CB}.instances.stock.minimum-number-of-calls}`),
      'would change tax too',
    ],
    [
      'is set by a file that outranks this one',
      { 'application.yml': own(''), 'application.properties': `${CB}.instances.stock.minimumNumberOfCalls=7` },
      'application.properties sets minimumNumberOfCalls and outranks this file',
    ],
  ])('%s', (_, files, reason) => {
    const { stock, notes, path } = run(files);
    expect(stock.breaker).toEqual({ ...STOCK.values.breaker, minimumNumberOfCalls: 7 });
    expect(notes.split('\n')[0]).toContain('stock: The patch leaves out minimumNumberOfCalls 12, since ');
    expect(notes.split('\n')[0]).toContain(reason);
    expect(patchFor({ path }, [tunedAs('stock', { probes: 8 })]).diff).not.toMatch(/^[-+].*minimum/im);
  });
});

test('a pin on a block keeps all of it', () => {
  const { stock, before, notes } = run(`${CB}.instances:\n  stock: # pinned\n    slidingWindowSize: 50\n`);
  expect([stock.breaker, notes.match(/block is pinned/g).length]).toEqual([before.get('stock').breaker, 1]);
});

test("a window's type doesn't change without its size", () => {
  const { stock } = run(`${CB}.instances.stock.slidingWindowSize: \${SIZE:5}\n`, { dependencies: [TIMED] });
  expect(stock.breaker).toMatchObject({ slidingWindowType: 'COUNT_BASED', slidingWindowSize: 5 });
});

test.each([
  ['is pinned', `${CB}.instances.stock:\n  waitDurationInOpenState: 9s\n  enableRandomizedWait: true # pinned\n`],
  [
    'is pinned in a shared config',
    `${CB}.configs.default:\n  waitDurationInOpenState: 9s\n  enableRandomizedWait: true # pinned\n${CB}.instances.stock.baseConfig: default\n`,
  ],
  [
    "is another profile's",
    `${CB}.instances.stock.waitDurationInOpenState: 9s\n---\nspring.config.activate.on-profile: prod\n${CB}.instances.stock.enableRandomizedWait: true\n`,
  ],
])('the wait is not shortened if back-off would conflict with a randomised wait that %s', (_, text) => {
  const { path, notes } = run(text);
  const { breaker } = readInstances(path, { profiles: ['prod'] }).get('stock');
  expect([breaker.waitDurationInOpenState, breaker.randomizedWaitFactor]).toEqual([9000, 0.5]);
  expect(notes).toMatch(/leaves out waitDurationInOpenState 2s with .*enableRandomizedWait/);
});

describe('profiles', () => {
  const text = `${CB}.instances.stock.minimumNumberOfCalls: 5\n---\nspring.config.activate.on-profile: prod\n${CB}.instances.stock.slidingWindowSize: 50\n`;

  test("a profile's patch leaves the other profiles as they were", () => {
    const { path, stock } = run(text, { profiles: ['prod'] });
    expect(stock.breaker).toEqual(STOCK.values.breaker);
    expect(readFileSync(path, 'utf8').split('---')[0]).toBe(text.split('---')[0]);
  });

  test('a note names a profile whose window size changes its meaning', () => {
    const { notes, removed } = run(text, { dependencies: [TIMED] });
    expect([notes, removed.length]).toEqual([expect.stringContaining('the profile prod will mean 50 seconds'), 1]);
  });
});

describe('timeouts and bulkheads', () => {
  const breaker = `${CB}.instances.stock.slidingWindowSize: 50\n`;
  const FEIGN = 'spring.cloud.openfeign';

  test('one that nothing is known to use is added with a note', () => {
    expect(run(breaker).notes).toMatch(/@Bulkhead\(name = "stock"\).*\n.*@TimeLimiter.*readTimeout 1.5s/);
  });

  test("a client's own timeouts change in their own unit, and it gets no time limiter", () => {
    const { text } = run(`${FEIGN}.client.config.stock: {connectTimeout: 5000, readTimeout: 9000}\n${breaker}`);
    expect(text).toContain('{connectTimeout: 400, readTimeout: 1500}');
    expect(text).not.toContain('timelimiter');
  });

  test('a timeout that all clients share stays', () => {
    const { text, notes } = run(`spring.http.client.read-timeout: 9s\n${breaker}`);
    expect([text, notes]).toEqual([
      expect.stringContaining('read-timeout: 9s'),
      expect.stringContaining('for all clients'),
    ]);
  });

  test("Spring Cloud's hidden time limiter gets the total", () => {
    const { before, stock, notes } = run(`${FEIGN}.circuitbreaker.enabled: true\n${breaker}`);
    expect([before.get('stock').timeoutMs, stock.timeoutMs, notes.includes('@TimeLimiter')]).toEqual([
      1000,
      2000,
      false,
    ]);
  });

  test('a time limiter that is switched off is not written', () => {
    const off = 'spring.cloud.circuitbreaker.resilience4j.disable-time-limiter: true';
    const { text, notes } = run(`${FEIGN}.circuitbreaker.enabled: true\n${off}\n${breaker}`);
    expect([text.includes('timelimiter'), notes]).toEqual([false, expect.stringContaining('switched off')]);
  });

  test('a thread-pool bulkhead gets no second bulkhead', () => {
    const { stock, notes } = run(`${breaker}resilience4j.thread-pool-bulkhead.instances.stock.queueCapacity: 5\n`);
    expect([stock.bulkhead, notes]).toEqual([undefined, expect.stringContaining('thread-pool')]);
  });
});

test.each([
  ['stock-level', 'stockLevel', 'stockLevel'],
  ['default', 'default', 'default'],
  ['api.example.com', '"[api.example.com]"', 'api.example.com'],
])('the dependency %s is the instance %s', (logged, key, name) => {
  const { instances } = run(`${CB}.instances:\n  ${key}:\n    slidingWindowSize: 50\n`, {
    dependencies: [tunedAs(logged)],
  });
  const { breaker, bulkhead } = STOCK.values;
  expect([...instances]).toEqual([[name, expect.objectContaining({ breaker, bulkhead })]]);
});

test('of two dependencies that Spring takes for one, the second is left out', () => {
  const dependencies = [tunedAs('a-b'), tunedAs('ab', { probes: 9 })];
  const { instances, notes } = run(`${CB}.instances.stock.slidingWindowSize: 5\n`, { dependencies });
  expect([instances.get('a-b').breaker, notes]).toEqual([
    STOCK.values.breaker,
    expect.stringContaining('ab: It is not in the patch'),
  ]);
});

test("there is no patch where the file's exception lists would make the new values worse than today's", () => {
  const trace = traceOf(workload({ seconds: 300, ignored: 0.35, outages: [[100, 110]] }));
  const seen = profile(trace);
  const dependencies = [{ name: 'stock', trace, profile: seen, tuning: tune(trace, seen, { engine: RESILIENCE4J }) }];
  const file = (more) => `${CB}.instances.stock: {failureRateThreshold: 90, waitDurationInOpenState: 1s${more}}\n`;
  const counted = run(file(''), { dependencies });
  expect([counted.text, counted.notes]).toEqual([file(''), expect.stringMatching(/would misjudge.*\n.*4xx/)]);
  const ignoring = file(', ignoreExceptions: [org.springframework.web.client.HttpClientErrorException]');
  expect(run(ignoring, { dependencies }).text).not.toBe(ignoring);
});

test.each([
  ['UTF-16', Buffer.from(`\ufeff${CB}.instances.stock.slidingWindowSize: 5\n`, 'utf16le')],
  ['ConfigMap', `kind: ConfigMap\ndata:\n  application.yml: |\n    ${CB}.instances.stock.slidingWindowSize: 5\n`],
])('a file that can have no patch says why: %s', (why, content) => {
  const { diff, notes } = patchFor({ path: written(scratchFolder(), { 'application.yml': content }) }, [STOCK]);
  expect([diff, notes]).toEqual(['', [expect.stringContaining(why)]]);
});

test('the patch names the real file from the working directory, whatever is in its path', () => {
  const folder = scratchFolder();
  const real = written(folder, { 'my "shop"/größe/application.yml': `${CB}.instances.stock.slidingWindowSize: 5\n` });
  mkdirSync(join(folder, 'link'));
  symlinkSync(real, join(folder, 'link/application.yml'));
  const cwd = vi.spyOn(process, 'cwd').mockReturnValue(folder);
  onTestFinished(() => cwd.mockRestore());
  const patch = patched(join(folder, 'link/application.yml'), [STOCK]);
  expect([patch.folder, readInstances(real).get('stock').breaker]).toEqual(['.', STOCK.values.breaker]);
});

describe('the diff that is shown', () => {
  const shown = (files) => {
    const path = written(scratchFolder(), files);
    const patch = patched(path, [STOCK]);
    expect(readInstances(path).get('stock').breaker).toEqual(STOCK.values.breaker);
    return patch;
  };
  const SIZE = `${CB}.instances.stock.slidingWindowSize`;

  test.each([
    ['application.yml', `db.password: 271828\n${SIZE}: 50\nmail.login: 271828\n`],
    ['application.yml', `${SIZE}: 50\n# was: 271828\nkeys:\n- a271828\n`],
    [
      'application.yml',
      `pem: |\n  271828=\n${CB}.instances:\n  stock:\n    slidingWindowSize: 50\nurl: db://u:271828@h\n`,
    ],
    ['application.properties', `pin 271828\n${SIZE}=50\npin2=\\\n  271828\n`],
  ])('has no secret of %s for context, and still applies: %j', (name, text) => {
    const { diff } = shown({ [name]: text });
    expect(diff).toMatch(/^-.*slidingWindowSize/m);
    expect(diff).not.toContain('271828');
  });

  test.each([`{ "${SIZE}": 50, "password": "271828" }`, `${SIZE}: 50 # password 271828\n`])(
    'is left out if a line that changes may hold a secret: %j',
    (text) => {
      const { diff, notes } = shown({ 'application.yml': text });
      expect([diff, notes.at(-1)]).toEqual(['', expect.stringContaining('--out writes it')]);
    },
  );

  test("keeps Resilience4j's own lines for context", () => {
    const text = `${CB}.instances:\n  tax:\n    slidingWindowSize: 9\n  stock:\n    slidingWindowSize: 50\n`;
    expect(shown({ 'application.yml': text }).diff).toContain('\n   stock:\n');
  });
});

test("a note gives the client's timeouts where the file has only a time limiter", () => {
  const { notes } = run(
    `${CB}.instances.stock.slidingWindowSize: 50\nresilience4j.timelimiter.instances.stock.timeoutDuration: 9s\n`,
  );
  expect(notes).toContain('Give your client connectTimeout 400ms with readTimeout 1.5s');
});
