import fc from 'fast-check';
import { expect, test } from 'vitest';
import { emptyWindow } from './window.ts';

const outcomes = fc.array(
  fc.record({ failed: fc.boolean(), slow: fc.boolean(), gapMs: fc.oneof(fc.nat(300), fc.nat(9000)) }),
  { maxLength: 200, size: 'max' },
);

function check(settings, held) {
  const property = fc.property(outcomes, (all) => {
    const window = emptyWindow(settings);
    const seen = [];
    let nowMs = 0;
    for (const { failed, slow, gapMs } of all) {
      nowMs += gapMs;
      window.add(failed, slow, nowMs);
      seen.push({ failed, slow, atMs: nowMs });
      const kept = held(seen, nowMs);
      const expected = [kept.length, kept.filter((o) => o.failed).length, kept.filter((o) => o.slow).length];
      expect([window.calls, window.failures, window.slow]).toEqual(expected);
    }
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
