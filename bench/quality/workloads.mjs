// Each workload draws its figures from ranges. `draw(random)` gives the traffic that is tuned on, and `next` the traffic
// that is scored, if that is to differ by more than its seed. `before` is an earlier log, whose tuning is the current one.
import { HOUR } from './traffic.mjs';

/** A log has about this many calls, so a busy one is shorter. */
const CALLS = 50_000;

const down = (count, seconds, rest) => ({ count, from: seconds * 0.8, to: seconds * 1.2, failing: 1, ...rest });

function calm(random, rates = [5, 40]) {
  const rate = random.logUniform(...rates);
  const seconds = Math.min(12 * HOUR, CALLS / rate);
  return { rate, seconds, medianMs: random.logUniform(10, 200), failing: random.logUniform(0.001, 0.01), faults: [] };
}

/** Traffic with outages of one usual length, from a quick restart to one that needs an operator. */
function withOutages(random, traffic, rest) {
  const seconds = random.logUniform(10, 75);
  const count = Math.max(2, Math.min(10, Math.floor(traffic.seconds / seconds / 5)));
  return { ...traffic, faults: [down(count, seconds, rest)] };
}

const withFaults = (random, ...faults) => ({ ...calm(random, [5, 20]), faults });
const blips = (count) => ({ count, from: 0.3, to: 2.5, failing: 1 });

function slowExport(random, named) {
  const exports = { share: random.logUniform(0.0005, 0.005), medianMs: random.logUniform(2000, 15_000), named };
  return { ...calm(random, [10, 40]), medianMs: random.logUniform(5, 30), exports };
}

const slowSpell = (random) => ({
  ...down(1, 60),
  failing: 0,
  load: random.uniform(2, 8),
  slowMs: random.logUniform(700, 3000),
});

/** Workloads with outages, where a breaker has something to win. */
export const OUTAGES = {
  busy: (random) => withOutages(random, { ...calm(random, [100, 400]), seconds: 600 }),
  'under one call a second': (random) => withOutages(random, calm(random, [0.25, 1])),
  '15% errors, many 4xx': (random) => withOutages(random, { ...calm(random, [10, 40]), failing: 0.15, ignored: 0.25 }),
  hangs: (random) => withOutages(random, calm(random, [20, 80]), { hangMs: random.logUniform(5000, 60_000) }),
  'hangs in which callers give up': (random) =>
    withOutages(random, calm(random), { hangMs: random.logUniform(1000, 10_000), giveUp: true }),
  'daily tides': (random) => withOutages(random, { ...calm(random, [2, 8]), seconds: 24 * HOUR, tide: 0.92 }),
  'outages and blips': (random) => {
    const traffic = withOutages(random, calm(random, [25, 100]));
    return { ...traffic, faults: [...traffic.faults, blips(20)] };
  },
  'outages of 6 s to 3 min': (random) => ({
    ...calm(random, [3, 10]),
    faults: [{ count: 8, from: 6, to: 180, failing: 1 }],
  }),
  'one long outage, then short ones': (random) => {
    const traffic = calm(random, [5, 15]);
    const next = { ...traffic, faults: [down(3, random.uniform(4, 10))] };
    return { ...traffic, faults: [down(1, traffic.seconds * random.uniform(0.1, 0.25))], next };
  },
  'a fleet with one busy pod': (random) => {
    const pods = { count: Math.round(random.logUniform(5, 30)), busiest: random.uniform(0.2, 0.5) };
    return withOutages(random, { ...calm(random, [40, 100]), seconds: 900, pods });
  },
};

/** Workloads where a breaker has little or nothing to win, and much to lose. */
export const HARMLESS = {
  healthy: (random) => calm(random, [1, 200]),
  'a slow export, with its path': (random) => slowExport(random, true),
  'a slow export, without': (random) => slowExport(random, false),
  'a slow minute': (random) => withFaults(random, slowSpell(random)),
  'a burst, a quiet week, a burst': (random) => {
    const busy = withFaults(random, slowSpell(random));
    return { ...busy, faults: [], before: busy, next: busy };
  },
  'only blips': (random) => withFaults(random, blips(30)),
  'brownouts of 20 to 40%': (random) => withFaults(random, down(6, 60, { failing: random.uniform(0.2, 0.4) })),
  'brownouts of 40 to 80%': (random) => withFaults(random, down(6, 60, { failing: random.uniform(0.4, 0.8) })),
};
