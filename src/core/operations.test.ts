import { describe, expect, test } from 'vitest';
import { answer, during, failure, HANG, seeded, simulate, traffic } from '../../test/support/simulation.ts';

const FOR_GOOD = Number.POSITIVE_INFINITY;
const of = (name) => (call) => call.operation === name;
const mix = (rates, toMs, random = seeded(1)) =>
  Object.entries(rates).flatMap(([operation, rate]) => traffic(rate, toMs, { operation, random }));
const broken = (names, bad, spell = [10_000, FOR_GOOD]) =>
  during([spell], (_, call) => (names.includes(call.operation) ? bad : answer()));
const tripped = ({ trips }) => trips.map(({ operation }) => operation);

describe('one operation is broken', () => {
  test.each([
    ['fails, with most of the traffic', { search: 90, get: 10 }, failure()],
    ['fails, with nearly all of it', { search: 200, get: 0.5 }, failure()],
    ['fails, with little of it', { search: 5, get: 100 }, failure()],
    ['hangs', { search: 90, get: 10 }, HANG],
  ])('it %s: only it is refused, until it recovers', (_, rates, bad) => {
    const run = simulate(mix(rates, 90_000), broken(['search'], bad, [10_000, 70_000]));
    expect([tripped(run), run.between(0, FOR_GOOD, of('get')).refused]).toEqual([['search'], 0]);
    expect(run.between().failed).toBeLessThan(150);
    expect(run.between(80_000).refused).toBe(0);
  });

  test('calls that name no operation count as one', () => {
    const run = simulate([...traffic(50, 30_000), ...mix({ get: 5 }, 30_000)], broken([undefined], failure()));
    expect(tripped(run)).toEqual(['']);
  });

  test('another that starts only later gets through after a call or two', () => {
    const calls = [...mix({ search: 50 }, 300_000), ...traffic(0.5, 300_000, { fromMs: 30_000, operation: 'get' })];
    const run = simulate(calls, broken(['search'], failure()));
    expect(tripped(run)).toEqual([undefined, 'search']);
    expect(run.between(0, FOR_GOOD, of('get')).refused).toBeLessThan(4);
    expect(run.gate.breaker.stateAt(300_000)).toBe('closed');
  });

  test('two are, and the third goes on', () => {
    const run = simulate(mix({ a: 45, b: 45, c: 10 }, 120_000), broken(['a', 'b'], failure()));
    const { calls, refused } = run.between(10_000, FOR_GOOD, of('c'));
    expect(refused / calls).toBeLessThan(0.03);
    expect(
      run.gate.breakers.operations
        .all()
        .filter((each) => each.tripped)
        .map(({ name }) => name)
        .sort(),
    ).toEqual(['a', 'b']);
  });
});

describe('the whole dependency is down', () => {
  const many = Object.fromEntries(Array.from({ length: 20 }, (_, index) => [`op${index}`, 5]));

  test.each([
    ['two operations', { a: 50, b: 50 }],
    ['twenty', many],
    ['one with most of the traffic', { a: 95, b: 5 }],
  ])('with %s, its own breaker opens, and one recovery serves them all', (_, rates) => {
    const run = simulate(mix(rates, 40_000), during([[10_000, 20_000]], failure()));
    const own = run.trips.find(({ operation }) => operation === undefined);
    expect(run.between(0, own.atMs).failed).toBeLessThan(16);
    expect(run.between(22_000).refused).toBe(0);
  });

  test('a hang opens it too', () => {
    const run = simulate(mix(many, 11_000), during([[10_000, FOR_GOOD]], HANG));
    expect(run.trips).toMatchObject([{ operation: undefined, trip: { reason: 'overdue' } }]);
  });

  test('an operation that has not been called for a minute does not vouch for it', () => {
    const calls = [{ atMs: 0, operation: 'rare' }, ...traffic(10, 80_000, { fromMs: 1000, operation: 'usual' })];
    expect([50_000, 70_000].map((atMs) => tripped(simulate(calls, during([[atMs, FOR_GOOD]], failure()))))).toEqual([
      ['usual'],
      [undefined],
    ]);
  });
});

test('only a hundred operations get a breaker, and a lone one gets none', () => {
  const count = (names) =>
    simulate(
      traffic(100, 3000).map((call, index) => ({ ...call, operation: `op${index % names}` })),
      () => answer(),
    ).gate.breakers.operations?.all().length ?? 0;
  expect([1, 2, 300].map(count)).toEqual([0, 2, 100]);
});

test("forcing the dependency closed overrides an operation's breaker", () => {
  const onCall = (gate, nowMs) => nowMs >= 20_000 && gate.breakers.force('closed', nowMs);
  const run = simulate(mix({ search: 50, get: 5 }, 30_000), broken(['search'], failure()), { onCall });
  expect([run.between(20_000).refused, run.closings.map(({ operation }) => operation)]).toEqual([0, ['search']]);
});
