import { describe, expect, test, vi } from 'vitest';
import { fail, guarded, never, rejection, watch } from '../../test/support/calls.ts';

const heard = (dep, name) => {
  const events = [];
  dep.on(name, (event) => events.push(event));
  return events;
};

describe('shadow', () => {
  test('100 failures all reach the upstream, and it shows that it would have opened', async () => {
    const { dep } = guarded({ shadow: true });
    const [transitions, calls] = [heard(dep, 'transition'), heard(dep, 'call')];
    const work = vi.fn(fail);
    for (let i = 0; i < 100; i++) expect((await rejection(dep.call(work))).message).toBe('down');
    expect(work).toHaveBeenCalledTimes(100);
    expect(transitions).toMatchObject([{ to: 'open', reason: 'failure-rate', shadow: true }]);
    expect(dep.stats()).toMatchObject({ shadow: true, failures: 100, refused: 0, wouldRefuse: { circuitOpen: 96 } });
    expect(calls.at(-1)).toMatchObject({ outcome: 'failure', wouldRefuse: 'circuit-open' });
  });

  test('it would refuse the very calls that are refused when it enforces', async () => {
    const [enforced, shadowed] = await Promise.all(
      [false, true].map(async (shadow) => {
        const { dep, clock } = guarded({ shadow, bulkhead: { max: 3 }, breaker: { rampUp: '3s' } });
        const calls = heard(dep, 'call');
        for (let i = 0; i < 400; i++) {
          const work = () => clock.sleep(i % 7 === 0 ? 950 : 150).then(() => (i > 20 && i < 150 ? fail() : 0));
          dep.call(work, { operation: String(i), fallback: 0 });
          await clock.advance(100);
        }
        await clock.advance('1s');
        return Object.fromEntries(
          calls.map(({ operation, reason, wouldRefuse }) => [operation, reason ?? wouldRefuse]),
        );
      }),
    );
    expect(shadowed).toEqual(enforced);
    expect(new Set(Object.values(enforced))).toEqual(new Set([undefined, 'circuit-open', 'bulkhead-full', 'ramp-up']));
  });

  test('nobody waits for a slot, and the timeouts still hold', async () => {
    const { dep, clock } = guarded({ shadow: true, bulkhead: { max: 1, queue: 1 } });
    const work = vi.fn(never);
    const calls = [1, 2, 3].map(() => watch(dep.call(work)));
    expect(work).toHaveBeenCalledTimes(3);
    await clock.advance('1s');
    expect(calls.map(({ error }) => error.code)).toEqual(Array(3).fill('TIMEOUT'));
    await clock.advance('1m');
    expect(dep.stats()).toMatchObject({ wouldRefuse: { bulkheadFull: 1 }, bulkhead: { active: 0, writtenOff: 2 } });
  });

  test('turning it off enforces the state that it has reached', async () => {
    const { dep, trip } = guarded({ shadow: true });
    await trip();
    dep.configure({ shadow: false });
    expect((await rejection(dep.call(never))).code).toBe('CIRCUIT_OPEN');
  });
});

