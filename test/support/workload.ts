import { CODE, REFUSED_BY_POLICY, TraceBuilder } from '../../src/tuner/base/trace.ts';

export const EPOCH = Date.UTC(2025, 2, 14, 9);

/** Seeded numbers from 0 up to 1. */
export function seeded(seed) {
  let state = seed;
  return () => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
    return state / 2 ** 32;
  };
}

/** Random arrivals that take 20 to 60 ms, with outages given as [from, to] in seconds. */
export function workload({
  seed = 1,
  seconds = 600,
  rate = 20,
  failing = 0,
  ignored = 0,
  outages = [],
  during = {},
} = {}) {
  const random = seeded(seed);
  const calls = [];
  for (let ms = 0; ms < seconds * 1000; ms += (-Math.log(1 - random()) * 1000) / rate) {
    const chance = random();
    const outcome = chance < failing ? 'failure' : chance < failing + ignored ? 'ignored' : 'success';
    const call = { startMs: EPOCH + ms, durationMs: 20 + random() * 40, outcome };
    const down = outages.some(([from, to]) => ms >= from * 1000 && ms < to * 1000);
    calls.push(down ? { ...call, outcome: 'failure', ...during } : call);
  }
  return calls;
}

export function traceOf(calls, cooldownMs) {
  const builder = new TraceBuilder();
  for (const { startMs, durationMs, outcome, key } of calls) {
    builder.add(startMs, durationMs, outcome === 'forced' ? REFUSED_BY_POLICY : CODE[outcome], key);
  }
  return { ...builder.build(), cooldownMs };
}

/** The calls as a plain CSV log. */
export function csvOf(calls, name = 'stock') {
  const status = { success: 200, failure: 503, ignored: 404 };
  const rows = calls.map(
    (call) => `${new Date(call.startMs).toISOString()},${name},${call.durationMs.toFixed(2)},${status[call.outcome]}\n`,
  );
  return `timestamp,dependency,duration_ms,status\n${rows.join('')}`;
}
