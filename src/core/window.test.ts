import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { emptyWindow, windowFrom } from './window.ts';

const outcomes = fc.array(
  fc.record({ failed: fc.boolean(), slow: fc.boolean(), gapMs: fc.oneof(fc.nat(300), fc.nat(9000)) }),
  { maxLength: 200, size: 'max' },
);

const totals = ({ calls, failures, slow }) => [calls, failures, slow];

function check(settings, held) {
  const property = fc.property(outcomes, (all) => {
    const window = emptyWindow(settings);
    const [seen, actual, expected] = [[], [], []];
    let nowMs = 0;
    for (const { failed, slow, gapMs } of all) {
      nowMs += gapMs;
      window.add(failed, slow, nowMs);
      seen.push({ failed, slow, atMs: nowMs });
      const kept = held(seen, nowMs);
      expected.push([kept.length, kept.filter((o) => o.failed).length, kept.filter((o) => o.slow).length]);
      actual.push(totals(window));
    }
    expect(actual.join(' ')).toBe(expected.join(' '));
  });
  fc.assert(property, { seed: 1, numRuns: 50 });
}

test('a count window holds exactly the latest calls', () => {
  check({ calls: 7 }, (seen) => seen.slice(-7));
});

test('a time window holds the calls of its span, to a sixtieth of it', () => {
  check({ time: 6000 }, (seen, nowMs) =>
    seen.filter(({ atMs }) => Math.floor(nowMs / 100) - Math.floor(atMs / 100) < 60),
  );
});

/** Takes outcomes as letters, by the time at which they came: `.` is good, `f` failed, `s` slow and `b` both. */
function filled(settings, lettersAt) {
  const window = emptyWindow(settings);
  for (const [atMs, letters] of Object.entries(lettersAt)) {
    for (const letter of letters) window.add('fb'.includes(letter), 'sb'.includes(letter), Number(atMs));
  }
  return window;
}

describe('buckets', () => {
  test('those of a count window are its runs of like outcomes, oldest first, with no age', () => {
    expect(filled({ calls: 7 }, { 0: 'bb..fffsb' }).buckets(5000)).toEqual([
      [0, 2, 0, 0],
      [0, 3, 3, 0],
      [0, 1, 0, 1],
      [0, 1, 1, 1],
    ]);
  });

  test.each([
    ['', []],
    ['..', [[0, 2, 0, 0]]],
    ['ffffff', [[0, 4, 4, 0]]],
  ])('a count window of 4 that saw "%s" gives only the calls that it holds', (letters, buckets) => {
    expect(filled({ calls: 4 }, { 0: letters }).buckets(0)).toEqual(buckets);
  });

  test('those of a time window are its live buckets, oldest first, each as old as its start', () => {
    expect(filled({ time: 6000 }, { 50: 'f', 150: '.fb', 3000: 's', 6010: '..' }).buckets(6020)).toEqual([
      [5920, 3, 2, 1],
      [3020, 1, 0, 1],
      [20, 2, 0, 0],
    ]);
  });

  test('a time window that has been idle for its span has none', () => {
    expect(filled({ time: 6000 }, { 0: 'ff' }).buckets(6000)).toEqual([]);
  });
});

describe('poured', () => {
  test.each([{ calls: 7 }, { time: 6000 }])('a copy of a window of %j goes on as the original does', (settings) => {
    const property = fc.property(outcomes, (all) => {
      const original = emptyWindow(settings);
      let copy = emptyWindow(settings);
      let nowMs = 0;
      original.add(true, true, nowMs);
      for (const [index, { failed, slow, gapMs }] of all.entries()) {
        if (index % 10 === 0) copy = windowFrom(settings, original.buckets(nowMs), nowMs);
        nowMs += gapMs;
        for (const window of [original, copy]) window.add(failed, slow, nowMs);
        expect(totals(copy)).toEqual(totals(original));
      }
    });
    fc.assert(property, { seed: 2, numRuns: 15 });
  });

  test('into a count window, the bad calls of a bucket are spread evenly', () => {
    expect(windowFrom({ calls: 10 }, [[0, 6, 2, 0]], 0).buckets(0)).toEqual([
      [0, 2, 0, 0],
      [0, 1, 1, 0],
      [0, 2, 0, 0],
      [0, 1, 1, 0],
    ]);
  });

  test('into a small count window, a vast bucket keeps its rates', () => {
    expect(totals(windowFrom({ calls: 10 }, [[0, 1e6, 3e5, 5e5]], 0))).toEqual([10, 3, 5]);
  });

  test('into a time window, a loaded bucket joins the nearest of its own', () => {
    const buckets = [1000, 960, 940].map((ageMs) => [ageMs, 2, 1, 1]);
    expect(windowFrom({ time: 6000 }, buckets, 7777).buckets(7777)).toEqual([
      [1000, 4, 2, 2],
      [900, 2, 1, 1],
    ]);
  });

  test('a loaded bucket that joins one which has yet to start makes no other age early', () => {
    const window = windowFrom(
      { time: 6000 },
      [60, 0].map((ageMs) => [ageMs, 1, 1, 0]),
      0,
    );
    expect([0, 5939, 5940].map((nowMs) => window.buckets(nowMs).length)).toEqual([2, 2, 1]);
  });

  test('an outcome ages on time, however often it is moved', () => {
    let window = filled({ time: 6000 }, { 0: 'f' });
    for (let nowMs = 30; nowMs < 6000; nowMs += 30) window = windowFrom({ time: 6000 }, window.buckets(nowMs), nowMs);
    expect([window.buckets(5999), window.buckets(6000)]).toEqual([[[5999, 1, 1, 0]], []]);
  });
});
