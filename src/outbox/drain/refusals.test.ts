import { expect, test } from 'vitest';
import { Refusals } from './refusals.ts';
import { Runs } from './runs.ts';

/** Keeps each write's strikes, as the store would, and moves the time on by itself. */
function tracked(sharedRuns = new Runs()) {
  const refusals = new Refusals(sharedRuns);
  const strikes = new Map();
  let nowMs = 0;
  const refuse = (id, status) => {
    const verdict = refusals.refused(
      { id, ordering_key: null, strikes: strikes.get(id) ?? 0 },
      status,
      `detail ${id}`,
      ++nowMs,
    );
    strikes.set(id, verdict.strikes ?? 0);
    return verdict.inRun ? 'run' : verdict.next;
  };
  /** How many refusals it takes to give a write up, with `between` after each. */
  const lifeOf = (id, status, between = () => {}) => {
    let count = 1;
    for (; refuse(id, status) !== 'dead' && count < 100; count++) between();
    return count;
  };
  return { refusals, refuse, lifeOf, accept: () => refusals.accepted(++nowMs) };
}

test('a 422 is final, with no second request, as soon as another write is accepted', () => {
  const { refusals, refuse, accept } = tracked();
  expect([refuse(1, 422), accept(), refusals.takeVerdict(1)]).toEqual([
    'undecided',
    [1],
    { isFinal: true, detail: 'detail 1' },
  ]);
});

test('five like refusals are a run, which spares the first four too', () => {
  const { refusals, refuse } = tracked();
  expect([1, 2, 3, 4, 5].map((id) => refuse(id, 400))).toEqual([...Array(4).fill('undecided'), 'run']);
  expect([refusals.takeVerdict(1).isFinal, refusals.takeVerdict(1), refuse(1, 400)]).toEqual([false, undefined, 'run']);
});

test('refusals that differ are no run', () => {
  const { refuse } = tracked();
  expect([400, 402, 409, 413, 422].map((status, id) => refuse(id, status))).toEqual(Array(5).fill('undecided'));
});

test('a write that was under way when the refusals began does not end their run', () => {
  const { refusals, refuse } = tracked();
  refuse(1, 404);
  refuse(2, 404);
  expect([refusals.accepted(0), refuse(3, 404)]).toEqual([[], 'run']);
});

test('no write is given up during a run, and a bad one is once the run has ended', () => {
  const { refuse, lifeOf, accept } = tracked();
  for (const id of [1, 2, 3, 4, 5]) refuse(id, 422);
  expect(lifeOf(5, 422)).toBe(100);
  for (let n = 0; n < 3; n++) accept();
  expect(refuse(5, 422)).toBe('dead');
});

test.each([
  ['one write gets through', 400, ({ accept }) => accept()],
  ['the status changes', 404, () => {}],
])('a run goes on after %s', (_, firstStatus, between) => {
  const all = tracked();
  const ids = [1, 2, 3, 4, 5, 6];
  for (const id of ids) all.refuse(id, firstStatus);
  between(all);
  expect(ids.map((id) => all.refuse(id, 400))).toEqual([...Array(4).fill('undecided'), 'run', 'run']);
  expect(all.refusals.takeVerdict(1).isFinal).toBe(false);
});

test('operations with one write each make a run together', () => {
  const shared = new Runs();
  expect([1, 2, 3].map((id) => tracked(shared).refuse(id, 404))).toEqual(['retry', 'retry', 'run']);
});

test('a run of ordered writes that lasts a day gives up only a few, to see whether those behind them are good', () => {
  const refusals = new Refusals(new Runs());
  const deaths = [];
  for (let minute = 0; minute < 24 * 60; minute++) {
    const write = { id: minute % 3, strikes: 0, ordering_key: 'a' };
    if (refusals.refused(write, 404, '', minute * 60_000).next === 'dead') deaths.push(minute);
  }
  expect(deaths).toEqual([10, 30, 90, 270, 810]);
});

test('a 404 is final the sooner, the more it singles its write out', () => {
  const [among, alone, many, overturned] = [tracked(), tracked(), tracked(), tracked()];
  const refuseAnother = () => [many.refuse(Math.random(), 404), many.accept()];
  for (let n = 0; n < 3; n++) refuseAnother();
  overturned.refuse(9, 404);
  overturned.refusals.delivered(9, 1);
  overturned.accept();
  expect([
    among.lifeOf(1, 404, among.accept),
    alone.lifeOf(1, 404),
    many.lifeOf(1, 404, refuseAnother),
    overturned.lifeOf(1, 404, overturned.accept),
  ]).toEqual([3, 6, 11, 12]);
});
