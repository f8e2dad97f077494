import fc from 'fast-check';
import { statusFetchHandler } from 'switchgear/status';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { httpDependencies } from '../src/http/index.ts';
import { faultyUpstream } from '../src/testing/index.ts';
import { BOTH_MODES, fail, untilAborted } from './support/calls.ts';
import { repeat, troubledService, unavailable, watchedService } from './support/watched-service.ts';

const ok = () => 1;
const titlesOf = ({ concerns }) => concerns.map(({ title }) => title);
const namesOf = ({ dependencies }) => dependencies.map(({ name }) => name);
const byName = ({ dependencies }) => Object.fromEntries(dependencies.map((each) => [each.name, each]));

describe('a service that nobody looks at until it has been in trouble for a while', () => {
  let [onset, during, after] = [];
  beforeAll(async () => {
    const service = troubledService();
    await service.thrive(40_000);
    onset = service.clock.originMs + service.clock.now();
    await service.suffer(50_000);
    during = await service.status();
    await service.thrive(150_000);
    after = await service.status();
  });

  test.each([
    ['errors', 'breaker', /^It opened because 10 of 10 calls failed with errors, the last with HTTP 503\./],
    ['timeouts', 'breaker', /^It opened because 5\d of 11\d calls timed out\./],
    ['slow', 'breaker', /^It opened because 9\d of 11\d calls were slow \(over 200\sms\)\./],
    ['hangs', 'breaker', /^It opened because 10 calls hung/],
    ['tenants', 'keys', /^The latest opened because 10 of 10 calls failed with errors\./],
    ['catalog', 'operations', /^It refuses price, apart from probes\. That operation opened because 10 of 10/],
    ['bursts', 'bulkhead', /^It refused 4,500 of 5,100 calls \(88%\) in the last minute\. Only 5 calls may run/],
    ['overloaded', 'bulkhead', /It has lowered its limit to \d+ calls at once/],
    ['limited', 'rate-limit', /the breaker admits [\d.]+ calls a second\. It refused/],
    ['quiet', 'failures', /^The last 3 calls that were sent have all failed\..* at least 10 calls/],
    ['shadowed', 'failures', /^The last 200 calls that were sent have all failed\./],
  ])('says what is wrong with %s, why and since when', (name, kind, detail) => {
    const { health, concerns } = byName(during)[name];
    expect([health, concerns[0]]).toMatchObject(['trouble', { kind, detail: expect.stringMatching(detail) }]);
    expect(concerns[0].since - onset).toSatisfy((afterMs) => afterMs >= 0 && afterMs < 25_000);
  });

  test('calls only the one that serves its callers well, and says which has no calls', () => {
    expect(during.health).toBe('trouble');
    expect(during.dependencies.slice(-2)).toMatchObject([
      { name: 'mail', health: 'well', concerns: [] },
      { name: 'unused', health: 'idle', concerns: [] },
    ]);
    expect(titlesOf(byName(during).tenants)).toEqual(['All 3 keys open']);
    expect(JSON.stringify(during)).not.toMatch(/tenant-|undefined|NaN|null/);
  });

  test('once they have recovered, it has their incidents and their history, and puts those first', () => {
    const { errors, bursts } = byName(after);
    expect([after.health, after.dependencies.flatMap(titlesOf)]).toEqual(['well', []]);
    expect(errors.incidents).toMatchObject([{ scope: 'dependency', status: 503, end: expect.any(Number) }]);
    expect(bursts.history.refused.filter(Boolean)).toEqual(Array(5).fill(900));
    expect(after.dependencies.map(({ incidents }) => incidents.length > 0)).toEqual(repeat(13, (at) => at < 8));
    expect([namesOf(after)[8], ...namesOf(after).slice(-2)]).toEqual(['bursts', 'mail', 'unused']);
  });
});