describe('force', () => {
  test.each([false, true])('forced open with shadow %s, it refuses until it is released', async (shadow) => {
    const { dep, clock } = guarded({ shadow });
    const transitions = heard(dep, 'transition');
    dep.force('open');
    await clock.advance('24h');
    const error = await rejection(dep.call(never));
    expect([error.message, error.retryAfterMs]).toEqual([expect.stringContaining('forced open'), 10_000]);
    expect(dep.stats()).toMatchObject({ state: 'open', forced: 'open', trips: 0, refusals: { forcedOpen: 1 } });
    dep.release();
    expect(await dep.call(() => 1)).toBe(1);
    expect(transitions.map(({ to, reason }) => `${to} ${reason}`)).toEqual(['open forced', 'closed released']);
  });

  test('forced closed, it never opens but the bulkhead holds, and on release it starts afresh', async () => {
    const { dep, trip } = guarded({ bulkhead: { max: 1 }, breaker: { rampUp: '1m' } });
    await trip();
    dep.force('closed');
    for (let i = 0; i < 20; i++) expect((await rejection(dep.call(fail))).message).toBe('down');
    watch(dep.call(never));
    expect((await rejection(dep.call(never))).code).toBe('BULKHEAD_FULL');
    dep.release();
    expect(dep.stats()).toMatchObject({ state: 'closed', forced: undefined, admitting: 1, window: { calls: 0 } });
  });

  test('releasing a breaker that is not forced leaves it open', async () => {
    const { dep, trip } = guarded();
    await trip();
    dep.release();
    expect(dep.state).toBe('open');
  });

  test.each([undefined, 'a'])(
    'a call with the key %s that waits for a slot is not sent once forced open',
    async (key) => {
      const { dep, clock } = guarded({ bulkhead: { max: 1, queue: 1 } });
      const calls = [1, 2].map(() => watch(dep.call(() => clock.sleep(10), { key })));
      dep.force('open');
      await clock.advance(20);
      expect(calls).toMatchObject([{ settled: true }, { error: { code: 'CIRCUIT_OPEN' } }]);
    },
  );

  test("it holds for every key, but a key's own goes first", async () => {
    const { dep } = guarded();
    const sent = () => Promise.all(['a', 'b'].map((key) => dep.call(() => true, { key, fallback: false })));
    dep.force('open', 'a');
    expect(await sent()).toEqual([false, true]);
    dep.force('open');
    dep.force('closed', 'a');
    expect([await sent(), dep.stateOf('b'), dep.stateOf('new')]).toEqual([[true, false], 'open', 'open']);
    dep.release();
    dep.release('a');
    expect([await sent(), dep.keys()[0].forced]).toEqual([[true, true], undefined]);
  });

  test('keys that had tripped start afresh, and after forced open they all come back by one ramp', async () => {
    const { dep, clock } = guarded({ breaker: { rampUp: '10s' } });
    for (let i = 0; i < 4; i++) await dep.call(fail, { key: 0, fallback: 0 });
    dep.force('open');
    expect(dep.stats().keys).toMatchObject({ closed: 1, open: 0 });
    dep.release();
    const sent = [0, 0];
    for (const step of [0, 1]) {
      for (let key = 0; key < 100; key++) sent[step] += await dep.call(() => 1, { key, fallback: 0 });
      await clock.advance('10s');
    }
    expect([sent, dep.stats().refusals.rampUp]).toEqual([[10, 100], 90]);
  });

  test('the option holds until it is taken out, and force() goes before it', () => {
    const { dep } = guarded({ force: 'open' });
    const steps = [() => dep.force('closed'), () => dep.release(), () => dep.configure({ force: undefined })];
    expect([dep.state, ...steps.map((step) => step() ?? dep.state)]).toEqual(['open', 'closed', 'open', 'closed']);
  });

  test('a wrong state, or a key that turned out undefined, forces nothing', () => {
    const { dep } = guarded();
    expect(() => dep.force('half-open')).toThrow("give 'open' or 'closed'");
    expect(() => dep.force('open', undefined)).toThrow('key is undefined');
    expect(dep.state).toBe('closed');
  });
});

describe('ramp-up', () => {
  async function recovered() {
    const all = guarded({ breaker: { rampUp: '10s', probes: 1 } });
    await all.trip();
    await all.clock.advance('10s');
    await all.dep.call(() => 1);
    return all;
  }
  const sentOf100 = async (dep) => {
    let sent = 0;
    for (let i = 0; i < 100; i++) sent += await dep.call(() => 1, { fallback: 0 });
    return sent;
  };

  test('after closing, the share that is sent grows from a tenth to all', async () => {
    const { dep, clock } = await recovered();
    const sent = [];
    for (let step = 0; step < 3; step++) {
      sent.push(await sentOf100(dep));
      await clock.advance('5s');
    }
    expect(sent).toEqual([10, 55, 100]);
    expect(dep.stats()).toMatchObject({
      admitting: 1,
      refusals: { rampUp: 135, circuitOpen: 0 },
      window: { calls: 165 },
    });
  });

  test('a refusal says why, and the calls that are sent can open it again', async () => {
    const { dep, trip } = await recovered();
    await dep.call(() => 1);
    const refusal = await rejection(dep.call(never));
    expect(refusal).toMatchObject({
      code: 'CIRCUIT_OPEN',
      retryAfterMs: 0,
      message: expect.stringMatching(/just closed/),
    });
    await trip();
    expect(dep.stats()).toMatchObject({ state: 'open', failures: 7, admitting: 0 });
  });

  test("the dependency's own holds back no key", async () => {
    const { dep } = await recovered();
    expect(await Promise.all([1, 2, 3].map((key) => dep.call(() => key, { key })))).toEqual([1, 2, 3]);
  });

  test('a new dependency has none', async () => {
    expect(await sentOf100(guarded({ breaker: { rampUp: '10s' } }).dep)).toBe(100);
  });

  test('it ends when the option is taken out, and does not come back with it', async () => {
    const { dep } = await recovered();
    dep.configure({ breaker: { rampUp: undefined } });
    expect(await sentOf100(dep)).toBe(100);
    dep.configure({ breaker: { rampUp: '1h' } });
    expect(await sentOf100(dep)).toBe(100);
  });
});
