import { readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { parseDocument } from 'yaml';
import { instanceName, namesOf } from '../src/targets/resilience4j/names.ts';
import { JAVA_CLIENTS, JAVA_FALLBACKS, resilience4jFiles } from '../src/targets/resilience4j/outputs/index.ts';
import { faultyUpstream } from '../src/testing/faulty-upstream.ts';
import { shopApplication } from './java/app/application.ts';
import { tuned } from './java/app/tuned.ts';
import { eventually } from './support/servers.ts';

// One application holds every dependency below, so that javac runs once and a JVM starts three times.

const backOff = (wait, multiplier, cap) => ({
  waitDurationInOpenState: wait,
  exponentialBackoffMultiplier: multiplier,
  exponentialMaxWaitDurationInOpenState: cap,
});
const window = (type, size, minimum) => ({
  slidingWindowType: type,
  slidingWindowSize: size,
  minimumNumberOfCalls: minimum,
});
const slow = (after, rate) => ({ slowCallDurationThreshold: after, slowCallRateThreshold: rate });
const probes = (count) => ({ permittedNumberOfCallsInHalfOpenState: count });

const PAIRS = JAVA_CLIENTS.flatMap((client) =>
  JAVA_FALLBACKS.map((fallback) => tuned(`${client}-${fallback}`, { client, fallback })),
);
const IMPATIENT = [
  ...JAVA_CLIENTS.map((client) => tuned(`${client}-read`, { client, timeouts: { readTimeout: 250 } })),
  tuned('webclient-total', { client: 'webclient', timeouts: { timeoutDuration: 250 } }),
];
const SMALL = [tuned('smallcache', { fallback: 'stale' }), tuned('smallqueue', { fallback: 'queue' })];
const FULL = tuned('orderService', {
  client: 'webclient',
  probesEarly: true,
  breaker: { ...window('TIME_BASED', 20, 40), ...slow(1500, 80), ...backOff(2500, 1.5, 120_000) },
});
// The corners of what the tuner may choose, under the names that are hardest to keep as text.
const HOSTILE = [
  ['api.example.com:443', { ...window('COUNT_BASED', 20_000, 10_000), failureRateThreshold: 90, ...probes(10) }],
  [`GET /x "\${x}" #{1/0} */ \\u000a \\`, { ...window('TIME_BASED', 1, 10_000), ...backOff(2000, 1.1, 120_000) }],
  ['支払い😀\n}\u2028\uffff\ud800: [', { ...window('TIME_BASED', 30, 10), failureRateThreshold: 30, ...probes(1) }],
  ['null', { ...window('COUNT_BASED', 10, 100), ...backOff(120_000, 2, 120_000), ...slow(100, 30) }],
  ['a-b', { failureRateThreshold: 33.3, ...backOff(7777, 1.3, 9000), ...slow(1234.5, 100) }],
  ['ab', { failureRateThreshold: 70, waitDurationInOpenState: 120_000, ...window('COUNT_BASED', 30, 13) }],
  ['AB', { failureRateThreshold: 80, waitDurationInOpenState: 47_250 }],
].map(([name, breaker], index) => tuned(name, { breaker, timeouts: { readTimeout: 60_000 + index } }));
const ALL = [...PAIRS, ...IMPATIENT, ...SMALL, FULL, ...HOSTILE];

const FILES = resilience4jFiles(ALL, { javaPackage: 'shop' });
const textOf = (file) => FILES.find((each) => each.file === file).text;
const shop = shopApplication();
const { folder, write, ask } = shop;
const upstreams = {};

/** One dependency of the running application, healthy and with an empty window. */
async function dependency(name) {
  const upstream = upstreams[name];
  const query = { name: instanceName(name) };
  await upstream.recover();
  await ask('POST', 'reset', query);
  const call = (input = '1') => ask('POST', 'call', { ...query, input });
  const queued = (state) => shop.queued(name, state);
  return { upstream, call, queued, state: () => ask('GET', 'state', query) };
}

/** Runs a test on several dependencies side by side, and on none beside any other test. */
const atOnce = (cases) => (title, body) => describe(title, () => test.concurrent.each(cases)('$name', body));
const withFallback = (kind) => PAIRS.filter(({ fallback }) => fallback === kind);

const scrape = async () => (await fetch(`${shop.origin}/actuator/prometheus`)).text();
const sample = async (series) => Number((await scrape()).split(`\n${series} `)[1]?.split('\n')[0]);
const keysOf = (requests) => requests.map(({ headers }) => headers['idempotency-key']);

/** Echoes a request. The input `hold` waits for the test, and `moved` is redirected. */
let held;
async function echo({ url, body }) {
  const input = body || decodeURIComponent(url.slice('/items/'.length));
  if (input === 'hold') await held.promise;
  if (input === 'moved') return new Response(null, { status: 307, headers: { location: '/items/elsewhere' } });
  if (input === 'large') return { input: 'x'.repeat(300_000) };
  return input === 'empty' ? new Response(null, { status: 204 }) : { input };
}

beforeAll(async () => {
  await shop.compile(FILES);
  const clients = {};
  for (const { name } of ALL) {
    upstreams[name] = await faultyUpstream(echo);
    const { clientKey } = namesOf(
      name,
      ALL.map((each) => each.name),
    );
    clients[clientKey] = {
      url: `${upstreams[name].origin}/items`,
      queueFolder: `queues/${clientKey}`,
      staleScope: 'shared',
    };
  }
  Object.assign(clients.smallcache, { staleMaxAge: '3s', staleMaxSize: '2KB' });
  Object.assign(clients.smallqueue, { queueMaxWrites: 2, idempotent: true });
  shop.configure(clients);
});

afterAll(async () => {
  await shop.remove();
  await Promise.all(Object.values(upstreams).map((upstream) => upstream.close()));
});

describe('the generated tests', () => {
  const instance = (module, key) => ['resilience4j', module, 'instances', FULL.name, key];
  const EDITS = [
    ...Object.entries({
      slidingWindowType: 'COUNT_BASED',
      slidingWindowSize: 21,
      minimumNumberOfCalls: 39,
      failureRateThreshold: 49,
      slowCallDurationThreshold: '1501ms',
      slowCallRateThreshold: 79,
      waitDurationInOpenState: '2499ms',
      enableExponentialBackoff: false,
      exponentialBackoffMultiplier: 1.6,
      exponentialMaxWaitDurationInOpenState: '119s',
      permittedNumberOfCallsInHalfOpenState: 3,
      maxWaitDurationInHalfOpenState: '0s',
      ignoreExceptions: ['java.io.IOException'],
      ignoreExceptionPredicate: 'shop.FeignNoneClientErrors',
    }).map(([key, value]) => [instance('circuitbreaker', key), value]),
    [instance('bulkhead', 'maxConcurrentCalls'), 7],
    [instance('bulkhead', 'maxWaitDuration'), '1ms'],
    [instance('timelimiter', 'timeoutDuration'), '1s'],
    [['clients', 'order-service', 'connectTimeout'], '1s'],
    [['clients', 'order-service', 'readTimeout'], '1s'],
  ];
  const IN_CODE = [...JAVA_CLIENTS.map((client) => PAIRS.find((each) => each.client === client)), FULL, ...HOSTILE];
  const results = {};

  beforeAll(async () => {
    const round = (id, { name }, config) => {
      const { file } = FILES.find((each) => each.name === name && each.file.startsWith('src/test/'));
      return { id, test: `shop.${basename(file, '.java')}`, config: `file:${config}` };
    };
    const edited = EDITS.map(([path, value], index) => {
      const document = parseDocument(resilience4jFiles([FULL], { javaPackage: 'shop' })[0].text);
      expect(document.hasIn(path)).toBe(true);
      document.setIn(path, value);
      return round(`edited ${path.at(-1)}`, FULL, write(`edited-${index}.yml`, document.toString()));
    });
    const inherited = write(
      'inherited.yml',
      'resilience4j.circuitbreaker.configs.default.recordExceptions: java.io.IOException',
    );
    const rounds = [
      ...[...PAIRS, FULL, ...HOSTILE].map((each) => round(`yaml ${each.name}`, each, 'application.yml')),
      ...IN_CODE.map((each) => round(`code ${each.name}`, each, write('empty.yml', ''))),
      ...['application.yml', 'empty.yml'].map((config) =>
        round(`inherited ${config}`, FULL, `${inherited},file:${config}`),
      ),
      ...edited,
    ];
    write('rounds.json', JSON.stringify(rounds.map(({ test, config }) => ({ test, config }))));
    await shop.runJava('runner.Rounds', 'rounds.json', 'results.json');
    const outcomes = JSON.parse(readFileSync(join(folder, 'results.json'), 'utf8'));
    for (const [index, { id }] of rounds.entries()) results[id] = outcomes[index];
  });

  const allPass = ({ reasons }) => ({ passed: reasons.slowCallDurationThreshold ? 5 : 4, failures: [] });

  test.each([...PAIRS, FULL, ...HOSTILE])('pass for $name with the YAML and the Java settings both there', (each) => {
    expect(results[`yaml ${each.name}`]).toEqual(allPass(each));
  });

  test.each(IN_CODE)('find the same values for $name in the Java settings alone', (each) => {
    expect(results[`code ${each.name}`]).toEqual(allPass(each));
  });

  test.each(['application.yml', 'empty.yml'])(
    "pass with %s beside a service's own list of recorded exceptions",
    (config) => {
      expect(results[`inherited ${config}`]).toEqual(allPass(FULL));
    },
  );

  test.each(EDITS.map(([path]) => path.at(-1)))('fail when %s is edited in the YAML', (key) => {
    expect(results[`edited ${key}`].failures).toContainEqual(expect.stringContaining('AssertionFailedError'));
  });
});

describe('in a running application', () => {
  beforeAll(() => shop.start('application.yml'));

  const CLIENT_ERROR = { error: expect.stringMatching(/^(NotFound|Gone|BadRequest)$/) };
  const REFUSED = {
    stale: { source: 'STALE', value: '{"input":"1"}' },
    queue: { source: 'QUEUED' },
    default: { source: 'DEFAULT', value: '{}' },
    none: { error: 'DependencyUnavailableException' },
  };
  const FAILED = { ...REFUSED, queue: { error: 'WriteInDoubtException' } };
  const drained = ({ queued }) => eventually(() => expect([...queued('pending'), ...queued('sending')]).toEqual([]));

  test('each counter exists from zero', async () => {
    expect(await sample('circuitbreaker_openings_total{from="closed",name="feign-none"}')).toBe(0);
    expect(await sample('bulkhead_refusals_total{name="feign-none"}')).toBe(0);
  });

  atOnce(PAIRS)('each passes a 4xx or a redirect to its caller, uncounted', async ({ name }) => {
    const { upstream, call, state } = await dependency(name);
    expect(await call('moved')).toMatchObject({ message: expect.stringMatching(/307|Redirected/) });
    for (const status of [404, 400, 410, 404]) {
      await upstream.fail(status);
      expect(await call()).toMatchObject(CLIENT_ERROR);
    }
    expect(await state()).toMatchObject({ state: 'CLOSED', calls: 0 });
    expect(upstream.requests).toHaveLength(5);
  });

  atOnce(PAIRS)('each counts every failure, falls back, and sends it once', async ({ name, fallback }) => {
    const { upstream, call, state } = await dependency(name);
    const before = upstream.requests.length;
    const faults = [429, 408, 503, 'reset', 'lost-response', 'broken-body'];
    for (const fault of faults.slice(0, 3)) {
      await upstream.fail(fault);
      await call();
    }
    expect(await state()).toMatchObject({ calls: 3, failures: 3 });
    for (const fault of faults) {
      // A success first, so that the fault meets a connection that is used again, which is when clients retry.
      await dependency(name);
      expect(await call()).toMatchObject({ source: 'LIVE', value: '{"input":"1"}' });
      await upstream.fail(fault);
      expect([fault, await call()]).toMatchObject([fault, FAILED[fallback]]);
      expect(await state()).toMatchObject({ calls: 2, failures: 1 });
    }
    expect(upstream.requests).toHaveLength(before + 3 + 2 * faults.length);
  });

  atOnce(PAIRS)('each carries any text, and an empty answer', async ({ name }) => {
    const { call } = await dependency(name);
    for (const input of ['a/b?c#{d} é日', 'a%20b']) expect(JSON.parse((await call(input)).value)).toEqual({ input });
    expect(await call('empty')).toMatchObject({ source: 'LIVE', value: '' });
  });

  test('a full bulkhead refuses into the fallback, and the breaker counts none of it', async () => {
    let release;
    held = { promise: new Promise((resolve) => (release = resolve)) };
    const holding = [];
    try {
      for (const { name, fallback } of PAIRS) {
        const { upstream, call, state } = await dependency(name);
        const before = upstream.requests.length;
        await call();
        holding.push(...Array.from({ length: 6 }, () => call('hold')));
        await eventually(() => expect(upstream.requests).toHaveLength(before + 7));
        const refused = await Promise.all(Array.from({ length: 10 }, () => call()));
        expect(refused).toMatchObject(Array(10).fill(REFUSED[fallback]));
        expect(await state()).toEqual({ state: 'CLOSED', calls: 1, failures: 0, inFlight: 6 });
        expect(upstream.requests).toHaveLength(before + 7);
      }
    } finally {
      release();
    }
    expect(await Promise.all(holding)).toMatchObject(Array(6 * PAIRS.length).fill({ source: 'LIVE' }));
    expect(await sample('bulkhead_refusals_total{name="feign-none"}')).toBe(10);
    for (const client of JAVA_CLIENTS) await drained(await dependency(`${client}-queue`));
  });

  atOnce(PAIRS)('each opens, answers without the upstream, and recovers', async ({ name, fallback }) => {
    const guarded = await dependency(name);
    const { upstream, call, state } = guarded;
    for (let count = 0; count < 5; count++) await call();
    await upstream.fail(503);
    for (let count = 0; count < 4; count++) await call();
    expect(await state()).toMatchObject({ state: 'CLOSED' });
    await call();
    expect(await state()).toMatchObject({ state: 'OPEN' });
    // The wait may have passed on a busy machine. The probes then fail, and it opens again.
    await eventually(async () => {
      const before = upstream.requests.length;
      expect(await call()).toMatchObject(REFUSED[fallback]);
      expect(upstream.requests).toHaveLength(before);
    });
    await upstream.recover();
    await eventually(async () => {
      await call();
      expect(await state()).toMatchObject({ state: 'CLOSED' });
    });
    if (fallback === 'queue') await drained(guarded);
    await eventually(async () => expect(await call()).toMatchObject({ source: 'LIVE' }));
  });

  test('a scrape of a breaker that has closed again shows its opening, and every series that the rules name', async () => {
    expect(await sample('circuitbreaker_openings_total{from="closed",name="restclient-none"}')).toBe(1);
    expect(await sample('resilience4j_circuitbreaker_state{name="restclient-none",state="closed"}')).toBe(1);
    const lines = (await scrape()).split('\n');
    const rules = parseDocument(textOf('resilience4j-alerts.yaml')).toJS().groups[0].rules;
    const selectors = rules.flatMap(({ expr }) => [...expr.matchAll(/\b(?!\w+_over_time)([a-z]\w*_\w+)(\{.*?\})?/g)]);
    expect(new Set(selectors.map(([, metric]) => metric)).size).toBe(9);
    for (const [, metric, matchers = ''] of selectors) {
      const own = lines.filter((line) => line.startsWith(matchers ? `${metric}{` : `${metric} `));
      const wanted = [...matchers.matchAll(/(\w+)=~?"(.*?)"/g)].flatMap(([, label, values]) =>
        values.split('|').map((value) => `${label}="${value}"`),
      );
      const expected = wanted.filter((pair) => !metric.startsWith('write_queue') || !/^name=.*(?<!queue)"$/.test(pair));
      expect(own, metric).not.toEqual([]);
      expect([metric, expected.filter((pair) => !own.some((line) => line.includes(pair)))]).toEqual([metric, []]);
    }
  });

  atOnce(IMPATIENT)('each cuts a hang, and frees its place', async ({ name }) => {
    const { upstream, call, state } = await dependency(name);
    await upstream.fail('hang');
    const cause = {
      'restclient-read': 'ResourceAccessException',
      'webclient-read': 'WebClientRequestException',
      'feign-read': 'RetryableException',
      'webclient-total': 'TimeoutException',
    }[name];
    expect(await call()).toMatchObject({ error: 'DependencyUnavailableException', cause });
    await eventually(async () => expect(await state()).toMatchObject({ failures: 1, inFlight: 0 }));
  });

  atOnce(HOSTILE)('each has a breaker and an upstream of its own', async ({ name }) => {
    // A window of one second may move on between the call and the look at it.
    await eventually(async () => {
      const { upstream, call, state } = await dependency(name);
      const before = upstream.requests.length;
      expect(await call()).toMatchObject({ source: 'LIVE' });
      expect(await state()).toMatchObject({ calls: 1 });
      expect(upstream.requests).toHaveLength(before + 1);
    });
  });

  atOnce(withFallback('stale'))('each cache answers only for the same id, until a 404 or 410', async ({ name }) => {
    const { upstream, call } = await dependency(name);
    for (const id of ['a', 'b', 'c']) await call(id);
    for (const [id, status] of Object.entries({ a: 404, b: 410, c: 400 })) {
      await upstream.fail(status);
      await call(id);
    }
    await upstream.fail(503);
    for (const id of ['a', 'b', 'C']) expect(await call(id)).toMatchObject({ error: 'DependencyUnavailableException' });
    const answer = await call('c');
    expect(answer).toMatchObject({ source: 'STALE', value: '{"input":"c"}' });
    expect(answer.ageNanos).toBeGreaterThan(0);
  });

  test.concurrent('the cache is bounded in size and in age', async () => {
    const { upstream, call } = await dependency('smallcache');
    const large = 'x'.repeat(1000);
    await eventually(async () => {
      await dependency('smallcache');
      for (const id of [large, 'small']) await call(id);
      await upstream.fail(503);
      expect([await call(large), await call('small')]).toMatchObject([FAILED.none, { source: 'STALE' }]);
    });
    await eventually(async () => expect(await call('small')).toMatchObject(FAILED.none));
  });

  test.concurrent('an idempotent write is queued after any failure, under its first key, until the queue is full', async () => {
    const { upstream, call, queued } = await dependency('smallqueue');
    await upstream.fail('lost-response');
    expect(await call('first')).toMatchObject({ source: 'QUEUED' });
    await eventually(() => expect(upstream.requests).toHaveLength(2));
    const [key] = keysOf(upstream.requests);
    expect(keysOf(upstream.requests)).toEqual([key, key]);
    await eventually(() => expect(queued('pending')).toEqual([{ idempotencyKey: key, json: 'first' }]));
    expect(await call('second')).toMatchObject({ source: 'QUEUED' });
    expect(await call('third')).toMatchObject({ error: 'DependencyUnavailableException', cause: 'IOException' });
  });

  atOnce(withFallback('none'))('a large answer is a success', async ({ name }) => {
    const { call, state } = await dependency(name);
    expect(JSON.stringify(await call('large')).length).toBeGreaterThan(300_000);
    expect(await state()).toMatchObject({ calls: 1, failures: 0 });
  });

  /** Queues writes while the upstream refuses connections. */
  async function queueWhileDown(client, inputs) {
    const name = `${client}-queue`;
    const guarded = await dependency(name);
    const inDoubt = join(folder, 'queues', name, 'in-doubt');
    for (const file of readdirSync(inDoubt)) rmSync(join(inDoubt, file));
    await guarded.upstream.fail('down');
    // A write on a pooled connection that has just died is in doubt, so those are used up first.
    await eventually(async () => expect(await guarded.call(inputs[0])).toMatchObject({ source: 'QUEUED' }));
    for (const input of inputs.slice(1)) expect(await guarded.call(input)).toMatchObject({ source: 'QUEUED' });
    return guarded;
  }

  test('after a crash, queued writes arrive once each, and the one in flight waits for a person', async () => {
    const queues = await Promise.all(
      JAVA_CLIENTS.map(async (client) => {
        const { upstream, queued } = await queueWhileDown(client, ['one', 'two', 'three']);
        const before = upstream.requests.length;
        await upstream.fail('hang');
        await eventually(() => expect(upstream.requests).toHaveLength(before + 1));
        return { client, upstream, queued, before, writes: [...queued('sending'), ...queued('pending')] };
      }),
    );
    await shop.kill();
    for (const { upstream } of queues) await upstream.recover();
    write('queues/feign-queue/pending/0-damaged.json', '{"json": "no key"}');
    await shop.start();

    for (const { client, upstream, queued, before, writes } of queues) {
      const arrived = () =>
        upstream.requests
          .slice(before)
          .map(({ headers, body }) => ({ idempotencyKey: headers['idempotency-key'], json: body }));
      await drained({ queued });
      expect(writes.map(({ json }) => json)).toEqual(['one', 'two', 'three']);
      expect(arrived()).toEqual(writes);
      expect(queued('in-doubt')).toEqual([writes[0]]);
      expect(await sample(`write_queue_writes{name="${client}-queue",state="in-doubt"}`)).toBe(1);
      expect(await ask('GET', 'state', { name: `${client}-queue` })).toMatchObject({ calls: 2, failures: 0 });
    }
    const { queued, upstream, writes } = queues.at(-1);
    expect(queued('refused')).toEqual([{ json: 'no key' }]);
    const inDoubt = join(folder, 'queues/feign-queue/in-doubt');
    const [file] = readdirSync(inDoubt);
    renameSync(join(inDoubt, file), join(inDoubt, '../pending', file.replace(/\.overtaken$/, '')));
    await eventually(() => expect(keysOf(upstream.requests).at(-1)).toBe(writes[0].idempotencyKey));
  }, 300_000);
});