describe.each(BOTH_MODES)('with the %s breaker', (_, mode) => {
  test('a quiet dependency whose every call fails is never well, however long after its last call', async () => {
    const { deps, clock, look } = watchedService({ a: mode });
    const seen = [];
    for (let call = 0; call < 3; call++) {
      await deps.a.call(fail, { fallback: null });
      for (const wait of ['1s', '30s', '2h']) {
        await clock.advance(wait);
        seen.push(titlesOf(await look('a')).join());
      }
    }
    expect(seen).toEqual([...Array(6).fill('Last call failed'), ...Array(3).fill('Every call failing')]);
  });

  test('an incident is followed by a minute of warning, and a silence is not called well', async () => {
    const { deps, clock, look, run } = watchedService({ a: mode });
    await run(5000, { a: (call) => call(fail) });
    while (deps.a.state !== 'closed') await run(250, { a: (call) => call(ok) });
    expect((await look('a')).concerns).toMatchObject([
      { kind: 'recovered', level: 'warning', detail: expect.stringMatching(/was open for \d+\ss, because 10 of 10/) },
    ]);
    await run(60_000, { a: (call) => call(ok) });
    expect((await look('a')).health).toBe('well');
    await clock.advance('61s');
    expect((await look('a')).health).toBe('idle');
  });

  test('calls that hang are noticed before their timeout, and a stream that flows is not', async () => {
    const options = { ...mode, timeout: { total: '1m' } };
    const { deps, clock, status } = watchedService({ streams: options, hangs: options });
    deps.hangs.call(untilAborted, { fallback: null });
    const items = deps.streams.stream(async function* () {
      for (;;) yield await clock.sleep('1s');
    });
    const reading = (async () => {
      for await (const _item of items) if (clock.now() > 31_000) break;
    })();
    await clock.advance('31s');
    expect((await status()).dependencies.map(titlesOf)).toEqual([['No answers'], []]);
    await clock.advance('30s');
    await reading;
  });
});

test('one burst of refusals between two looks is trouble, then a warning, and then only history', async () => {
  const { clock, look, run } = watchedService({ a: { bulkhead: { max: 5 } } });
  await run(250, { a: (call) => repeat(50, () => call(() => clock.sleep(5))) });
  const seen = [];
  for (const ms of [5000, 30_000, 30_000]) {
    await run(ms, { a: (call) => call(ok) });
    seen.push(await look('a'));
  }
  expect(seen.map(({ health }) => health)).toEqual(['trouble', 'warning', 'well']);
  expect(seen[2].history.refused).toContain(45);
});

test.each([
  ['Calls failing', (call, ms) => call(ms % 1000 === 0 ? unavailable : ok)],
  ['Callers giving up', (call) => call(untilAborted, { deadline: 10 })],
  ['No call succeeding', (call) => call(() => Promise.reject({ status: 401 }))],
])('a closed breaker is not well with: %s', async (title, traffic) => {
  const { look, run } = watchedService({ a: {} });
  await run(20_000, { a: traffic });
  const status = await look('a');
  expect([status.state, status.health, titlesOf(status)]).toEqual(['closed', 'warning', [title]]);
});

test.each([
  ['Callers giving up', (call) => call(untilAborted, { deadline: 10 })],
  ['No call succeeding', (call) => call(() => Promise.reject({ status: 401 }))],
])('a healthy minute does not hide the last seconds of: %s', async (title, traffic) => {
  const { look, run } = watchedService({ a: {} });
  await run(60_000, { a: (call) => call(ok) });
  await run(12_000, { a: traffic });
  expect((await look('a')).concerns).toMatchObject([
    { title, detail: expect.stringMatching(/^40 .* in the last 10 seconds /) },
  ]);
});

test('a quiet dependency whose every call is turned down is not well, until one succeeds', async () => {
  const { look, run } = watchedService({ a: {} });
  await run(300_000, { a: (call, ms) => ms % 30_000 === 0 && call(() => Promise.reject({ status: 401 })) });
  expect((await look('a')).concerns).toMatchObject([
    { kind: 'ignored', detail: expect.stringMatching(/^10 calls in the last 15 minutes /) },
  ]);
  await run(250, { a: (call) => call(ok) });
  expect((await look('a')).health).toBe('well');
});

