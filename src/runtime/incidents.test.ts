import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import { BOTH_MODES, fail, heard, never, onDefaults } from '../../test/support/calls.ts';

const ok = () => 1;
const askToWait = (seconds) => () => Promise.reject({ status: 503, headers: { 'retry-after': String(seconds) } });

/** Checks that each transition starts from the state that the one before it ended in. */
function expectChain(transitions) {
  expect(transitions.map(({ from }) => from)).toEqual(['closed', ...transitions.map(({ to }) => to)].slice(0, -1));
}

describe.each(BOTH_MODES)('with the %s breaker', (name, mode) => {
  test('an outage is one incident with its figures, however many probes fail', async () => {
    const { dep, clock, traffic } = onDefaults(mode);
    const events = heard(dep, 'incident');
    await traffic(fail, { forMs: 120_000 });
    const start = clock.originMs + 900;
    const figures = { start, reason: 'failure-rate', calls: 10, failures: 10, slow: 0, overdue: 0 };
    expect(events).toEqual([
      { dependency: 'inventory', phase: 'start', shadow: false, ...figures, refused: 0, failedRounds: 0 },
    ]);
    expect(dep.stats().incidents).toMatchObject([{ ...figures, end: undefined }]);

    await traffic(ok, { forMs: 120_000 });
    const { incidents, refused, failures, trips } = dep.stats();
    const failedRounds = failures - 10;
    expect(failedRounds).toBeGreaterThan(1);
    expect(incidents).toEqual([
      { ...figures, end: expect.toSatisfy((end) => end > start + 119_000), refused, failedRounds },
    ]);
    expect(events.slice(1)).toEqual([{ dependency: 'inventory', phase: 'end', shadow: false, ...incidents[0] }]);
    expect(trips).toBe(name === 'fixed' ? 1 + failedRounds : 1);
  });

  test("an incident tells timeouts from errors, by its own breaker's calls", async () => {
    const { dep, clock, trip } = onDefaults(mode);
    for (let call = 0; call < 10; call++) {
      dep.call(never, { key: 'silent', fallback: null });
      await dep.call(askToWait(0), { key: 'broken', fallback: null });
      await clock.advance('1s');
    }
    await trip();
    expect(
      dep.stats().incidents.map(({ key, failures, timeouts, status }) => [key, failures, timeouts, status]),
    ).toEqual([
      ['broken', 10, undefined, 503],
      ['silent', 10, 10, undefined],
      [undefined, 10, undefined, undefined],
    ]);
  });

  test("a key's incident names the key, and ends when the key is dropped", async () => {
    const { dep, trip } = onDefaults({ ...mode, keys: { max: 1 } });
    await trip({ key: 'a' });
    expect(dep.stats()).toMatchObject({ state: 'closed', incidents: [{ key: 'a', end: undefined }] });
    await dep.call(ok, { key: 'b' });
    expect(dep.stats().incidents).toMatchObject([{ key: 'a', end: expect.any(Number) }]);
  });

  test('forcing is no incident, and forcing closed ends one', async () => {
    const { dep, trip } = onDefaults(mode);
    const events = heard(dep, 'incident');
    dep.force('open');
    dep.release();
    expect([events, dep.stats().trips]).toEqual([[], 0]);
    await trip();
    dep.force('closed');
    expect(events.map(({ phase }) => phase)).toEqual(['start', 'end']);
  });

  test('only the latest 20 incidents are kept, and one that goes on outlasts them', async () => {
    const { dep, trip } = onDefaults(mode);
    await trip();
    for (let key = 0; key < 30; key++) await trip({ key });
    const keys = dep.stats().incidents.map(({ key }) => key);
    expect(keys).toEqual([undefined, ...Array.from({ length: 19 }, (_, n) => String(n + 11))]);
  });

  test('every listener hears events in order when one of them changes the state', async () => {
    const { dep } = onDefaults(mode);
    dep.on('transition', ({ to }) => to === 'open' && dep.force('closed'));
    const [transitions, incidents] = [heard(dep, 'transition'), heard(dep, 'incident')];
    for (let i = 0; i < 10; i++) await dep.call(fail, { fallback: 0 });
    expect(transitions.map(({ to }) => to)).toEqual(['open', 'closed']);
    expect(incidents.map(({ phase }) => phase)).toEqual(['start', 'end']);
  });
});

test('a hang is an incident of overdue calls, published on the diagnostics channel too', async () => {
  const { dep, clock, traffic } = onDefaults({ timeout: { total: '10s' } });
  const published = [];
  const listener = (event) => published.push(event);
  subscribe('switchgear:incident', listener);
  onTestFinished(() => unsubscribe('switchgear:incident', listener));
  await traffic(() => clock.sleep(10), { forMs: 2000 });
  await traffic(never, { forMs: 2000 });
  expect(published).toMatchObject([{ phase: 'start', reason: 'overdue', overdue: 10, failures: 0 }]);
  expect(dep.stats().timeouts.total).toBe(0);
});

