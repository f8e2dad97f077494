// Seeded traffic with known outages. Nothing here is shared with the tuner's own injected faults.

const HOUR = 3600;
const EPOCH_MS = Date.UTC(2025, 2, 14);
const [SUCCESS, FAILURE, IGNORED] = [0, 1, 2];

const down = (count, seconds, rest) => ({ count, from: seconds * 0.8, to: seconds * 1.2, failing: 1, ...rest });

/** The usual lengths of an outage, in seconds: a quick restart, a failover, and one that needs an operator. */
export const RECOVERIES = [10, 25, 75];

/** The workloads that the headline figures come from. Times are in seconds, rates in calls a second. */
export const workloads = (recovery) => ({
  busy: { seconds: HOUR / 2, rate: 200, medianMs: 15, failing: 0.002, faults: [down(8, recovery)] },
  'under one call a second': {
    seconds: 12 * HOUR,
    rate: 0.5,
    medianMs: 200,
    failing: 0.01,
    faults: [down(10, recovery)],
  },
  '15% errors, many 4xx': { seconds: HOUR, rate: 20, failing: 0.15, ignored: 0.25, faults: [down(8, recovery)] },
  hangs: { seconds: HOUR, rate: 40, medianMs: 120, failing: 0.003, faults: [down(8, recovery, { hangMs: 30_000 })] },
  'daily tides': { seconds: 24 * HOUR, rate: 4, tide: 0.92, failing: 0.002, faults: [down(12, recovery)] },
  blips: {
    seconds: HOUR,
    rate: 50,
    failing: 0.002,
    faults: [down(4, recovery), { count: 40, from: 0.3, to: 2, failing: 1 }],
  },
});

/** Workloads on which a breaker has little to win, or the log little to teach. */
export const AWKWARD = {
  'no outage': { seconds: HOUR, rate: 30, failing: 0.01, faults: [] },
  'only blips': { seconds: HOUR, rate: 30, failing: 0.002, faults: [{ count: 30, from: 0.3, to: 2.5, failing: 1 }] },
  '30% brownouts': { seconds: HOUR, rate: 30, failing: 0.005, faults: [down(6, 60, { failing: 0.3 })] },
  '70% brownouts': { seconds: HOUR, rate: 30, failing: 0.005, faults: [down(6, 60, { failing: 0.7 })] },
  'outages of 6 s to 3 min': {
    seconds: 4 * HOUR,
    rate: 10,
    failing: 0.002,
    faults: [{ count: 12, from: 6, to: 180, failing: 1 }],
  },
  'one outage': { seconds: HOUR / 4, rate: 30, failing: 0.002, faults: [down(1, 20)] },
};

/** SplitMix32: numbers strictly between 0 and 1. */
function seeded(seed) {
  let state = seed;
  return () => {
    state = (state + 0x9e3779b9) | 0;
    let mixed = Math.imul(state ^ (state >>> 16), 0x21f0aaad);
    mixed = Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97);
    return (((mixed ^ (mixed >>> 15)) >>> 0) + 0.5) / 2 ** 32;
  };
}

/** Each kind of fault once in each of its equal shares of the time, at a random place and of a log-uniform length. */
function placeFaults({ seconds, faults }, random) {
  const placed = faults.flatMap((fault) =>
    Array.from({ length: fault.count }, (_, index) => {
      const start = ((index + 0.15 + random() * 0.5) * seconds) / fault.count;
      return { ...fault, start, end: start + fault.from * (fault.to / fault.from) ** random() };
    }),
  );
  return placed.sort((a, b) => a.start - b.start);
}

/** Poisson arrivals with log-normal latency, as the tuner's `Trace`, and the faults that were put in. */
export function generate(workload, seed) {
  const { seconds, rate, tide = 0, medianMs = 50, failing, ignored = 0 } = workload;
  const random = seeded(seed);
  const normal = () => Math.sqrt(-2 * Math.log(random())) * Math.cos(2 * Math.PI * random());
  const faults = placeFaults(workload, random);
  const [startMs, durationMs, outcome] = [[], [], []];
  const peak = rate * (1 + tide);
  for (let now = 0, next = 0; now < seconds; now += -Math.log(random()) / peak) {
    if (random() * peak > rate * (1 - tide * Math.cos((2 * Math.PI * now) / (24 * HOUR)))) continue;
    while (faults[next]?.end <= now) next++;
    const fault = faults[next]?.start <= now && random() < faults[next].failing ? faults[next] : undefined;
    const chance = random();
    startMs.push(EPOCH_MS + now * 1000);
    durationMs.push(fault?.hangMs ?? medianMs * Math.exp(0.5 * normal()));
    outcome.push(fault || chance < failing ? FAILURE : chance < failing + ignored ? IGNORED : SUCCESS);
  }
  const trace = {
    length: outcome.length,
    startMs: Float64Array.from(startMs),
    durationMs: Float64Array.from(durationMs),
    outcome: Uint8Array.from(outcome),
  };
  return { trace, faults };
}
