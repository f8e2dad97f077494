import fc from 'fast-check';
import { expect, test } from 'vitest';
import { after, down, hang, simulate, up } from '../../test/support/fleet-simulation.ts';

const learned = ({ dep }) => dep.stats().learned;
const retryAfter = (seconds) => () =>
  Promise.reject(Object.assign(new Error('down'), { status: 503, headers: { 'retry-after': String(seconds) } }));

/** A fleet that has been well for three seconds, and whose upstream has then done this for five. */
async function inOutage(size, upstream = down, options = {}) {
  const fleet = simulate(size, options);
  await fleet.run(3000);
  fleet.upstream = upstream;
  await fleet.run(5000);
  return fleet;
}

test.each([
  ['fails', down],
  ['hangs', hang],
])('when the upstream %s, a fleet probes less than lone instances, and is back sooner', async (_, fault) => {
  const outage = async (alone) => {
    const fleet = await inOutage(12, fault, { alone });
    const { sent } = await fleet.run(40_000);
    fleet.upstream = up;
    return { probes: sent, ...(await fleet.run(8000)) };
  };
  const [lone, shared] = [await outage(true), await outage(false)];
  expect(shared.probes).toBeLessThan(lone.probes / 2);
  expect(shared.lastRefusalMs).toBeLessThan(Math.min(lone.lastRefusalMs, 3500));
});

test('one outage is one incident on each instance, whatever its length and the traffic', async () => {
  const cases = fc.record({
    seed: fc.nat(),
    size: fc.integer({ min: 2, max: 6 }),
    rate: fc.integer({ min: 8, max: 30 }),
    lengthMs: fc.integer({ min: 0, max: 8000 }),
    fault: fc.constantFrom(down, hang),
  });
  const property = fc.asyncProperty(cases, async ({ size, lengthMs, fault, ...options }) => {
    const fleet = await inOutage(size, fault, options);
    await fleet.run(lengthMs);
    fleet.upstream = up;
    await fleet.run(8000);
    expect([fleet.incidents(), fleet.states()]).toEqual([Array(size).fill(1), Array(size).fill('closed')]);
    expect(fleet.store.states).toEqual(['open', 'closed']);
  });
  await fc.assert(property, { seed: 1, numRuns: 15 });
});

test('a new instance takes over the age of the outage, so its probes are as far apart', async () => {
  const fleet = await inOutage(3);
  await fleet.run(120_000);
  const fresh = fleet.add();
  await fleet.run(1000);
  expect(learned(fresh)).toMatchObject({ latency: { meanMs: expect.closeTo(10) } });
  expect(learned(fresh).outage.ageMs).toBeGreaterThan(120_000);
  for (const { dep } of fleet.all.slice(0, 3)) dep.force('open');
  expect((await fleet.run(30_000, [fresh])).sent).toSatisfy((probes) => probes >= 2 && probes <= 7);
});

test('every instance waits out a Retry-After, also one that was never told of it', async () => {
  const fleet = await inOutage(4, retryAfter(60));
  fleet.add({ rate: 50 });
  await fleet.run(1000);
  fleet.upstream = up;
  expect((await fleet.run(50_000)).sent).toBe(0);
  await fleet.run(12_000);
  expect(fleet.states()).toEqual(Array(5).fill('closed'));
});

test('a Retry-After that comes with a later probe holds busy instances too', async () => {
  const fleet = await inOutage(4, down, { rate: 30 });
  fleet.upstream = retryAfter(30);
  expect((await fleet.run(25_000)).sent).toBe(1);
});

test('the fleet does not shorten a wait below cooldown.initial', async () => {
  const fleet = await inOutage(9, down, { breaker: { mode: 'auto', cooldown: { initial: '10s' } } });
  expect((await fleet.run(30_000)).sent).toSatisfy((probes) => probes === 2 || probes === 3);
});

test('the shortest waits cause no storm on the store, from the fleet or from one instance that is cut off', async () => {
  const fleet = await inOutage(10, down, { rate: 100 });
  expect((await fleet.run(5000)).exchanges / 5 / 10).toBeLessThan(3);

  const { add, run } = simulate(2, { rate: 0, breaker: { mode: 'auto', cooldown: { max: 50 } } });
  add({ rate: 100 }).upstream = down;
  await run(3000);
  const { sent, exchanges } = await run(5000);
  expect(sent).toBeGreaterThan(50);
  expect(exchanges / 5 / 3).toBeLessThan(1.3);
});

test('a probe that hangs on one instance holds the others for seconds, and not until its timeout', async () => {
  const fleet = await inOutage(4, down, { timeout: { total: '1m' } });
  fleet.upstream = (prober) => {
    prober.upstream = hang;
    fleet.upstream = up;
    return hang();
  };
  await fleet.run(7000);
  expect(fleet.all.filter(({ upstream }) => !upstream).map(({ dep }) => dep.state)).toEqual(Array(3).fill('closed'));
});

test('an upstream that comes back far slower than it was closes the fleet, though every probe is overdue', async () => {
  const fleet = await inOutage(6, down, { timeout: { total: '10s' } });
  fleet.upstream = after(3000);
  await fleet.run(20_000);
  expect(fleet.store.states).toEqual(['open', 'closed']);
});

test('a false alarm on every busy instance does not open the fleet', async () => {
  const fleet = simulate(4, { rate: 30, timeout: { total: '10s' } });
  const idle = fleet.add({ rate: 0 });
  await fleet.run(3000);
  fleet.upstream = after(4000);
  await fleet.run(3500);
  fleet.upstream = up;
  await fleet.run(3000);
  expect(fleet.all[0].dep.stats().incidents).toMatchObject([{ reason: 'overdue', end: expect.any(Number) }]);
  expect([fleet.store.states, idle.dep.stats().incidents]).toEqual([[], []]);
});

test('every instance learns how long an outage lasted, whichever one probed', async () => {
  const fleet = await inOutage(4);
  fleet.add({ rate: 0 });
  await fleet.run(15_000);
  fleet.upstream = up;
  await fleet.run(5000);
  for (const each of fleet.all) expect(learned(each).outagesMs).toEqual([expect.closeTo(20_000, -3.7)]);
});

test('after a relapse, an instance that the fleet closes eases in', async () => {
  const fleet = await inOutage(4, down, { rate: 50 });
  await fleet.run(15_000);
  const shares = [];
  for (const { dep } of fleet.all) {
    dep.on(
      'transition',
      ({ to, reason }) => to === 'closed' && reason === 'fleet' && shares.push(dep.stats().admitting),
    );
  }
  for (const upstream of [up, down, up]) {
    fleet.upstream = upstream;
    await fleet.run(4000);
  }
  expect(shares.map((share) => share < 1)).toEqual([false, false, false, true, true, true]);
});

test("beside fixed instances, a self-tuning one doesn't wait out their longest cooldown", async () => {
  const fleet = await inOutage(2, down, { breaker: { cooldown: { initial: '5m' } } });
  fleet.add({ breaker: undefined });
  fleet.upstream = up;
  await fleet.run(35_000);
  expect(fleet.store.states).toEqual(['open', 'closed']);
});
