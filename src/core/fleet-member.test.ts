import { expect, test } from 'vitest';
import { resolveSettings } from '../config/resolve.ts';
import { Breaker } from './breaker.ts';
import { failedByAfter, votesNeeded } from './fleet.ts';
import { FleetMember } from './fleet-member.ts';

/** The store's clock is far from the instance's. */
const STORE_MS = 5e12;
const OPENING = {
  state: 'open',
  id: 'x.1',
  atMs: STORE_MS,
  cooldownMs: 10_000,
  failedRounds: 0,
  failedBy: [],
  succeeded: 0,
};

/** A member whose cooldown is 10 s and whose turns last 4 s. */
function instance() {
  const settings = resolveSettings('a', {
    timeout: { total: 1000 },
    breaker: { minCalls: 1, cooldown: { initial: '10s', jitter: 0 } },
  });
  let nowMs = 0;
  const chance = () => 0;
  const breaker = new Breaker(settings.breaker, { chance, transitioned: (each) => member.transitioned(each, nowMs) });
  const member = new FleetMember(
    { id: 'me', quorum: 0.5, intervalMs: 1000, leaseMs: 5000 },
    { gate: { breaker }, settings, chance },
  );
  return {
    member,
    breaker,
    fail(atMs) {
      nowMs = atMs;
      breaker.record(breaker.admit(atMs), 'failure', 1, atMs);
    },
    hear(atMs, agreement, { lateMs = 0, ...counts } = {}) {
      nowMs = atMs + lateMs;
      member.hear({ nowMs: STORE_MS + atMs, instances: 4, votes: 0, agreement, ...counts }, atMs, nowMs);
      return member.propose(nowMs);
    },
  };
}

test.each([
  [0.5, 1, 2],
  [0.5, 2, 2],
  [0.5, 5, 3],
  [0.28, 25, 7],
  [1, 50, 1],
  [3, 2, 3],
])('a quorum of %d among %d instances is %d votes', (quorum, instances, votes) => {
  expect(votesNeeded(quorum, instances)).toBe(votes);
});

test('the latest to fail sit out, up to five and up to half of the fleet', () => {
  const after = (instances) => failedByAfter({ failedBy: [...'abcde'] }, 'f', instances).join('');
  expect([1, 2, 5, 50].map(after)).toEqual(['', 'f', 'ef', 'bcdef']);
});

test("an idle instance's vote lapses a turn after its cooldown", () => {
  const { member, fail } = instance();
  fail(0);
  expect([member.votes(13_999), member.votes(14_000)]).toEqual([true, false]);
});

test('a turn passes on when it has run out, and after three turns anyone may probe', () => {
  const { member, hear } = instance();
  const taken = { ...OPENING, wantedAtMs: STORE_MS + 10_000, turn: { holder: 'other', atMs: STORE_MS + 10_000 } };
  hear(10_000, taken);
  expect([13_999, 14_000].map((atMs) => member.mayProbe(atMs))).toEqual(['no', 'ask']);
  expect(hear(14_001, taken)).toEqual({ ...taken, turn: { holder: 'me', atMs: STORE_MS + 14_001 } });
  expect([21_999, 22_000].map((atMs) => member.mayProbe(atMs))).toEqual(['ask', 'yes']);
});

test('an instance with no calls takes no turn', () => {
  expect(instance().hear(20_000, OPENING)).toBeUndefined();
});

test('a trip since the last recovery stands, and one from before it does not', () => {
  const states = [4000, 6000].map((trippedAtMs) => {
    const { member, breaker, fail, hear } = instance();
    fail(trippedAtMs);
    hear(7000, { state: 'closed', id: 'x.2', atMs: STORE_MS + 5000 });
    return [breaker.stateAt(7000), member.votes(7000)];
  });
  expect(states).toEqual([
    ['closed', false],
    ['open', true],
  ]);
});

test('a recovery that was heard of late does not undo the next opening', () => {
  const { breaker, hear } = instance();
  hear(0, { state: 'closed', id: 'x.0', atMs: STORE_MS }, { lateMs: 900 });
  expect(hear(1000, { ...OPENING, atMs: STORE_MS + 100 })).toBeUndefined();
  expect(breaker.stateAt(1000)).toBe('open');
});

test("a jump forward of the store's clock leaves a cooldown as it was", () => {
  const { member, breaker, hear } = instance();
  hear(0, OPENING);
  member.hear({ nowMs: STORE_MS + 60_000, instances: 1, votes: 0, agreement: OPENING }, 1000, 1000);
  expect(breaker.retryAfterMs(1000)).toBe(9000);
});

test('an opening that the store lost is put back, unless it was heard of long ago', () => {
  const { hear } = instance();
  hear(0, OPENING);
  expect([hear(60_000, undefined), hear(600_000, undefined)]).toEqual([OPENING, undefined]);
});
