// Seeded traffic with known faults. Nothing here is shared with the tuner's own injected faults.

export const HOUR = 3600;
const EPOCH_MS = Date.UTC(2025, 2, 14);
export const [SUCCESS, FAILURE, IGNORED, CANCELLED] = [0, 1, 2, 3];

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

/** One pod gets `busiest` of the calls, and the others share the rest. */
const podOf = ({ count, busiest }, chance) =>
  chance < busiest ? 1 : 2 + Math.floor(((chance - busiest) / (1 - busiest)) * (count - 1));

/**
 * Poisson arrivals with log-normal latency, as the tuner's `Trace`. Times are in seconds, and rates in calls a second.
 * `doomed` marks the calls that a fault struck; any other failure is a background one, which nobody could foresee.
 *
 * A fault fails its `failing` share of calls, after `hangMs` if it has that, and as cancelled if callers `giveUp`.
 * It may also multiply the `load`, and give the calls that succeed a median of `slowMs`.
 */
export function generate(workload, seed) {
  const { seconds, rate, tide = 0, medianMs = 50, failing = 0, ignored = 0, exports, pods } = workload;
  const random = seeded(seed);
  const normal = () => Math.sqrt(-2 * Math.log(random())) * Math.cos(2 * Math.PI * random());
  const faults = placeFaults(workload, random);
  const [startMs, durationMs, outcome, doomed, operation, instance] = [[], [], [], [], [], []];
  const peak = rate * (1 + tide) * Math.max(1, ...faults.map(({ load = 1 }) => load));
  for (let now = 0, next = 0; now < seconds; now += -Math.log(random()) / peak) {
    while (faults[next]?.end <= now) next++;
    const during = faults[next]?.start <= now ? faults[next] : undefined;
    const offered = rate * (during?.load ?? 1) * (1 - tide * Math.cos((2 * Math.PI * now) / (24 * HOUR)));
    if (random() * peak > offered) continue;
    const fault = during && random() < during.failing ? during : undefined;
    const chance = random();
    const isExport = exports !== undefined && random() < exports.share;
    const usualMs = isExport ? exports.medianMs : (during?.slowMs ?? medianMs);
    const background = chance < failing ? FAILURE : chance < failing + ignored ? IGNORED : SUCCESS;
    startMs.push(EPOCH_MS + now * 1000);
    durationMs.push(fault?.hangMs ?? usualMs * Math.exp(0.5 * normal()));
    outcome.push(fault ? (fault.giveUp ? CANCELLED : FAILURE) : background);
    doomed.push(fault !== undefined);
    if (exports?.named) operation.push(isExport ? 2 : 1);
    if (pods) instance.push(podOf(pods, random()));
  }
  const trace = {
    length: outcome.length,
    startMs: Float64Array.from(startMs),
    durationMs: Float64Array.from(durationMs),
    outcome: Uint8Array.from(outcome),
    ...(exports?.named && { operation: Uint8Array.from(operation), operations: ['', 'item', 'export'] }),
    ...(pods && { instance: Uint16Array.from(instance), instances: pods.count }),
  };
  return { trace, doomed };
}