test("one operation's incident is no transition, and becomes the dependency's if that fails too", async () => {
  const { dep, traffic } = onDefaults();
  const [transitions, incidents] = [heard(dep, 'transition'), heard(dep, 'incident')];
  const both = async (search, item) => {
    for (let i = 0; i < 30; i++) {
      await traffic(search, { forMs: 100, operation: 'search' });
      await traffic(item, { forMs: 100, operation: 'item' });
    }
  };
  await both(fail, ok);
  expect([transitions, dep.stats().openOperations]).toEqual([[], ['search']]);
  await both(fail, fail);
  expect(transitions[0]).toMatchObject({ to: 'open' });
  await both(ok, ok);
  expect(incidents.map(({ phase, operation }) => [phase, operation])).toEqual([
    ['start', 'search'],
    ['end', undefined],
  ]);
  expect(dep.stats()).toMatchObject({ state: 'closed', trips: 1, openOperations: [] });
});

test.each([undefined, 'a'])('listeners hear of a failed round of probes once in 30 s (key: %s)', async (key) => {
  const { dep, clock, traffic } = onDefaults();
  const transitions = heard(dep, 'transition');
  const heardAtMs = [];
  dep.on('transition', ({ reason }) => reason === 'probe-failed' && heardAtMs.push(clock.now()));
  await traffic(fail, { forMs: 100_000, everyMs: 50, key });
  expect(dep.stats().incidents[0].failedRounds).toBeGreaterThan(20);
  expect(heardAtMs).toHaveLength(4);
  expect(Math.min(...heardAtMs.slice(1).map((ms, n) => ms - heardAtMs[n]))).toBeGreaterThanOrEqual(30_000);
  await traffic(ok, { forMs: 20_000, key });
  expect(transitions.at(-1)).toMatchObject({ to: 'closed', reason: 'probes-succeeded' });
  expectChain(transitions);
});

test('a consumer that pauses on open and resumes on half-open is never left paused', async () => {
  const { dep, clock } = onDefaults();
  let paused = false;
  dep.on('transition', ({ to }) => {
    paused = to === 'open';
  });
  for (; clock.now() < 100_000; await clock.advance(100)) {
    if (!paused) await dep.call(clock.now() < 70_000 ? fail : ok, { fallback: 0 });
  }
  expect([paused, dep.stats().incidents]).toMatchObject([false, [{ end: expect.any(Number) }]]);
});

test('a reopening that was too soon to announce is announced in its turn, if the breaker is still open', async () => {
  const { dep, clock, trip, endCooldown } = onDefaults();
  const transitions = heard(dep, 'transition');
  await trip();
  for (const work of [fail, askToWait(300)]) await endCooldown().then(() => dep.call(work, { fallback: 0 }));
  expect([dep.state, transitions.at(-1).to]).toEqual(['open', 'half-open']);
  await clock.advance('30s');
  expect(transitions.at(-1)).toMatchObject({ to: 'open', reason: 'probe-failed' });
  await clock.advance('270s');
  expect(transitions.at(-1)).toMatchObject({ to: 'half-open' });
  expectChain(transitions);
});

test('transitions form a chain that ends in the true state, and incidents pair up, whatever happens', async () => {
  const acts = {
    failures: ({ traffic }) => traffic(fail, { forMs: 1500 }),
    successes: ({ traffic }) => traffic(ok, { forMs: 500 }),
    hang: ({ traffic }) => traffic(never, { forMs: 600, everyMs: 40 }),
    retryAfter: ({ traffic }) => traffic(askToWait(100), { forMs: 500 }),
    pause: ({ clock }) => clock.advance('20s'),
    forceOpen: ({ dep }) => dep.force('open'),
    release: ({ dep }) => dep.release(),
    fixed: ({ dep }) => dep.configure({ breaker: { mode: 'fixed' } }),
    auto: ({ dep }) => dep.configure({ breaker: undefined }),
  };
  const step = fc.constantFrom('failures', 'failures', ...Object.keys(acts));
  const property = fc.asyncProperty(fc.array(step, { maxLength: 14, size: 'max' }), async (steps) => {
    const world = onDefaults();
    const { dep, clock } = world;
    const [transitions, incidents] = [heard(dep, 'transition'), heard(dep, 'incident')];
    for (const name of steps) await acts[name](world);
    await clock.advance('32s');
    expect(dep.state).toBe(transitions.at(-1)?.to ?? 'closed');
    expectChain(transitions);
    expect(incidents.map(({ phase }) => phase)).toEqual(incidents.map((_, n) => (n % 2 ? 'end' : 'start')));
  });
  await fc.assert(property, { seed: 1, numRuns: Number(process.env.RUNS ?? 150) });
});
