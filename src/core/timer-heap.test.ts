import fc from 'fast-check';
import { expect, test } from 'vitest';
import { TimerHeap, UNSCHEDULED } from './timer-heap.ts';

test('entries come out by time, then in the order they were set, whatever was moved or dropped', () => {
  const steps = fc.array(fc.tuple(fc.nat(30), fc.option(fc.nat(20)), fc.nat(4)), { maxLength: 150, size: 'max' });
  const property = fc.property(steps, (all) => {
    const entries = Array.from({ length: 31 }, (_, id) => ({ id, dueAtMs: 0, position: UNSCHEDULED, sequence: 0 }));
    const schedule = new TimerHeap();
    const model = new Map();
    for (const [id, atMs, look] of all) {
      if (look === 0) expect(schedule.first?.dueAtMs ?? Infinity).toBe(Math.min(...model.values()));
      model.delete(id);
      if (atMs === null) schedule.delete(entries[id]);
      else {
        schedule.set(entries[id], atMs);
        model.set(id, atMs);
      }
    }
    const due = [...model].filter(([, atMs]) => atMs <= 15).sort((a, b) => a[1] - b[1]);
    expect(due.map(() => schedule.takeDue(15).id)).toEqual(due.map(([id]) => id));
    expect(schedule.takeDue(15)).toBeUndefined();
  });
  fc.assert(property, { seed: 1 });
});
