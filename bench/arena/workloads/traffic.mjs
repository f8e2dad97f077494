/** Switchgear's default bulkhead has a ceiling of 100 calls at once, so healthy rate × latency is kept under this. */
export const MAX_CONCURRENCY = 60;
/** Latency is log-normal, cut off at this many standard deviations so that a healthy call never times out. */
const TAIL = 3;

/** Draws how calls arrive, and the `spread` of their latency: the standard deviation of its logarithm. */
export function drawShape(random) {
  return { arrivals: random.chance(0.8) ? 'poisson' : 'even', spread: random.uniform(0.1, 0.8) };
}

/** Draws a `rate` a second, a mean `latencyMs` and a shape, with room for the latency to grow `slowdown` times. */
export function drawTraffic(random, [minRate, maxRate], slowdown = 1) {
  const rate = random.logUniform(minRate, maxRate);
  const maxLatencyMs = Math.min(500, (MAX_CONCURRENCY * 1000) / rate / slowdown);
  return { rate, latencyMs: random.logUniform(Math.min(5, maxLatencyMs / 4), maxLatencyMs), ...drawShape(random) };
}

const latencyAt = (deviations, { latencyMs, spread }) => latencyMs * Math.exp(spread * deviations - spread ** 2 / 2);

/** The longest that a healthy call takes. */
export const slowestMs = (traffic) => latencyAt(TAIL, traffic);

/** Draws a timeout from tight to lax, but always above the slowest healthy call. */
export function drawTimeoutMs(random, slowestCallMs, laxestMs = 10_000) {
  const tightestMs = Math.max(100, 1.5 * slowestCallMs);
  return Math.ceil(random.logUniform(tightestMs, Math.max(tightestMs, laxestMs)));
}

/** Draws a call. Its latency and its `luck`, from 0 to 1, are fixed here so that every contender meets the same. */
export function drawCall(random, traffic, atMs) {
  const deviations = Math.max(-TAIL, Math.min(TAIL, random.normal()));
  return { atMs, latencyMs: latencyAt(deviations, traffic), luck: random.next() };
}

/** Draws the calls of a run, in order. */
export function drawCalls(random, traffic, durationMs, rateAt = () => traffic.rate) {
  const gapMs = (atMs) => ((traffic.arrivals === 'even' ? 1 : -Math.log(random.next())) * 1000) / rateAt(atMs);
  const calls = [];
  for (let atMs = gapMs(0); atMs < durationMs; atMs += gapMs(atMs)) calls.push(drawCall(random, traffic, atMs));
  return calls;
}
