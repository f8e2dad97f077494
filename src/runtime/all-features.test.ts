import { getEventListeners } from 'node:events';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { guarded } from '../../test/support/calls.ts';
import { Execution } from './call/execution.ts';
import { PlainTransport } from './call/plain-transport.ts';

const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const key = maybe(fc.nat(3));
const autoBreaker = fc.constant({
  mode: 'auto',
  window: undefined,
  minCalls: undefined,
  probes: undefined,
  cooldown: { jitter: undefined },
});
const changes = fc.record(
  {
    timeout: fc.constantFrom({ total: 100 }, { total: 300 }),
    breaker: fc.oneof(
      autoBreaker,
      fc.record({
        mode: fc.constant('fixed'),
        window: fc.constantFrom({ calls: 4 }, { time: 500 }),
        minCalls: fc.integer({ min: 1, max: 4 }),
        probes: fc.integer({ min: 1, max: 3 }),
        rampUp: fc.constantFrom(undefined, 100),
      }),
    ),
    bulkhead: fc.record({
      mode: fc.constantFrom('auto', 'fixed'),
      max: fc.integer({ min: 1, max: 5 }),
      queue: fc.nat(3),
      maxWait: fc.constantFrom(undefined, 30, 400),
    }),
    retry: fc.constantFrom(undefined, { attempts: 3, budget: 1, backoff: { initial: 20 } }),
    keys: fc.record({ max: fc.integer({ min: 1, max: 4 }), share: fc.constantFrom(0.3, 1) }),
    shadow: fc.boolean(),
  },
  { requiredKeys: [] },
);
const kind = (name, rest = {}) => fc.record({ kind: fc.constant(name), ...rest });
const call = kind('call', {
  key,
  operation: maybe(fc.constantFrom('a', 'b')),
  obeys: fc.boolean(),
  idempotent: fc.boolean(),
  signal: maybe(fc.nat(2)),
  deadline: maybe(fc.nat(400)),
  fallback: fc.boolean(),
});
const control = fc.oneof(
  kind('configure', { changes }),
  kind('force', { key, state: fc.constantFrom('open', 'closed', undefined, undefined) }),
  kind('snapshot'),
  kind('restore'),
  kind('cancel', { signal: fc.nat(2) }),
  call,
);
const result = kind('result', { pick: fc.nat(), ok: fc.boolean() });
// A self-tuning breaker opens on no fewer than ten failures, which single steps would seldom make.
const outage = kind('outage', { call });
const time = kind('time', { ms: fc.nat(120) });
const inListener = kind('listen', { event: fc.constantFrom('transition', 'call', 'fallback'), step: control });
const steps = fc.array(fc.oneof(call, call, call, result, result, time, control, inListener, outage), {
  maxLength: 100,
  size: 'max',
});

test('retries, keys, shadow, forcing, configure() and restore() keep the invariants in any order', async () => {
  const property = fc.asyncProperty(changes, steps, async (first, all) => {
    const { dep, clock } = guarded({
      timeout: { total: 300 },
      breaker: { minCalls: 2, cooldown: { initial: 80, max: 160, jitter: 0 } },
      retry: { budget: 1 },
    });
    dep.guard.random = () => 0.5;
    dep.configure(first);
    const controllers = [0, 1, 2].map(() => new AbortController());
    const [records, faults, running] = [[], [], new Set()];
    const armed = { transition: [], call: [], fallback: [] };
    let saved;
    const act = {
      call({ kind: _, obeys, signal, fallback, ...options }) {
        const record = { answers: 0, runs: 0 };
        records.push(record);
        const dueMs = clock.now() + Math.min(dep.settings.timeout.total, options.deadline ?? 1e9);
        const work = (context) =>
          new Promise((resolve, reject) => {
            if (record.answers > 0) faults.push('ran after its answer');
            if (++record.runs > (options.idempotent ? 3 : 1)) faults.push('ran too often');
            const end = (ok) => running.delete(end) && (ok ? resolve(1) : reject(new Error('down')));
            running.add(end);
            if (obeys) context.signal.addEventListener('abort', () => end(false));
          });
        const answered = () => {
          record.answers++;
          if (clock.now() > dueMs) faults.push('answered late');
        };
        const given = { ...options, signal: controllers[signal]?.signal, fallback: fallback ? 0 : undefined };
        new Execution(
          dep.guard,
          (attempt) => new PlainTransport(attempt, work),
          given,
          undefined,
          answered,
          answered,
        ).start();
      },
      result: ({ pick, ok }) => [...running][pick % running.size]?.(ok),
      configure: (step) => dep.configure(step.changes),
      force({ key, state }) {
        const keyed = key === undefined ? [] : [key];
        if (state === undefined) dep.release(...keyed);
        else dep.force(state, ...keyed);
      },
      snapshot() {
        saved = JSON.stringify(dep.snapshot());
      },
      restore: () => dep.restore(JSON.parse(saved ?? 'null')),
      cancel: ({ signal }) => controllers.splice(signal, 1, new AbortController())[0].abort(),
      listen: ({ event, step }) => armed[event].push(step),
      time() {},
    };
    const run = (step) => {
      try {
        if (step !== undefined) act[step.kind](step);
      } catch (error) {
        faults.push(String(error));
      }
    };
    for (const event of Object.keys(armed)) dep.on(event, () => run(armed[event].shift()));

    for (const step of all) {
      if (step.kind !== 'outage') run(step);
      for (let i = 0; step.kind === 'outage' && i < 10; i++) {
        run(step.call);
        [...running].at(-1)?.(false);
        for (let turn = 0; turn < 4; turn++) await undefined;
      }
      await clock.advance(step.ms ?? 0);
    }
    for (const list of Object.values(armed)) list.length = 0;
    await clock.advance('1s');
    for (const end of running) end(true);
    await clock.advance('1s');

    expect(faults).toEqual([]);
    expect(records.filter(({ answers }) => answers !== 1)).toEqual([]);
    expect(dep.stats().bulkhead).toMatchObject({ active: 0, queued: 0, writtenOff: 0 });
    expect(dep.keys().filter(({ active }) => active !== 0)).toEqual([]);
    expect(controllers.flatMap(({ signal }) => getEventListeners(signal, 'abort'))).toEqual([]);
    // A leaked probe would leave a breaker half-open for good.
    dep.release();
    for (const key of [undefined, ...dep.keys().map((each) => each.key)]) {
      if (key !== undefined) dep.release(key);
      for (let i = 0; i < 8; i++) {
        await dep.call(() => 1, { key, fallback: 0 });
        await clock.advance(200);
      }
      expect(key === undefined ? dep.state : dep.stateOf(key)).toBe('closed');
    }
    await dep.close();
  });
  await fc.assert(property, { seed: 6, numRuns: Number(process.env.RUNS ?? 300) });
}, 100_000);
