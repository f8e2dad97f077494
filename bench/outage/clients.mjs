import { setMaxListeners } from 'node:events';
import { Pool } from 'undici';
import { SETTINGS } from './scenario.mjs';

const { timeoutMs, slots, windowMs, minCalls, failureRate, cooldownMs } = SETTINGS;
const fallback = () => 'fallback';

// Both peers have all the calls in flight listen to one signal, which Node would warn of.
setMaxListeners(0);

async function read({ statusCode, body }) {
  const text = await body.text();
  if (statusCode !== 200) throw new Error(`The upstream answered ${statusCode}`);
  return text;
}

/** A pool for one upstream alone, with undici's defaults. */
function plainClient(origin) {
  const pool = new Pool(origin);
  return (path, signal) => pool.request({ method: 'GET', path, signal }).then(read);
}

/** By contender, what makes the function that gets a path's text from one upstream. */
export const CLIENTS = {
  unprotected: (_, origin) => plainClient(origin),

  async switchgear(name, origin) {
    const { httpDependency } = await import('../../dist/http.mjs');
    const dependency = httpDependency(name, { origin, timeout: { read: timeoutMs, total: timeoutMs } });
    return dependency.operation('get', ({ request }, path) => request({ path }).then(read), { fallback });
  },

  async opossum(name, origin) {
    const { default: CircuitBreaker } = await import('opossum');
    const breaker = new CircuitBreaker(plainClient(origin), {
      name,
      timeout: timeoutMs,
      capacity: slots,
      rollingCountTimeout: windowMs,
      volumeThreshold: minCalls,
      errorThresholdPercentage: failureRate * 100,
      resetTimeout: cooldownMs,
      // Its cancellation: one signal for the whole breaker, which the first timeout aborts until the next probe.
      autoRenewAbortController: true,
      // With these on, each failure sorts every latency in the window.
      rollingPercentilesEnabled: false,
      enableSnapshots: false,
    }).fallback(fallback);
    return (path) => breaker.fire(path, breaker.getSignal());
  },

  async cockatiel(_, origin) {
    const cockatiel = await import('cockatiel');
    const { handleAll, SamplingBreaker, TimeoutStrategy } = cockatiel;
    const minimumRps = minCalls / (windowMs / 1000);
    const breaker = new SamplingBreaker({ threshold: failureRate, duration: windowMs, minimumRps });
    const policy = cockatiel.wrap(
      cockatiel.fallback(handleAll, fallback),
      cockatiel.circuitBreaker(handleAll, { halfOpenAfter: cooldownMs, breaker }),
      cockatiel.bulkhead(slots),
      cockatiel.timeout(timeoutMs, { strategy: TimeoutStrategy.Aggressive, abortOnReturn: false }),
    );
    const get = plainClient(origin);
    return (path) => policy.execute(({ signal }) => get(path, signal));
  },
};
