import { expect, test, vi } from 'vitest';
import { Counters } from '../../runtime/telemetry/stats.ts';
import { History } from './history.ts';

const ORIGIN = 1_000_000;

function watched() {
  const clock = { originMs: ORIGIN, nowMs: 0, now: () => clock.nowMs, wakeAt: vi.fn() };
  const counters = new Counters();
  const history = History.of(counters, clock);
  /** Ends a call every `everyMs` for `forMs`, with the outcomes in turn. */
  const calls = (forMs, everyMs, ...outcomes) => {
    for (let call = 0; call * everyMs < forMs; call++, clock.nowMs += everyMs) {
      history.onOutcome(outcomes[call % outcomes.length], clock.nowMs);
      counters.count(outcomes[call % outcomes.length]);
    }
  };
  return { clock, counters, history, calls };
}

test('the first look has each step of the last 15 minutes, and no timer ran for it', () => {
  const { clock, history, calls } = watched();
  calls(600_000, 100, 'success');
  calls(20_000, 100, 'failure', 'refused', 'refused', 'cancelled');
  clock.nowMs += 375_000;
  const { timeline, minute } = history.read();
  const steps = (...runs) => runs.flatMap(([length, value]) => Array(length).fill(value));
  expect(timeline).toEqual({
    since: ORIGIN,
    start: ORIGIN + 100_000,
    end: ORIGIN + 995_000,
    stepMs: 10_000,
    slow: steps([90, 0]),
    answered: steps([50, 100], [40, 0]),
    failed: steps([50, 0], [2, 25], [38, 0]),
    refused: steps([50, 0], [2, 50], [38, 0]),
    cancelled: steps([50, 0], [2, 25], [38, 0]),
  });
  expect([minute.calls, clock.wakeAt.mock.calls]).toEqual([0, []]);
});

test('the first look in an hour has the rates of the last ten seconds, and the counts of the last minute', () => {
  const { history, calls } = watched();
  calls(3_580_000, 1000, 'failure');
  calls(20_000, 10, 'success');
  expect(history.read()).toMatchObject({
    rates: { overMs: 10_000, calls: 100, failures: 0 },
    minute: { successes: 2000, failures: 40 },
  });
});

test('it takes no more room after a day than after an hour', () => {
  const { history, calls } = watched();
  const size = () => JSON.stringify([history.seconds, history.steps]).match(/atMs/g).length;
  calls(3_600_000, 1000, 'success');
  const afterAnHour = size();
  calls(86_400_000, 5000, 'success');
  expect([afterAnHour, size()]).toEqual([152, 152]);
});

test('calls from before it began are not taken for recent ones, and a second handler shares it', () => {
  const counters = new Counters();
  const clock = { originMs: ORIGIN, now: () => 5000 };
  counters.count('failure');
  const history = History.of(counters, clock);
  expect(history.read()).toMatchObject({ whole: { calls: 0 }, rates: { calls: 0 }, lastCall: undefined });
  expect(History.of(counters, clock)).toBe(history);
});

test('trouble is dated from its onset, however long ago, and not from earlier stray failures', () => {
  const { clock, history, calls } = watched();
  calls(600_000, 100, 'failure', ...Array(99).fill('success'));
  calls(3_600_000, 100, 'failure', 'success', 'success', 'success');
  expect(history.read().failure).toMatchObject({ since: ORIGIN + 600_000, isOver: false });
  calls(120_000, 30_000, 'success');
  expect(history.read().failure.isOver).toBe(true);
  const onset = ORIGIN + clock.nowMs;
  calls(90_000, 30_000, 'failure');
  expect(history.read().failure).toEqual({ since: onset, latest: onset + 60_000, inARow: 3, isOver: false });
});
