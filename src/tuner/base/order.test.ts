import { expect, test } from 'vitest';
import { seededRandom } from './random.ts';
import { TraceBuilder } from './trace.ts';

const random = seededRandom(1);

test.each([
  ['nearly in order', (index) => index - Math.floor(random() * 20)],
  ['in reverse', (index) => -index],
  ['in no order, with ties', () => Math.floor(random() * 50)],
])('calls that come %s are sorted by start, each with its own columns', (_, startOf) => {
  const calls = Array.from({ length: 1001 }, (_, index) => [
    startOf(index),
    index,
    index % 5,
    index + 1,
    index % 9,
    index % 7,
  ]);
  const builder = new TraceBuilder();
  for (const [startMs, durationMs, outcome, key, operation, instance] of calls) {
    builder.add(startMs, durationMs, outcome, key);
    builder.label(operation, instance);
  }
  const { startMs, durationMs, outcome, key, operation, instance } = builder.build();
  const columns = [startMs, durationMs, outcome, key, operation, instance];
  expect(calls.map((_, index) => columns.map((column) => column[index]))).toEqual(calls.toSorted(([a], [b]) => a - b));
});
