import { expect, test } from 'vitest';
import { traceOf, workload } from '../../test/support/workload.ts';
import { resolveSettings } from '../config/resolve.ts';
import { profile } from './profile.ts';
import { deriveRecovery } from './recovery.ts';
import { replay } from './replay.ts';
import { searchBreaker } from './search.ts';

test('a starting window that a blip could open never wins, however well it scores', () => {
  const start = resolveSettings('a', { timeout: { total: 1000 }, breaker: { window: { calls: 20 } } });
  const score = ({ window }) => (window.calls === 20 ? 0 : 1e6);
  const { breaker } = searchBreaker({
    start: start.breaker,
    profile: profile(traceOf(workload({ rate: 150, seconds: 60 }))),
    recovery: deriveRecovery([]),
    quickScore: score,
    fullScore: score,
  });
  const blip = traceOf(workload({ rate: 150, seconds: 20, outages: [[10, 10.3]] }));
  expect([replay(blip, start).trips, replay(blip, { ...start, breaker }).trips]).toEqual([1, 0]);
});
