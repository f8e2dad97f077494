import { describe, expect, test } from 'vitest';
import { down, hang, simulate, up } from '../../test/support/fleet-simulation.ts';

const FAULTS = { fail: down, hang };

describe.each([
  ['self-tuning', undefined],
  ['fixed', { window: { time: '10s' }, cooldown: { initial: '2s', max: '4s' } }],
])('%s breakers', (_, breaker) => {
  /** Two instances that have just been cut off, and two healthy ones with `rate` calls a second. */
  async function twoOfFour(fault, rate) {
    const fleet = simulate(2, { breaker });
    const cutOff = [...fleet.all];
    const healthy = [fleet.add({ rate }), fleet.add({ rate })];
    await fleet.run(rate < 1 ? 90_000 : 3000);
    for (const each of cutOff) each.upstream = fault;
    return { fleet, cutOff, healthy };
  }

  test.each([
    ['fail', 10],
    ['hang', 10],
    ['fail', 0.2],
  ])('two whose calls %s leave alone two whose %d calls a second succeed', async (fault, rate) => {
    const { fleet, cutOff, healthy } = await twoOfFour(FAULTS[fault], rate);
    expect((await fleet.run(90_000, healthy)).refused).toBe(0);
    expect([fleet.store.states, fleet.incidents()]).toEqual([['open'], [1, 1, 0, 0]]);

    for (const each of cutOff) each.upstream = up;
    await fleet.run(15_000);
    expect([fleet.store.states, fleet.incidents()]).toEqual([
      ['open', 'closed'],
      [1, 1, 0, 0],
    ]);
    expect(fleet.states()).toEqual(Array(4).fill('closed'));
  });

  test('a new instance follows a split fleet, and its probes close only its own breaker', async () => {
    const { fleet, cutOff } = await twoOfFour(down, 10);
    cutOff.push(fleet.add());
    cutOff[2].upstream = down;
    await fleet.run(15_000);
    const [idle, busy] = [fleet.add({ rate: 0 }), fleet.add()];
    await fleet.run(20_000);
    expect(idle.dep.state).not.toBe('closed');
    expect(busy.dep.stats().incidents).toMatchObject([{ reason: 'fleet', end: expect.any(Number) }]);
    expect([fleet.store.states, fleet.incidents()]).toEqual([['open'], [1, 1, 0, 0, 1, 1, 1]]);
  });

  test('two that are cut off are closed by a new instance once, and never again', async () => {
    const fleet = simulate(2, { breaker });
    for (const each of fleet.all) each.upstream = down;
    await fleet.run(10_000);
    for (let i = 0; i < 2; i++) {
      fleet.add();
      await fleet.run(40_000);
    }
    expect([fleet.store.states, fleet.incidents()]).toEqual([
      ['open', 'closed', 'open'],
      [2, 2, 1, 1],
    ]);
  });

  test('when one of the two is mended, the other is not closed with it', async () => {
    const { fleet, cutOff } = await twoOfFour(down, 10);
    await fleet.run(15_000);
    cutOff[0].upstream = up;
    await fleet.run(30_000);
    expect([fleet.store.states, fleet.incidents()]).toEqual([
      ['open', 'closed'],
      [1, 1, 0, 0],
    ]);
    expect(fleet.states().map((state) => state === 'closed')).toEqual([true, false, true, true]);
  });

  test('the healthy ones close the fleet once those that were cut off have gone', async () => {
    const { fleet, cutOff } = await twoOfFour(down, 10);
    await fleet.run(15_000);
    for (const { dep } of cutOff) dep.force('open');
    await fleet.run(3000);
    expect(fleet.store.states).toEqual(['open', 'closed']);
  });
});

test.each([
  ['fail', 20, 2500],
  ['hang', 20, 4500],
  ['fail', 0.2, 30_000],
])(
  'in a real outage where calls %s, one with %d calls a second and a long window follows within %d ms',
  async (fault, rate, ms) => {
    const fleet = simulate(2, { rate: 20, timeout: { total: 500 } });
    const patient = fleet.add({ rate, timeout: { total: '1m' }, breaker: { window: { time: '5m' } } });
    await fleet.run(30_000);
    fleet.upstream = FAULTS[fault];
    await fleet.run(ms);
    expect(patient.dep.stats().incidents).toMatchObject([{ reason: 'fleet' }]);
  },
);

test('an instance that stayed closed in a split fleet follows it once its own calls hang', async () => {
  const fleet = simulate(2);
  const patient = fleet.add({ timeout: { total: '1m' }, breaker: { window: { time: '5m' } } });
  patient.upstream = up;
  await fleet.run(3000);
  fleet.upstream = down;
  await fleet.run(10_000);
  expect([fleet.store.states, patient.dep.state]).toEqual([['open'], 'closed']);
  patient.upstream = hang;
  await fleet.run(5000);
  expect(patient.dep.stats().incidents).toMatchObject([{ reason: 'fleet' }]);
});
