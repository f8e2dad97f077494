import { describe, expect, test } from 'vitest';
import { Bulkhead } from './bulkhead.ts';

const share = () => ({ active: 0, queued: 0 });
const calls = (count, keyed = undefined) => Array.from({ length: count }, (_, id) => ({ id, keyed }));
const enter = (bulkhead, all) => all.map((call) => bulkhead.enter(call));

test('calls fill the slots, then the queue, and the rest are refused', () => {
  const bulkhead = new Bulkhead(2, 2);
  expect(enter(bulkhead, calls(5))).toEqual(['run', 'run', 'wait', 'wait', 'full']);
  expect([bulkhead.active, bulkhead.queued]).toEqual([2, 2]);
});

test('with no queue, a call is refused until a slot is given up', () => {
  const bulkhead = new Bulkhead(1, 0);
  const [first, second] = calls(2);
  expect(enter(bulkhead, [first, second])).toEqual(['run', 'full']);
  expect(bulkhead.leave(first)).toBeUndefined();
  expect(bulkhead.enter(second)).toBe('run');
});

test('a slot passes to the waiters in order, and no newcomer jumps the line', () => {
  const bulkhead = new Bulkhead(1, 2);
  const [first, second, third, newcomer] = calls(4);
  enter(bulkhead, [first, second, third]);
  expect(bulkhead.leave(first)).toBe(second);
  expect(bulkhead.enter(newcomer)).toBe('wait');
  expect([second, third, newcomer].map((call) => bulkhead.leave(call))).toEqual([third, newcomer, undefined]);
  expect([bulkhead.active, bulkhead.queued]).toEqual([0, 0]);
});

test('a waiter who gave up never runs', () => {
  const bulkhead = new Bulkhead(1, 2);
  const [first, second, third] = calls(3);
  enter(bulkhead, [first, second, third]);
  bulkhead.withdraw(second);
  expect([bulkhead.leave(first), bulkhead.leave(third)]).toEqual([third, undefined]);
});

describe('resized', () => {
  test('it gives its new slots to waiters, and no more than those', () => {
    const bulkhead = new Bulkhead(1, 3);
    const all = calls(4);
    enter(bulkhead, all);
    bulkhead.resize(3, 3, 1);
    expect([1, 2, 3].map(() => bulkhead.promote())).toEqual([all[1], all[2], undefined]);
  });

  test('it promotes nobody if nobody ever waited', () => {
    const bulkhead = new Bulkhead(1, 0);
    bulkhead.resize(2, 0, 1);
    expect([bulkhead.promote(), bulkhead.active]).toEqual([undefined, 0]);
  });

  test('it lets calls keep their slots, and passes none on until it is under its new limit', () => {
    const bulkhead = new Bulkhead(2, 1);
    const [first, second, waiter] = calls(3);
    enter(bulkhead, [first, second, waiter]);
    bulkhead.resize(1, 1, 1);
    expect(bulkhead.active).toBe(2);
    expect([bulkhead.leave(first), bulkhead.leave(second)]).toEqual([undefined, waiter]);
  });
});

describe('a key', () => {
  test('holds only its share of the slots and of the queue, and leaves the rest to others', () => {
    const bulkhead = new Bulkhead(4, 2, 0.5);
    const [sick, other] = [share(), share()];
    expect(enter(bulkhead, calls(4, sick))).toEqual(['run', 'run', 'wait', 'full']);
    expect(enter(bulkhead, calls(3, other))).toEqual(['run', 'run', 'wait']);
    expect(sick).toEqual({ active: 2, queued: 1 });
  });

  test('that is at its share holds up no waiter behind it, and goes on when one of its own calls ends', () => {
    const bulkhead = new Bulkhead(2, 4, 0.5);
    const sick = share();
    const [hung, blocked] = calls(2, sick);
    const [running, behind] = calls(2);
    enter(bulkhead, [hung, running, blocked, behind]);
    expect(bulkhead.leave(running)).toBe(behind);
    expect(bulkhead.leave(behind)).toBeUndefined();
    expect(bulkhead.leave(hung)).toBe(blocked);
    expect(sick).toEqual({ active: 1, queued: 0 });
  });

  test('gets a place in line back only for a call that held one', () => {
    const bulkhead = new Bulkhead(1, 1);
    const keyed = share();
    const [running, waiter] = calls(2, keyed);
    bulkhead.enter(running);
    bulkhead.withdraw(running);
    bulkhead.enter(waiter);
    bulkhead.withdraw(waiter);
    bulkhead.withdraw(waiter);
    expect(keyed).toEqual({ active: 1, queued: 0 });
  });
});

test.each([
  [100, 0.55, 55],
  [100, 0.29, 29],
  [10, 1 / 3, 3],
  [1, 0.5, 1],
])('of %d slots and as many places, a share of %d is %d of each', (max, share, each) => {
  const bulkhead = new Bulkhead(max, max, share);
  const keyed = { active: 0, queued: 0 };
  for (let i = 0; i < 2 * max; i++) bulkhead.enter({ keyed });
  expect(keyed).toEqual({ active: each, queued: each });
});
