// Logs of the kinds of trouble that the tuner must get right. Times are in seconds, and latency is log-normal.
import { CODE, TraceBuilder } from '../../src/tuner/base/trace.ts';
import { EPOCH, seeded } from './workload.ts';

/** Poisson arrivals at `rateAt(second)`. `answer(second, chance)` gives each call's fields; it succeeds unless they say otherwise. */
export function traffic(seed, seconds, rateAt, answer) {
  const random = seeded(seed * 2_654_435_761);
  const normal = () => Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random());
  const chance = { random, around: (ms) => ms * Math.exp(0.4 * normal()) };
  const calls = [];
  for (let second = 0; second < seconds; second += -Math.log(1 - random()) / rateAt(second))
    calls.push({ startMs: EPOCH + second * 1000, outcome: 'success', ...answer(second, chance) });
  return calls;
}

/** A trace of calls that may have a `status`, an `operation` and an `instance`. */
export function labelled(calls, facts = {}) {
  const builder = new TraceBuilder();
  const operations = ['', ...new Set(calls.flatMap(({ operation }) => operation ?? []))];
  for (const { startMs, durationMs, outcome, status, operation = '', instance, key } of calls) {
    builder.add(startMs, durationMs, CODE[outcome], key, status && { status });
    builder.label(operations.indexOf(operation), instance);
  }
  return { ...builder.build(), ...(operations.length > 1 && { operations }), ...facts };
}

export const within = (second, spans) => spans.some(([from, to]) => second >= from && second < to);

/** Steady traffic in which the calls of some spans fail, or end as `during` says. */
export const outages = (spans, { seed = 1, seconds = 1800, rate = 10, during = {} } = {}) =>
  traffic(
    seed,
    seconds,
    () => rate,
    (second, { around }) => ({
      durationMs: around(50),
      ...(within(second, spans) && { outcome: 'failure', ...during }),
    }),
  );

/** Quick calls, and a `share` of exports that take 8 s. */
export const slowExport = (share, seed = 1) =>
  traffic(
    seed,
    1800,
    () => 20,
    (_, { random, around }) =>
      random() < share
        ? { operation: '/export', durationMs: around(8000) }
        : { operation: '/items', durationMs: around(10) },
  );

/** A minute of six times the calls, far slower than usual, none of which fails. */
export const slowMinute = (seed = 1, slowMs = 1400) =>
  traffic(
    seed,
    1800,
    (second) => (within(second, [[900, 960]]) ? 60 : 10),
    (second, { around }) => ({ durationMs: around(within(second, [[900, 960]]) ? slowMs : 50) }),
  );

/** Workers of 200 ms behind a queue, and a proxy that answers 504 after 5 s. With `drops`, it takes the call off the queue. */
export function overload({ seed = 1, workers = 8, peak = 46, drops = false, gradual = false } = {}) {
  const freeAt = Array(workers).fill(0);
  const height = (second) => (gradual ? Math.exp(-(((second - 900) / 300) ** 2)) : within(second, [[800, 1000]]));
  return traffic(
    seed,
    1800,
    (second) => (peak * (1 + 2 * height(second))) / 3,
    (second, { around }) => {
      const worker = freeAt.indexOf(Math.min(...freeAt));
      const endsAt = Math.max(second, freeAt[worker]) + around(185) / 1000;
      const isLate = endsAt - second > 5;
      if (!isLate || !drops) freeAt[worker] = endsAt;
      return isLate ? { durationMs: 5000, outcome: 'failure', status: 504 } : { durationMs: (endsAt - second) * 1000 };
    },
  );
}

/** A token bucket of `limit` a second, to which `sent` a second are sent for five minutes. */
export function rateLimit({ seed = 1, limit = 10, sent = 25 } = {}) {
  let [tokens, filledAt] = [limit, 0];
  return traffic(
    seed,
    1800,
    (second) => (within(second, [[600, 900]]) ? sent : limit / 2),
    (second, { around }) => {
      [tokens, filledAt] = [Math.min(limit, tokens + (second - filledAt) * limit), second];
      if (tokens < 1) return { durationMs: around(5), outcome: 'failure', status: 429 };
      tokens--;
      return { durationMs: around(50) };
    },
  );
}