test('a breaker that stays closed while most calls fail says why, and a lifted rate limit is told as past', async () => {
  const { look, run } = watchedService({ auto: {}, fixed: { breaker: { window: { calls: 200 } } } });
  const healthy = (call) => repeat(4, () => call(ok));
  await run(20_000, { auto: healthy, fixed: (call) => call(ok) });
  await run(10_000, { fixed: (call, ms) => call(ms % 1000 === 0 ? ok : fail) });
  expect((await look('fixed')).concerns[0].detail).toMatch(/\(75%\).* opens at 50% of its window, which is at 25%\.$/);

  // It throttles the same share of the calls at any rate, so a limit is tried and dropped.
  let sent = 0;
  const throttling = () => (sent++ % 4 === 0 ? 1 : Promise.reject({ status: 429 }));
  await run(30_000, { auto: (call) => repeat(4, () => call(throttling)) });
  const { state, rateLimit, concerns } = await look('auto');
  expect([state, rateLimit, ...concerns.map(({ detail }) => detail)]).toEqual([
    'closed',
    undefined,
    expect.stringMatching(/\(75%\).* unless the upstream is only throttling them\.$/),
    expect.stringMatching(/^The upstream was throttling calls\. It refused/),
  ]);
});

test.each([
  [{ shadow: true }, {}, 'Would have closed again', /^It would have been open for/],
  [{}, { key: 'eu' }, 'Closed again', /^Key eu was open for/],
  [{}, { operation: 'price' }, 'Closed again', /^The breaker for price was open for/],
])('a recovery says what was open, if anything was: %j %j', async (options, scope, title, detail) => {
  const { look, run } = watchedService({ a: options }, { showKeys: true });
  const traffic = (work) => ({ a: (call) => [call(work, scope), scope.operation && call(ok, { operation: 'stock' })] });
  await run(5000, traffic(ok));
  await run(5000, traffic(fail));
  await run(20_000, traffic(ok));
  expect((await look('a')).concerns).toMatchObject([{ title, detail: expect.stringMatching(detail) }]);
});

test('forcing, releasing and shutting down are each told', async () => {
  const { deps, look, run } = watchedService({ a: {} });
  const seen = [];
  for (const act of [() => deps.a.force('open'), () => deps.a.release(), () => deps.a.force('closed')]) {
    act();
    await run(1000, { a: (call) => call(ok) });
    seen.push(titlesOf(await look('a')));
  }
  await deps.a.close();
  expect(seen).toEqual([['Forced open'], ['Calls were refused'], ['Calls were refused', 'Forced closed']]);
  expect(titlesOf(await look('a'))).toContain('Shut down');
});

test.each([
  ['Forced open', ['open']],
  ['Forced closed', ['closed']],
  ['1 key forced open', ['open', 'k']],
  ['1 key forced closed', ['closed', 'k']],
])('%s is dated from the forcing, with no call and no look since', async (title, how) => {
  const { clock, deps, look } = watchedService({ a: {} });
  await clock.advance('1m');
  deps.a.force(...how);
  await clock.advance('2h');
  const { concerns, history } = await look('a');
  expect(concerns).toMatchObject([{ title, since: history.end - 7_200_000 }]);
});

test("an answer is slow by the breaker's limit, or else after half of the timeout, unless it was given longer", async () => {
  const operations = { export: { timeout: { total: '9s' } } };
  const { clock, run, status } = watchedService({
    ruled: { breaker: { slow: { after: 200 } } },
    plain: { operations },
  });
  const mixed = (call) => [40, 300, 600].map((ms) => call(() => clock.sleep(ms)));
  await run(250, {
    ruled: mixed,
    plain: (call) => [mixed(call), call(() => clock.sleep(700), { operation: 'export' })],
  });
  await clock.advance('1s');
  const { ruled, plain } = byName(await status());
  expect([ruled, plain].map(({ history }) => history.slow.filter(Boolean))).toEqual([[2], [1]]);
});

