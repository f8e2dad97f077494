import fc from 'fast-check';
import { expect, test } from 'vitest';
import { UNSCHEDULED } from './schedule.ts';
import { Timetable } from './timetable.ts';

test('whatever is set, moved or dropped, entries fall due once each and in the order of their times', () => {
  const step = fc.tuple(fc.constantFrom('set', 'set', 'delete', 'take'), fc.nat(7), fc.nat(20));
  const property = fc.property(fc.array(step, { maxLength: 60, size: 'max' }), (steps) => {
    const timetable = new Timetable();
    const entries = Array.from({ length: 8 }, () => ({ position: UNSCHEDULED }));
    const times = new Map();
    for (const [action, index, ms] of [...steps, ...entries.map(() => ['take', 0, 20])]) {
      const entry = entries[index];
      if (action === 'set') {
        timetable.set(entry, ms);
        times.set(entry, ms);
      } else if (action === 'delete') {
        timetable.delete(entry);
        times.delete(entry);
      } else {
        const soonest = Math.min(...times.values());
        const taken = timetable.takeDue(ms);
        expect(times.get(taken)).toBe(soonest <= ms ? soonest : undefined);
        times.delete(taken);
      }
    }
    // An entry that kept its links would keep other calls from being collected.
    expect([timetable.first, entries.filter(({ earlier, later }) => earlier || later)]).toEqual([undefined, []]);
  });
  fc.assert(property, { seed: 3, numRuns: 500 });
});

test('entries that are due at one time come from the list first, and from each in the order in which they came', () => {
  const timetable = new Timetable();
  for (const [name, ms] of Object.entries({ a: 5, b: 5, last: 9, c: 5, d: 5 })) {
    timetable.set({ name, position: UNSCHEDULED }, ms);
  }
  expect([1, 2, 3, 4, 5].map(() => timetable.takeDue(9).name)).toEqual(['a', 'b', 'c', 'd', 'last']);
});
