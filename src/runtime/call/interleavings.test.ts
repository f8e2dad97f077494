import { getEventListeners } from 'node:events';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { guarded, never } from '../../../test/support/calls.ts';
import { Execution } from './execution.ts';
import { PlainTransport } from './plain-transport.ts';

const settings = fc.record({
  breaker: fc.record({
    window: fc.constantFrom({ calls: 4 }, { time: 500 }),
    minCalls: fc.integer({ min: 1, max: 3 }),
    probes: fc.integer({ min: 1, max: 3 }),
    slow: fc.constantFrom(undefined, { after: 60 }),
    cooldown: fc.constant({ initial: 80, max: 160, jitter: 0 }),
  }),
  bulkhead: fc.record({ max: fc.integer({ min: 1, max: 5 }), queue: fc.nat(3), maxWait: fc.constantFrom(30, 400) }),
});

const call = fc.record({
  kind: fc.constant('call'),
  obeys: fc.boolean(),
  signal: fc.option(fc.nat(2), { nil: undefined, freq: 2 }),
  deadline: fc.option(fc.nat(400), { nil: undefined, freq: 2 }),
  fallback: fc.boolean(),
});
const result = fc.record({
  kind: fc.constant('result'),
  pick: fc.nat(),
  as: fc.constantFrom('value', 'value', 'error', '404'),
});
const cancel = fc.record({ kind: fc.constantFrom('cancel', 'cancel-in-listener'), signal: fc.nat(2) });
const time = fc.record({ kind: fc.constant('time'), ms: fc.nat(120) });
const steps = fc.array(fc.oneof(call, call, call, result, result, cancel, time, time), { maxLength: 80, size: 'max' });

/** Keeps its own books on a dependency, from the outside, and holds the dependency to them. */
class World {
  calls = [];
  running = [];
  callers = [0, 1, 2].map(() => new AbortController());
  /** Counts transitions; a call belongs to the epoch in which its work began. */
  epoch = 0;
  current = 'closed';
  faults = [];

  constructor(options, seen) {
    Object.assign(this, guarded({ timeout: { total: 300 }, ...options }), { options, seen });
    this.dep.on('transition', ({ from, to }) => {
      if (from !== this.current) this.faults.push(`left ${from} while ${this.current}`);
      this.current = to;
      this.epoch++;
      seen.add(`${from} to ${to}`);
      this.onTransition?.();
    });
    this.dep.on('call', ({ operation, outcome, reason }) => {
      this.calls[operation].outcomes.push(outcome);
      seen.add(reason ?? outcome);
    });
  }

  call({ obeys, signal, deadline, fallback }) {
    const record = { answers: 0, outcomes: [], epoch: undefined };
    const work = (context) =>
      new Promise((resolve, reject) => {
        this.admitted(record);
        const run = { record, resolve, reject };
        this.running.push(run);
        if (obeys) context.signal.addEventListener('abort', () => this.end(run, 'error'));
      });
    const options = { deadline, signal: this.callers[signal]?.signal, operation: String(this.calls.push(record) - 1) };
    // A promise would hide a second answer, so the call is started with bare callbacks.
    const answered = () => record.answers++;
    const given = fallback ? { ...options, fallback: () => 0 } : options;
    const transportOf = (attempt) => new PlainTransport(attempt, work);
    new Execution(this.dep.guard, transportOf, given, undefined, answered, answered).start();
  }

  admitted(record) {
    if (record.answers > 0 || record.epoch !== undefined) this.faults.push('ran after its answer, or twice');
    if (this.current === 'open') this.faults.push('ran while open');
    if (this.running.length >= this.options.bulkhead.max) this.faults.push('more work than slots');
    record.epoch = this.epoch;
    const probes = this.calls.filter(
      ({ epoch, outcomes }) => epoch === this.epoch && !/ignored|cancelled/.test(outcomes[0]),
    );
    if (this.current === 'half-open' && probes.length > this.options.breaker.probes)
      this.faults.push('too many probes');
  }

  end(run, as) {
    this.running = this.running.filter((each) => each !== run);
    if (as === 'value') run.resolve(1);
    else run.reject(as === '404' ? { status: 404 } : new Error('down'));
  }

  abort(index) {
    const [caller] = this.callers.splice(index, 1, new AbortController());
    caller.abort();
  }

  async step(step) {
    if (step.kind === 'call') this.call(step);
    if (step.kind === 'cancel') this.abort(step.signal);
    if (step.kind === 'cancel-in-listener') this.onTransition = () => this.abort(step.signal);
    if (step.kind === 'result' && this.running.length > 0) await this.result(step);
    await this.clock.advance(step.ms ?? 0);
  }

  async result({ pick, as }) {
    const run = this.running[pick % this.running.length];
    const { state, window } = this.dep.stats();
    const { epoch } = this;
    const late = run.record.epoch !== epoch || run.record.answers > 0;
    this.end(run, as);
    await this.clock.advance(0);
    if (!late) return;
    this.seen.add('late result');
    expect([this.dep.state, this.dep.stats().window, this.epoch]).toEqual([state, window, epoch]);
  }
}

test('any interleaving of calls, results, cancellations and time keeps the invariants', async () => {
  const seen = new Set();
  const property = fc.asyncProperty(settings, steps, async (options, all) => {
    const world = new World(options, seen);
    const { dep, clock } = world;
    for (const step of all) {
      await world.step(step);
      expect(dep.stats().bulkhead.active).toBe(world.running.length);
      expect(dep.stats().bulkhead.queued).toBeLessThanOrEqual(options.bulkhead.queue);
    }
    await clock.advance('1s');
    for (const run of world.running) world.end(run, 'value');
    await clock.advance('1s');

    expect(world.faults).toEqual([]);
    expect(world.calls.filter(({ answers, outcomes }) => answers !== 1 || outcomes.length !== 1)).toEqual([]);
    expect(dep.stats()).toMatchObject({ calls: world.calls.length, bulkhead: { active: 0, queued: 0, writtenOff: 0 } });
    expect(world.callers.flatMap(({ signal }) => getEventListeners(signal, 'abort'))).toEqual([]);

    // A leaked probe would leave it half-open for good.
    world.calls.last = { outcomes: [] };
    for (let i = 0; i < 12; i++) {
      await dep.call(() => 1, { operation: 'last', fallback: () => clock.advance('1s') });
    }
    expect(dep.state).toBe('closed');
    await dep.close();
    await expect(dep.call(never)).rejects.toMatchObject({ code: 'CLOSED' });
  });
  await fc.assert(property, { seed: 20, numRuns: 500 });

  const paths = ['half-open to closed', 'half-open to open', 'late result', 'bulkhead-full', 'circuit-open'];
  expect([...seen]).toEqual(expect.arrayContaining([...paths, 'cancelled', 'timeout-total', 'timeout-deadline']));
});