test('a self-tuning breaker that opens on calls that time out says that they did', async () => {
  const { clock, look, run } = watchedService({ a: {} });
  await run(5000, { a: (call) => call(() => clock.sleep(40)) });
  await run(5000, { a: (call) => call(untilAborted) });
  expect((await look('a')).concerns[0].detail).toMatch(/calls hung, .* and \d+ timed out\./);
});

test('whatever the traffic, well means that none was refused and nine in ten that were sent were answered', async () => {
  const phase = fc.record({
    seconds: fc.integer({ min: 1, max: 30 }),
    calls: fc.constantFrom(0, 1, 1, 8),
    failEvery: fc.constantFrom(1, 2, 7, 1000, 1000),
    key: fc.constantFrom(undefined, 'k'),
  });
  const healths = new Set();
  const property = async ([, mode], phases) => {
    const { clock, deps, look } = watchedService({ a: { ...mode, bulkhead: { max: 5 } } });
    const ended = [];
    deps.a.on('call', ({ outcome }) => ended.push({ outcome, atMs: clock.now() }));
    let sent = 0;
    for (const { seconds, calls, failEvery, key } of phases) {
      for (let second = 0; second < seconds; second++) {
        repeat(calls, () => deps.a.call(++sent % failEvery === 0 ? fail : ok, { key, fallback: null }));
        await clock.advance('1s');
      }
      const { health } = await look('a');
      const outcomes = ended.filter(({ atMs }) => clock.now() - atMs <= 60_000).map(({ outcome }) => outcome);
      healths.add(health);
      if (health === 'idle') expect(outcomes).toEqual([]);
      if (health !== 'well') continue;
      expect(outcomes).not.toContain('refused');
      expect(outcomes.filter((outcome) => outcome === 'success').length / outcomes.length).toBeGreaterThanOrEqual(0.9);
    }
  };
  const phases = fc.array(phase, { minLength: 3, maxLength: 8 });
  await fc.assert(fc.asyncProperty(fc.constantFrom(...BOTH_MODES), phases, property), { numRuns: 100 });
  expect(healths.size).toBe(4);
});

test('within a level, more callers shut out comes first, and then more calls', async () => {
  const small = { bulkhead: { max: 5 } };
  const { clock, run, status } = watchedService({ key: {}, some: small, most: small, quietOpen: {}, busyOpen: {} });
  const burst = (size) => (call) => repeat(size, () => call(() => clock.sleep(5)));
  await run(10_000, {
    key: (call) => repeat(10, (id) => call(id === 0 ? fail : ok, { key: id })),
    some: burst(8),
    most: burst(50),
    quietOpen: (call) => call(fail),
    busyOpen: (call) => repeat(20, () => call(fail)),
  });
  expect(namesOf(await status())).toEqual(['busyOpen', 'quietOpen', 'most', 'some', 'key']);
});

test('the origins of httpDependencies() share one history, and stay unnamed', async () => {
  const upstream = await faultyUpstream(() => new Response('', { status: 500 }));
  const hooks = httpDependencies('hooks', { timeout: { read: '10s', total: '10s' }, breaker: { minCalls: 4 } });
  onTestFinished(() => hooks.close().then(() => upstream.close()));
  const answer = statusFetchHandler([hooks]);
  for (let call = 0; call < 6; call++) await hooks.fetch(upstream.origin, { fallback: null });
  const text = await (await answer(new Request('http://localhost/'))).text();
  expect(JSON.parse(text).dependencies).toMatchObject([
    {
      concerns: [{ title: '1 of 1 key open', detail: expect.stringContaining('the last with HTTP 500') }],
      lastMinute: { failures: 4, refusals: 2, fallbacks: 6 },
    },
  ]);
  expect(text).not.toContain('127.0.0.1');
});
