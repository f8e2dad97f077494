import { onTestFinished } from 'vitest';
import { RedisLink } from '../../src/fleet/link.ts';
import { resolveFleet } from '../../src/fleet/options.ts';
import { dependency } from '../../src/index.ts';
import { GUARD } from '../../src/runtime/guard/guard.ts';
import { systemClock } from '../../src/runtime/platform/system-clock.ts';
import { fakeClock } from '../../src/testing/index.ts';
import { seeded } from './workload.ts';

/** The latest simulation's clock. */
let clock;
const sleep = (ms) => clock.sleep(ms);
const later = (ms, run) => clock.wakeAt(clock.now() + ms, run);
const DOWN = new Error('down');

/** What an upstream may do with a call. */
export const up = () => sleep(10);
export const down = () => sleep(10).then(() => Promise.reject(DOWN));
export const hang = () => new Promise(() => {});
export const after = (ms) => () => sleep(ms);

function replace(object, members) {
  const originals = Object.fromEntries(Object.keys(members).map((name) => [name, object[name]]));
  Object.assign(object, members);
  onTestFinished(() => Object.assign(object, originals));
}

/** Stands in for Redis and its script, a millisecond away. */
function memoryStore() {
  const [instances, votes] = [new Map(), new Map()];
  const store = { text: '', exchanges: 0, states: [], run };
  async function run(_keys, [id, leaseMs, role, seen, change, proposal]) {
    await sleep(1);
    const nowMs = Math.floor(clock.now());
    const current = seen === `#${store.text}`;
    store.exchanges++;
    instances.set(id, role === 'listener' ? 0 : nowMs + leaseMs);
    if (role !== 'voter') votes.delete(id);
    else if (current) votes.set(id, nowMs + leaseMs);
    if (current && change !== 'keep') {
      store.text = proposal;
      if (change === 'closed') votes.clear();
      if (change !== store.states.at(-1)) store.states.push(change);
    }
    const live = (leases) => [...leases.values()].filter((untilMs) => untilMs > nowMs).length;
    return ['ok', `#${store.text}`, store.text, nowMs, live(instances), live(votes)];
  }
  return store;
}

/**
 * Real dependencies and links in virtual time, with the fleet's default options. Each instance is offered `rate` calls
 * a second at random, and hands those that it sends to its own `upstream`, or else to the simulation's.
 */
export function simulate(size, { seed = 1, alone = false, ...defaults } = {}) {
  const random = seeded(seed);
  clock = fakeClock();
  // A link keeps to the system clock, whichever its dependency has.
  replace(systemClock, { now: clock.now, wakeAt: clock.wakeAt });
  replace(Math, { random });

  const store = memoryStore();
  const settings = resolveFleet({ url: 'redis://127.0.0.1', name: 'shop' });
  const all = [];
  const simulation = {
    all,
    store,
    upstream: up,
    add(changes) {
      const { rate = 10, ...options } = { ...defaults, ...changes };
      const dep = dependency('catalog', { timeout: { total: '2s' }, clock, ...options });
      const instance = { dep, sent: [], refused: [], upstream: undefined };
      const work = () => {
        instance.sent.push(clock.now());
        return (instance.upstream ?? simulation.upstream)(instance);
      };
      const offer = () => {
        dep.call(work).catch(({ code }) => code === 'CIRCUIT_OPEN' && instance.refused.push(clock.now()));
        later((-1000 * Math.log(1 - random())) / rate, offer);
      };
      later(1000 * random(), () => {
        if (!alone) new RedisLink(dep[GUARD], settings, store, () => {});
        if (rate > 0) later(10, offer);
      });
      all.push(instance);
      return instance;
    },
    /** Runs for a time. Gives the calls that these instances sent and refused in it, and the store's exchanges. */
    async run(ms, some = all) {
      const [startMs, before] = [clock.now(), store.exchanges];
      await clock.advance(ms);
      const times = (kind) => some.flatMap((each) => each[kind].map((atMs) => atMs - startMs)).filter((at) => at > 0);
      const [sent, refused] = [times('sent'), times('refused')];
      return {
        sent: sent.length,
        refused: refused.length,
        lastRefusalMs: Math.max(0, ...refused),
        exchanges: store.exchanges - before,
      };
    },
    incidents: () => all.map(({ dep }) => dep.stats().incidents.length),
    states: () => all.map(({ dep }) => dep.state),
  };
  for (let i = 0; i < size; i++) simulation.add();
  return simulation;
}
