import * as cockatiel from 'cockatiel';
import CircuitBreaker from 'opossum';
import { dependency } from '../../dist/index.mjs';
import { sreThrottle } from './sre-throttle.mjs';

const timeoutOnly = (timeoutMs, clock) => (work) =>
  new Promise((resolve, reject) => {
    const timer = clock.after(timeoutMs, () => reject(new Error('Timed out')));
    work()
      .then(resolve, reject)
      .then(() => timer.cancel());
  });

function switchgear(timeoutMs, clock) {
  const guard = dependency('arena', { timeout: { total: timeoutMs }, clock });
  return { guard, call: (work) => guard.call(({ signal }) => work(signal)), trips: () => guard.stats().trips };
}

const opossum = (numbers) => (timeoutMs) => {
  // Percentiles and snapshots decide nothing, and with them each failure sorts every latency in the window.
  const options = { ...numbers, timeout: timeoutMs, rollingPercentilesEnabled: false, enableSnapshots: false };
  const guard = new CircuitBreaker((work) => work(), options);
  let [opened, halfOpen] = [0, false];
  guard.on('halfOpen', () => {
    halfOpen = true;
  });
  guard.on('close', () => {
    halfOpen = false;
  });
  guard.on('open', () => {
    if (!halfOpen) opened++;
  });
  return { guard, call: (work) => guard.fire(work), trips: () => opened };
};

function consecutive(timeoutMs) {
  const { CircuitState, ConsecutiveBreaker, handleAll, TimeoutStrategy } = cockatiel;
  const guard = cockatiel.circuitBreaker(handleAll, { halfOpenAfter: 10_000, breaker: new ConsecutiveBreaker(5) });
  const timeout = cockatiel.timeout(timeoutMs, { strategy: TimeoutStrategy.Cooperative, abortOnReturn: false });
  let [opened, previous] = [0, CircuitState.Closed];
  guard.onStateChange((state) => {
    if (previous === CircuitState.Closed) opened++;
    previous = state;
  });
  const call = (work) => guard.execute(() => timeout.execute(({ signal }) => work(signal)));
  return { guard, call, trips: () => opened };
}

const HYSTRIX = { volumeThreshold: 20, errorThresholdPercentage: 50, rollingCountTimeout: 10_000, resetTimeout: 5000 };

/**
 * Each contender's `create(timeoutMs, clock)` gives `call(work)`, which hands the work a signal if the library has one.
 * A breaker also gives its own object as `guard`, and `trips()`: the times that it went from closed to open.
 */
export const CONTENDERS = {
  none: { label: 'No breaker', create: (timeoutMs, clock) => ({ call: timeoutOnly(timeoutMs, clock) }) },
  switchgear: { label: 'Switchgear', create: switchgear },
  opossum: { label: 'opossum', create: opossum({}) },
  hystrix: { label: "opossum, Hystrix's numbers", create: opossum(HYSTRIX) },
  cockatiel: { label: 'cockatiel', create: consecutive },
  sre: {
    label: 'SRE throttling',
    create: (timeoutMs, clock) => ({ call: sreThrottle(timeoutOnly(timeoutMs, clock), clock) }),
  },
};
