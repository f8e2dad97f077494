import { describe, expect, test } from 'vitest';
import { Breaker } from './breaker.ts';
import { failedByAfter, latestMs, MAX_FAILED_ROUNDS, votesNeeded } from './fleet.ts';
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
const recovery = (atMs, id = 'x.2') => ({ state: 'closed', id, atMs: STORE_MS + atMs });
/** The opening once an instance has taken the first turn. */
const turnOf = (holder, atMs = 10_000) => ({
  ...OPENING,
  wantedAtMs: STORE_MS + atMs,
  turn: { holder, atMs: STORE_MS + atMs },
});

/** A member whose cooldown is 10 s and whose turns last 4 s. */
function instance({ shadow = false, ...options } = {}) {
  const cooldown = { initial: 10_000, factor: 2, max: 120_000, jitter: 0 };
  const settings = {
    timeout: { total: 1000 },
    breaker: { window: { time: 30_000 }, minCalls: 1, failureRate: 0.5, cooldown, probes: 3, ...options },
    shadow,
  };
  let nowMs = 0;
  const random = () => 0;
  const transitions = [];
  const onStateChange = (each) => {
    transitions.push(each);
    member.onStateChange(each, nowMs);
  };
  const breaker = new Breaker(settings.breaker, { random, onStateChange });
  const member = new FleetMember(
    { id: 'me', quorum: 0.5, intervalMs: 1000, leaseMs: 5000 },
    { gate: { breaker }, settings, random },
  );
  return {
    member,
    breaker,
    settings,
    transitions,
    fail(atMs) {
      nowMs = atMs;
      breaker.record(breaker.tryAcquire(atMs), 'failure', 1, atMs);
    },
    succeed(atMs, count = 3, durationMs = 1) {
      nowMs = atMs;
      for (let i = 0; i < count; i++) breaker.record(breaker.tryAcquire(atMs), 'success', durationMs, atMs);
    },
    hear(atMs, agreement, { lateMs = 0, ...counts } = {}) {
      nowMs = atMs + lateMs;
      member.applyView({ nowMs: STORE_MS + atMs, instances: 4, votes: 0, agreement, ...counts }, atMs, nowMs);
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

test('the latest to fail go last, up to five and up to half of the fleet', () => {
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
  member.applyView({ nowMs: STORE_MS + 60_000, instances: 1, votes: 0, agreement: OPENING }, 1000, 1000);
  expect(breaker.retryAfterMs(1000)).toBe(9000);
});

test('an opening that the store lost is put back, unless it was heard of long ago', () => {
  const { hear } = instance();
  hear(0, OPENING);
  expect([hear(60_000, undefined), hear(600_000, undefined)]).toEqual([OPENING, undefined]);
});

test.each([
  [{ state: 'closed', atMs: 5 }, 5],
  [{ state: 'open', atMs: 5 }, 5],
  [{ state: 'open', atMs: 5, wantedAtMs: 7 }, 7],
  [{ state: 'open', atMs: 5, wantedAtMs: 7, turn: { atMs: 9 } }, 9],
])('the latest time in %j is %d', (agreement, atMs) => {
  expect(latestMs(agreement)).toBe(atMs);
});

test('an instance that has heard nothing is not connected, proposes nothing, and probes as it likes', () => {
  const { member, fail } = instance();
  fail(0);
  expect([member.connected, member.propose(0), member.mayProbe(10_000)]).toEqual([false, undefined, 'yes']);
});

test.each([
  ['open', 'failure-rate', true],
  ['closed', 'probes-succeeded', true],
  ['open', 'forced', true],
  ['closed', 'released', true],
  ['open', 'restored', true],
  ['open', 'fleet', false],
  ['half-open', 'cooldown-elapsed', false],
])('only its own news brings an exchange forward: to %s for the reason %s, %s', (to, reason, urgent) => {
  expect(instance().member.onStateChange({ to, reason }, 0)).toBe(urgent);
});

describe('a vote', () => {
  test('lasts while it probes, and ends when its breaker closes', () => {
    const { member, fail, succeed } = instance();
    fail(0);
    succeed(10_000, 2);
    expect(member.votes(10_000)).toBe(true);
    succeed(10_000, 1);
    expect(member.votes(10_000)).toBe(false);
  });

  test('is renewed by a failed probe', () => {
    const { member, fail } = instance();
    fail(0);
    fail(10_000);
    expect([member.votes(33_999), member.votes(34_000)]).toEqual([true, false]);
  });

  test('does not come from following the fleet', () => {
    const { member, breaker, hear } = instance();
    hear(0, OPENING);
    expect([breaker.stateAt(0), member.votes(0)]).toEqual(['open', false]);
  });

  test('does not come from a snapshot, and does not outlast one', () => {
    const { member, breaker, fail } = instance();
    fail(0);
    breaker.restore({ state: 'half-open', failedRounds: 0, succeeded: 0 }, 0, 'restored', 0);
    expect(member.votes(0)).toBe(false);
  });

  test.each(['open', 'closed'])('is not cast by an instance that is forced %s, which ignores the fleet', (forced) => {
    const { member, breaker, fail, hear } = instance();
    fail(0);
    breaker.force(forced, 0);
    expect([member.participates, member.votes(0), hear(0, OPENING)]).toEqual([false, false, undefined]);
    hear(1000, recovery(1000));
    expect(breaker.stateAt(1000)).toBe(forced);
  });
});

describe('opening', () => {
  test('a voter opens the fleet once the quorum is reached', () => {
    const { fail, hear } = instance();
    fail(0);
    expect(hear(100, undefined, { votes: 1 })).toBeUndefined();
    expect(hear(200, undefined, { votes: 2 })).toEqual({ ...OPENING, id: 'me.1', atMs: STORE_MS + 200 });
  });

  test('each proposal has an id of its own', () => {
    const { fail, hear } = instance();
    fail(0);
    expect(hear(100, undefined, { votes: 2 }).id).not.toBe(hear(100, undefined, { votes: 2 }).id);
  });

  test('one that does not vote leaves it to the others', () => {
    expect(instance().hear(0, undefined, { votes: 3 })).toBeUndefined();
  });

  test('a new instance takes over what is left of the cooldown, for the reason fleet', () => {
    const { breaker, hear, transitions } = instance();
    hear(4000, OPENING);
    expect([breaker.retryAfterMs(4000), transitions]).toEqual([
      6000,
      [{ from: 'closed', to: 'open', reason: 'fleet' }],
    ]);
  });

  test.each([
    [5000, 1000],
    [1e9, 6000],
  ])("the shorter cooldown prevails: 4 s into the fleet's %d ms, %d ms are left", (cooldownMs, leftMs) => {
    const { breaker, hear } = instance();
    hear(4000, { ...OPENING, cooldownMs });
    expect(breaker.retryAfterMs(4000)).toBe(leftMs);
  });

  test('a breaker that a snapshot closes is opened again', () => {
    const { breaker, hear } = instance();
    hear(0, OPENING);
    hear(1000, OPENING);
    breaker.restore({ state: 'closed', window: [] }, 0, 'restored', 1000);
    expect([hear(2000, OPENING), breaker.retryAfterMs(2000)]).toEqual([undefined, 8000]);
  });

  test('a release is no recovery: the breaker is opened again', () => {
    const { breaker, hear } = instance();
    hear(0, OPENING);
    breaker.force('open', 0);
    hear(1000, OPENING);
    breaker.force(undefined, 1000);
    expect([hear(2000, OPENING), breaker.retryAfterMs(2000)]).toEqual([undefined, 8000]);
  });
});

describe('the size of the fleet', () => {
  /** Whether two votes open the fleet at each exchange, given as its time and the instances that it counts. */
  function opens(exchanges, { fail, hear } = instance()) {
    fail(1000);
    return exchanges.map(([atMs, instances]) => hear(atMs, undefined, { instances, votes: 2 }) !== undefined);
  }

  test('it grows at once', () => {
    expect(
      opens([
        [1000, 4],
        [2000, 10],
      ]),
    ).toEqual([true, false]);
  });

  test('it shrinks a lease after it was last seen', () => {
    expect(
      opens([
        [1000, 10],
        [3000, 10],
        [8000, 4],
        [8001, 4],
      ]),
    ).toEqual([false, false, false, true]);
  });

  test('after a silence of more than a lease, the others get a new lease to report in', () => {
    expect(
      opens([
        [1000, 10],
        [6001, 2],
        [11_001, 2],
        [11_002, 2],
      ]),
    ).toEqual([false, false, false, true]);
  });

  test('so they do after the store was lost', () => {
    const one = instance();
    opens([[1000, 10]], one);
    one.member.onDisconnect();
    expect(
      opens(
        [
          [4000, 2],
          [9000, 2],
          [9001, 2],
        ],
        one,
      ),
    ).toEqual([false, false, true]);
  });
});

describe('probing', () => {
  test('the first to refuse a call takes the turn, and then may probe', () => {
    const { member, hear } = instance();
    hear(10_000, OPENING);
    expect(member.mayProbe(10_000)).toBe('ask');
    expect(hear(10_100, OPENING)).toEqual(turnOf('me', 10_100));
    expect([hear(10_200, turnOf('me', 10_100)), member.mayProbe(10_200)]).toEqual([undefined, 'yes']);
  });

  test('a wish to probe lapses after an interval', () => {
    const { member, hear } = instance();
    hear(10_000, OPENING);
    member.mayProbe(10_000);
    expect([hear(11_000, OPENING), hear(11_001, OPENING)]).toEqual([turnOf('me', 11_000), undefined]);
  });

  test('an instance whose own turn has lapsed takes it again', () => {
    const { member, hear } = instance();
    hear(14_000, OPENING);
    member.mayProbe(14_000);
    expect(hear(14_500, turnOf('me')).turn).toEqual({ holder: 'me', atMs: STORE_MS + 14_500 });
  });

  test('nobody takes a turn once anyone may probe', () => {
    const { member, hear } = instance();
    hear(21_500, turnOf('other'));
    member.mayProbe(21_500);
    expect(hear(22_000, turnOf('other'))).toBeUndefined();
  });

  test('one that failed a round takes no turn at first, but starts the wait after which anyone may probe', () => {
    const { member, hear } = instance();
    const opening = { ...OPENING, failedBy: ['me'] };
    const wanted = { ...opening, wantedAtMs: STORE_MS + 10_000 };
    hear(10_000, opening);
    expect([member.mayProbe(10_000), hear(10_000, opening)]).toEqual(['ask', wanted]);
    hear(10_100, wanted);
    expect([12_999, 22_000].map((atMs) => member.mayProbe(atMs))).toEqual(['no', 'yes']);
  });

  test('its probes are its own while the store is lost, and while the fleet is closed', () => {
    const { member, hear } = instance();
    hear(10_000, turnOf('other'));
    member.onDisconnect();
    expect(member.mayProbe(10_000)).toBe('yes');
    for (const agreement of [undefined, recovery(11_000)]) {
      hear(11_000, agreement);
      expect(member.mayProbe(11_000)).toBe('yes');
    }
  });

  test('successful probes add up across instances', () => {
    const { breaker, succeed, hear } = instance();
    const opening = { ...turnOf('me'), succeeded: 1 };
    expect(hear(10_000, opening)).toBeUndefined();
    succeed(10_000, 1);
    expect(hear(10_100, opening)).toEqual({ ...opening, succeeded: 2 });
    succeed(10_200, 1);
    expect(breaker.stateAt(10_200)).toBe('closed');
  });

  test('probes that succeeded elsewhere do not shorten its cooldown, nor does it ask for a turn during it', () => {
    const { member, breaker, hear } = instance();
    hear(5000, OPENING);
    member.mayProbe(5000);
    expect([hear(5000, { ...OPENING, succeeded: 2 }), breaker.retryAfterMs(5000)]).toEqual([undefined, 5000]);
  });

  test.each([
    ['failed', ({ fail }) => fail(10_000)],
    ['slow', ({ succeed }) => succeed(10_000, 1, 900)],
  ])('a %s probe opens all again, backed off, and its instance goes last', (_, probe) => {
    const one = instance({ slow: { after: 400, rate: 0.8 } });
    one.hear(10_000, turnOf('me'));
    probe(one);
    const next = { ...OPENING, id: 'me.1', atMs: STORE_MS + 10_100, cooldownMs: 20_000, failedRounds: 1 };
    expect(one.hear(10_100, turnOf('me'))).toEqual({ ...next, failedBy: ['me'] });
  });

  test('the count of failed rounds is bounded', () => {
    const { fail, hear } = instance();
    const opening = { ...OPENING, failedRounds: MAX_FAILED_ROUNDS };
    hear(10_000, opening);
    fail(10_000);
    expect(hear(10_100, opening).failedRounds).toBe(MAX_FAILED_ROUNDS);
  });

  test('the failure of one that goes last stays its own', () => {
    const { breaker, fail, hear } = instance();
    const opening = { ...OPENING, failedBy: ['me'] };
    hear(10_000, opening);
    fail(10_000);
    expect([hear(11_000, opening), breaker.retryAfterMs(11_000)]).toEqual([undefined, 19_000]);
  });

  test("a failed probe is not held against the fleet's next opening", () => {
    const { fail, hear } = instance();
    hear(10_000, OPENING);
    fail(10_000);
    expect(hear(10_100, { ...OPENING, id: 'x.2', atMs: STORE_MS + 10_050 })).toBeUndefined();
  });

  test('a trip after a recovery that the fleet has not heard of is no failed round, and no recovery', () => {
    const { fail, succeed, hear } = instance();
    hear(10_000, OPENING);
    succeed(10_000);
    fail(10_050);
    expect(hear(10_100, OPENING)).toBeUndefined();
  });

  test('a failed probe is forgotten with the state that a snapshot replaces', () => {
    const { breaker, fail, hear } = instance();
    hear(10_000, OPENING);
    fail(10_000);
    breaker.restore({ state: 'half-open', failedRounds: 0, succeeded: 0 }, 0, 'restored', 10_000);
    expect(hear(10_100, OPENING)).toBeUndefined();
  });
});

describe('recovery', () => {
  test('a round that succeeds closes the fleet', () => {
    const { breaker, succeed, hear } = instance();
    hear(10_000, OPENING);
    succeed(10_000);
    expect([hear(10_100, OPENING), breaker.stateAt(10_100)]).toEqual([recovery(10_100, 'me.1'), 'closed']);
  });

  test.each([
    [undefined, 1],
    [9000, 0.1],
  ])('it closes the others, each with its own ramp-up: with %s, to a share of %d', (rampUp, share) => {
    const { breaker, hear, transitions } = instance({ rampUp });
    hear(0, OPENING);
    hear(5000, recovery(4000));
    expect([breaker.shareAt(5000), breaker.windowAt(5000).calls]).toEqual([share, 0]);
    expect(transitions.at(-1)).toEqual({ from: 'open', to: 'closed', reason: 'fleet' });
  });

  test('it starts no ramp-up that a later setting could bring to life', () => {
    const { breaker, settings, hear } = instance();
    hear(0, OPENING);
    hear(5000, recovery(4000));
    breaker.configure({ ...settings.breaker, rampUp: 9000 }, 5000);
    expect(breaker.shareAt(5000)).toBe(1);
  });

  test('a release since then is no trip, and does not keep it from closing the breaker', () => {
    const { breaker, hear } = instance();
    breaker.force('open', 0);
    hear(5000, OPENING);
    breaker.force(undefined, 5000);
    hear(5000, OPENING);
    hear(6000, recovery(4900));
    expect(breaker.stateAt(6000)).toBe('closed');
  });

  test('a breaker that is closed already keeps its window', () => {
    const { breaker, succeed, hear } = instance();
    succeed(0, 3);
    hear(1000, recovery(500));
    expect(breaker.windowAt(1000).calls).toBe(3);
  });

  test("it is acted on once, though the store's clock goes back and makes it look new", () => {
    const { member, breaker, fail, hear } = instance();
    hear(0, recovery(0));
    fail(1000);
    member.applyView({ nowMs: STORE_MS, instances: 4, votes: 1, agreement: recovery(0) }, 2000, 2000);
    expect(breaker.stateAt(2000)).toBe('open');
  });

  test('a trip since then can open the fleet again', () => {
    const { fail, hear } = instance();
    hear(0, OPENING);
    hear(1000, recovery(1000));
    fail(2000);
    expect(hear(2000, recovery(1000), { votes: 2 })).toEqual({ ...OPENING, id: 'me.1', atMs: STORE_MS + 2000 });
  });

  test.each([
    ['closes the fleet if that opened before it', 9999, recovery(14_000, 'me.1'), 'closed'],
    ['yields to an opening that is no older', 10_000, undefined, 'open'],
  ])('back from a partition, its own recovery %s', (_, openedAtMs, proposal, state) => {
    const { breaker, fail, succeed, hear } = instance();
    fail(0);
    succeed(10_000);
    expect([hear(14_000, { ...OPENING, atMs: STORE_MS + openedAtMs }), breaker.stateAt(14_000)]).toEqual([
      proposal,
      state,
    ]);
  });

  test('an opening that is put back after a recovery that it heard of is overruled', () => {
    const { hear } = instance();
    hear(12_000, recovery(11_000));
    expect(hear(13_000, OPENING)).toEqual(recovery(13_000, 'me.1'));
  });
});

describe('a store that restarts empty', () => {
  test('gets the opening back at its true age, with no turn taken', () => {
    const { hear } = instance();
    hear(12_000, { ...turnOf('other'), atMs: STORE_MS + 500 });
    expect(hear(13_000, undefined)).toEqual({ ...OPENING, atMs: STORE_MS + 500 });
  });

  test('gets it back for up to the longest cooldown and a lease', () => {
    const { hear } = instance();
    hear(1000, OPENING);
    expect([hear(126_000, undefined), hear(126_001, undefined)]).toEqual([OPENING, undefined]);
  });

  test('does not get it from an instance that has recovered', () => {
    const { succeed, hear } = instance();
    hear(10_000, OPENING);
    succeed(10_000);
    expect(hear(11_000, undefined)).toBeUndefined();
  });

  test('does not get an opening that the fleet had recovered from', () => {
    const { fail, hear } = instance();
    hear(0, OPENING);
    hear(1000, recovery(1000));
    fail(2000);
    expect(hear(3000, undefined)).toBeUndefined();
  });
});

describe('in shadow', () => {
  test('an instance does not count, vote or propose', () => {
    const { member, fail, hear } = instance({ shadow: true });
    fail(0);
    expect([member.participates, member.votes(0)]).toEqual([false, false]);
    hear(0, OPENING);
    expect(hear(1000, undefined, { votes: 4 })).toBeUndefined();
  });

  test('it follows an opening, probes with no turn, and is not opened again by the same opening', () => {
    const { member, breaker, succeed, hear } = instance({ shadow: true });
    hear(0, OPENING);
    expect(breaker.stateAt(0)).toBe('open');
    hear(10_000, turnOf('other'));
    expect(member.mayProbe(10_000)).toBe('yes');
    succeed(10_000);
    hear(11_000, turnOf('other'));
    expect(breaker.stateAt(11_000)).toBe('closed');
  });
});
