// The page's script exists only in the build.
import { statusFetchHandler, statusHandler } from 'switchgear/status';
import { dependency } from '../../src/index.ts';
import { fakeClock } from '../../src/testing/index.ts';
import { fail, untilAborted } from './calls.ts';
import { queueing, rateLimited } from './traffic.ts';

const TICK_MS = 250;

/** Dependencies on one fake clock, given as options by name, with a status view that nobody has looked at yet. */
export function watchedService(optionsByName, statusOptions = {}) {
  const clock = fakeClock();
  const deps = Object.fromEntries(
    Object.entries(optionsByName).map(([name, options]) => [
      name,
      dependency(name, { timeout: { total: '1s' }, clock, ...options }),
    ]),
  );
  const answer = statusFetchHandler(Object.values(deps), statusOptions);
  const status = async () => (await answer(new Request('http://localhost/'))).json();
  return {
    clock,
    deps,
    handler: statusHandler(Object.values(deps), statusOptions),
    status,
    look: async (name) => (await status()).dependencies.find((each) => each.name === name),
    /** Four times a second, calls each of `traffic` with a function that makes a call to the dependency of its name. */
    async run(forMs, traffic) {
      for (let ms = 0; ms < forMs; ms += TICK_MS) {
        for (const [name, send] of Object.entries(traffic)) {
          send((work, options) => deps[name].call(work, { fallback: null, ...options }).catch(() => {}), ms);
        }
        await clock.advance(TICK_MS);
      }
    },
  };
}

export const unavailable = () => Promise.reject(Object.assign(new Error('down'), { status: 503 }));
export const repeat = (count, act) => Array.from({ length: count }, (_, index) => act(index));

const FIXED = { breaker: { mode: 'fixed' } };

/** A service with a dependency for each kind of trouble. `suffer` and `thrive` send it traffic for a time. */
export function troubledService(statusOptions) {
  const service = watchedService(
    {
      mail: {},
      unused: {},
      errors: {},
      timeouts: FIXED,
      slow: { breaker: { slow: { after: '200ms' } } },
      hangs: { timeout: { total: '30s' } },
      bursts: { bulkhead: { max: 5 } },
      quiet: {},
      tenants: {},
      catalog: {},
      limited: {},
      overloaded: { timeout: { total: '3s' } },
      shadowed: { shadow: true, retry: {} },
    },
    statusOptions,
  );
  const { clock, run } = service;
  const quick = () => clock.sleep(40);
  const [throttle, queue] = [rateLimited(clock, 5), queueing(clock, 100)];
  const steady = (work) => (call) => call(work);
  const trafficOf = (broken) => {
    const or = (work) => (broken ? work : quick);
    return {
      mail: steady(quick),
      errors: steady(or(unavailable)),
      timeouts: steady(or(untilAborted)),
      slow: steady(or(() => clock.sleep(500))),
      hangs: steady(or(untilAborted)),
      bursts: (call, ms) => ms % 500 === 0 && repeat(broken ? 50 : 5, () => call(quick)),
      quiet: (call, ms) => ms % 20_000 === 0 && call(or(fail)),
      tenants: (call) => repeat(3, (id) => call(or(fail), { key: `tenant-${id}` })),
      catalog: (call) => [call(quick, { operation: 'stock' }), call(or(fail), { operation: 'price' })],
      limited: (call) => repeat(3, () => call(or(throttle))),
      overloaded: (call) => repeat(5, () => call(or(queue))),
      shadowed: steady(or(fail)),
    };
  };
  return { ...service, suffer: (ms) => run(ms, trafficOf(true)), thrive: (ms) => run(ms, trafficOf(false)) };
}
