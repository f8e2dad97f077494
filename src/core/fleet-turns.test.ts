import { expect, test } from 'vitest';
import { resolveSettings } from '../config/resolve.ts';
import { Breaker } from './breaker.ts';
import { FleetMember } from './fleet-member.ts';

const OPENING = { state: 'open', id: 'x.1', atMs: 0, cooldownMs: 10_000, failedRounds: 0, failedBy: [], succeeded: 0 };
const heldBy = (holder, atMs) => ({ ...OPENING, wantedAtMs: atMs, turn: { holder, atMs } });

/** A member whose calls may take a minute, and whose lease is 5 s. */
function instance(options = {}) {
  const breaker = { minCalls: 1, cooldown: { initial: '10s', jitter: 0 } };
  const host = { settings: resolveSettings('a', { timeout: { total: '1m' }, breaker, ...options }), random: () => 0 };
  host.gate = { breaker: new Breaker(host.settings.breaker, { random: () => 0, onStateChange() {} }) };
  const member = new FleetMember({ id: 'me', quorum: 0.5, intervalMs: 1000, leaseMs: 5000 }, host);
  const hear = (nowMs, agreement) => {
    member.applyView({ nowMs, instances: 4, votes: 2, agreement }, nowMs, nowMs);
    return member.propose(nowMs);
  };
  const send = (verdict, calls, nowMs) => {
    for (let i = 0; i < calls; i++) host.gate.breaker.record(host.gate.breaker.tryAcquire(nowMs), verdict, 1, nowMs);
  };
  return { member, host, breaker: host.gate.breaker, hear, send };
}

test('a turn that is not renewed passes on after a lease, however long a call may take', () => {
  const { member, hear } = instance();
  hear(10_000, heldBy('other', 10_000));
  expect([14_999, 15_000].map((atMs) => member.mayProbe(atMs))).toEqual(['no', 'ask']);
});

test('its holder stops an exchange before that, and may then ask again', () => {
  const { member, hear } = instance();
  hear(10_000, heldBy('me', 10_000));
  expect([13_999, 14_000, 15_000].map((atMs) => member.mayProbe(atMs))).toEqual(['yes', 'no', 'ask']);
});

test('it renews its turn once an exchange, and only while a probe is under way', () => {
  const { breaker, hear } = instance();
  const mine = heldBy('me', 10_000);
  expect(hear(11_000, mine)).toBeUndefined();
  breaker.tryAcquire(11_000);
  expect([hear(12_000, mine), hear(12_001, heldBy('me', 12_000))]).toEqual([heldBy('me', 12_000), undefined]);
  expect(hear(13_000, heldBy('other', 12_000))).toBeUndefined();
});

test('one that failed a round takes the turn once the others have let three exchanges go by', () => {
  const { member, hear } = instance();
  const opening = { ...OPENING, failedBy: ['me'], wantedAtMs: 10_000 };
  hear(10_000, opening);
  expect([12_999, 13_000].map((atMs) => member.mayProbe(atMs))).toEqual(['no', 'ask']);
  expect(hear(13_000, opening)).toEqual({ ...opening, turn: { holder: 'me', atMs: 13_000 } });
});

test('one that failed a round does not put off the time at which anyone may probe', () => {
  const { breaker, hear } = instance();
  const mine = { ...heldBy('me', 10_000), failedBy: ['me'] };
  hear(11_000, mine);
  breaker.tryAcquire(11_000);
  expect(hear(12_000, mine)).toEqual({ ...mine, turn: { holder: 'me', atMs: 12_000 } });
});

test.each([
  [3, 0, 'closed', 'closed'],
  [3, 1, 'closed', 'closed'],
  [2, 0, 'open', 'closed'],
  [0, 0, undefined, 'open'],
  [3, 5, undefined, 'open'],
])(
  'released from forced closed after %d successes and %d failures, it proposes %s, and is %s',
  (successes, failures, ...states) => {
    const { breaker, hear, send } = instance();
    breaker.force('closed', 0);
    hear(0, OPENING);
    send('success', successes, 1000);
    send('failure', failures, 1000);
    hear(2000, OPENING);
    breaker.force(undefined, 2500);
    expect([hear(3000, OPENING)?.state, breaker.stateAt(3000)]).toEqual(states);
  },
);

test('one whose probes succeeded in shadow closes the fleet when it leaves shadow', () => {
  const { host, hear, send } = instance({ shadow: true });
  hear(0, OPENING);
  send('success', 3, 10_000);
  expect(hear(11_000, OPENING)).toBeUndefined();
  host.settings = { ...host.settings, shadow: false };
  expect(hear(12_000, OPENING)).toMatchObject({ state: 'closed' });
});
