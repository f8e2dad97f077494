import { at, CODE, type Trace } from './trace.ts';

/** A stretch in which a dependency failed, or answered far slower than usual. */
export interface Incident {
  readonly startMs: number;
  readonly endMs: number;
  /**
   * How its end is known. `seen`: a success followed. `hidden`: a breaker was refusing calls, so it lasted at least
   * until `endMs`. `unknown`: the log stops or falls silent first, or began during it.
   */
  readonly recovery: 'seen' | 'hidden' | 'unknown';
}

/** Less than this is a blip, and counts among the background failures. */
const MIN_BAD_CALLS = 5;
const MIN_LENGTH_MS = 1000;
/** Stretches closer than this are one incident. */
const MERGE_GAP_MS = 2000;
const MIN_SILENCE_MS = 60_000;

/** The first and last bad call of a stretch, and how many it has. */
interface Stretch {
  first: number;
  last: number;
  bad: number;
}

/**
 * Finds the stretches whose calls are far likelier to come from an outage than from the background failure rate.
 * That rate is only known once the incidents are left out, so the two are worked out in turn.
 */
export function findIncidents(trace: Trace, medianMs: number, callsPerSecond: number): Incident[] {
  const signs = signsOf(trace, Math.max(10 * medianMs, medianMs + 1000));
  const silenceMs = Math.max(MIN_SILENCE_MS, 20_000 / callsPerSecond);

  let stretches: Stretch[] = [];
  for (let round = 0, background = -1; round < 6; round++) {
    const estimate = backgroundShare(signs, stretches);
    if (Math.abs(estimate - background) < 0.002) break;
    background = estimate;
    stretches = merged(trace, likelyOutages(trace, signs, background, silenceMs)).filter(
      ({ first, last, bad }) =>
        bad >= MIN_BAD_CALLS && at(trace.startMs, last) - at(trace.startMs, first) >= MIN_LENGTH_MS,
    );
  }
  return stretches.map((stretch) => toIncident(trace, signs, stretch, silenceMs));
}

const BAD = 1;
const GOOD = -1;
/** A 4xx or a cancelled call says nothing about the dependency's health. */
const SILENT = 0;

function signsOf({ outcome, durationMs, length }: Trace, slowMs: number): Int8Array {
  const signs = new Int8Array(length);
  for (let index = 0, latest = GOOD; index < length; index++) {
    const code = outcome[index];
    if (code === CODE.success) latest = at(durationMs, index) > slowMs ? BAD : GOOD;
    else if (code === CODE.failure) latest = BAD;
    // A quick breaker leaves only a few failures to see, and the refusals that follow them are the rest of the evidence.
    else if (code !== CODE.refused || latest === GOOD) continue;
    signs[index] = latest;
  }
  return signs;
}

function backgroundShare(signs: Int8Array, stretches: readonly Stretch[]): number {
  let bad = 0;
  let all = 0;
  let from = 0;
  for (const { first, last } of [...stretches, { first: signs.length, last: signs.length }]) {
    for (let index = from; index < first; index++) {
      if (signs[index] !== SILENT) all++;
      if (signs[index] === BAD) bad++;
    }
    from = last + 1;
  }
  return Math.min(0.5, Math.max(0.005, bad / Math.max(1, all)));
}

/** Sums each call's log-likelihood ratio, and keeps the rises that chance is unlikely to give in a log this long. */
function likelyOutages(trace: Trace, signs: Int8Array, background: number, silenceMs: number): Stretch[] {
  const outage = 0.7 + 0.3 * background;
  const forBad = Math.log(outage / background);
  const forGood = Math.log((1 - outage) / (1 - background));
  const threshold = Math.log(signs.length) + 3;
  const found: Stretch[] = [];
  let stretch: Stretch = { first: 0, last: 0, bad: 0 };
  let bad = 0;
  let sum = 0;
  let peak = 0;
  const close = (): void => {
    if (peak > threshold) found.push(stretch);
    sum = peak = bad = 0;
  };

  for (let index = 0; index < signs.length; index++) {
    if (sum > 0 && at(trace.startMs, index) - at(trace.startMs, index - 1) > silenceMs) close();
    if (signs[index] === BAD) {
      if (sum === 0) stretch = { first: index, last: index, bad: 0 };
      sum += forBad;
      bad++;
      if (sum <= peak) continue;
      peak = sum;
      stretch.last = index;
      stretch.bad = bad;
    } else if (signs[index] === GOOD && sum > 0) {
      sum += forGood;
      if (sum <= 0 || peak - sum > threshold) close();
    }
  }
  close();
  return found;
}

function merged({ startMs }: Trace, stretches: readonly Stretch[]): Stretch[] {
  const result: Stretch[] = [];
  for (const stretch of stretches) {
    const previous = result.at(-1);
    if (previous !== undefined && at(startMs, stretch.first) - at(startMs, previous.last) < MERGE_GAP_MS) {
      previous.last = stretch.last;
      previous.bad += stretch.bad;
    } else result.push(stretch);
  }
  return result;
}

function toIncident(trace: Trace, signs: Int8Array, { first, last }: Stretch, silenceMs: number): Incident {
  let lastSent = last;
  while (lastSent > first && (trace.outcome[lastSent] === CODE.refused || signs[lastSent] !== BAD)) lastSent--;
  const startMs = at(trace.startMs, first);
  const lastFailureMs = at(trace.startMs, lastSent) + at(trace.durationMs, lastSent);
  const next = signs.indexOf(GOOD, last);
  const successMs = next === -1 ? Number.POSITIVE_INFINITY : at(trace.startMs, next);
  const endMs = Math.min(lastFailureMs, successMs);
  // Refusals that end as the last failure does came from a full bulkhead, and hide nothing.
  if (at(trace.startMs, last) > lastFailureMs) return { startMs, endMs, recovery: 'hidden' };
  if (next === -1) return { startMs, endMs, recovery: 'unknown' };

  const silent = successMs - at(trace.startMs, next - 1) > silenceMs;
  if (silent || signs.lastIndexOf(GOOD, first) === -1) {
    return { startMs, endMs: silent ? endMs : successMs, recovery: 'unknown' };
  }
  return { startMs, endMs: successMs, recovery: 'seen' };
}
