import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { heard, onDefaults } from '../../../test/support/calls.ts';
import { scratchFolder } from '../../../test/support/scratch.ts';
import { readLogs } from '../logs/read-logs.ts';
import { replay } from './replay.ts';

const rejectWith = (fields) => Promise.reject(Object.assign(new Error('no'), fields));
const fromAws = (name, headers) => rejectWith({ name, $metadata: { httpStatusCode: 400 }, $response: { headers } });
const fromPg = (code) => rejectWith({ severity: 'ERROR', code });

/**
 * Records 10 s of calls, and checks that the replay decides each as the live breaker did. Gives those
 * decisions. `answer` is given the time. The jitter is fixed, and the times are whole milliseconds, as in a recording.
 */
async function decisionsOf(answer) {
  const random = vi.spyOn(Math, 'random').mockReturnValue(0.5);
  onTestFinished(() => random.mockRestore());
  const record = join(scratchFolder(), 'calls.jsonl');
  const { dep, clock, traffic } = onDefaults({ record });
  const calls = heard(dep, 'call');
  const now = vi.spyOn(Date, 'now').mockImplementation(() => 1e12 + clock.now());
  await traffic(() => answer(clock.now()), { forMs: 10_000, everyMs: 16 });
  now.mockRestore();
  await dep.close();

  const live = calls.map(({ reason }) => reason ?? 'answered');
  const replayed = [];
  const decided = (index, decision) => (replayed[index] = decision);
  replay((await readLogs([record])).traces.get('inventory'), dep.settings, { decided, chance: () => 0.5 });
  expect(replayed).toEqual(live);
  return { live, state: dep.state };
}

test("a caller's mistake closes the breaker, live and in the replay", async () => {
  const { live, state } = await decisionsOf((ms) => (ms < 500 ? 'ok' : fromPg(ms < 2000 ? '57P03' : '23505')));
  expect([live.includes('circuit-open'), state]).toEqual([true, 'closed']);
});

test('a mistake that the client never sent closes it in neither', async () => {
  const unsent = () => rejectWith({ name: 'BSONError' });
  const { state } = await decisionsOf((ms) => (ms < 500 ? 'ok' : ms < 2000 ? fromPg('57P03') : unsent()));
  expect(state).not.toBe('closed');
});

test('throttling limits the rate in both', async () => {
  let nextMs = 0;
  const { live } = await decisionsOf((ms) => {
    if (ms < nextMs) return fromAws('ThrottlingException');
    nextMs = Math.max(nextMs, ms - 200) + 50;
    return 'ok';
  });
  expect(new Set(live)).toEqual(new Set(['answered', 'rate-limit']));
});

test('a wait that was asked for is kept in both', async () => {
  const later = { 'x-amz-retry-after': '5000' };
  const { live } = await decisionsOf((ms) => (ms < 500 || ms > 1000 ? 'ok' : fromAws('RequestTimeout', later)));
  expect(live.filter((decision) => decision === 'circuit-open').length * 16).toBeGreaterThan(4900);
});
