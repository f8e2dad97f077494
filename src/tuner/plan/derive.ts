import { DEFAULTS } from '../../config/defaults.ts';
import { MAX_DURATION_MS } from '../../config/duration.ts';
import { MAX_COUNT } from '../../config/schema.ts';
import { sourceOf } from '../base/estimate.ts';
import { showCount, showShare, showTime } from '../base/format.ts';
import type { Derived } from '../base/reason.ts';
import type { Profile } from '../profile/profile.ts';

/** Floors that keep a pause for garbage collection, or a small burst, from looking like a fault. */
export const MIN_TIMEOUT_MS = 100;
const MIN_SLOTS = 10;
/** The share of the caller's timeout that a call may use; the rest is for the fallback and the reply. */
export const CALLER_SHARE = 0.9;
/** The fewest healthy calls from which the latency tail is measured, and on which a search is run. */
export const MIN_HEALTHY_CALLS = 200;
/** In a long log, a p99.9 must be above this to be taken for stuck calls. */
const STUCK_MS = 10_000;
const UNKNOWN_READ_MS = 5000;
/** The lowest `minCalls` that lint accepts. Below it, a few stray failures can open the breaker. */
export const MIN_CALLS = 10;
/** A threshold nearer than this to the background failure rate would trip on noise. */
const BACKGROUND_MARGIN = 0.15;

const USUAL_CONNECT: Derived<number> = {
  value: DEFAULTS.connectMs,
  basis: 'assumed',
  text: 'ample for DNS, TCP and TLS',
};

/** The lowest threshold that is clear of the background failures. */
export function lowestFailureRate({ backgroundFailureRate }: Profile): number {
  return Math.min(0.9, backgroundFailureRate + BACKGROUND_MARGIN);
}

/** The slots for so many calls at once, with half as many again as headroom. */
export function slotsFor(concurrency: number): number {
  return Math.min(MAX_COUNT, roundUp(Math.max(1, concurrency * 1.5)));
}

/** Rounds up to two significant figures. */
export function roundUp(ms: number): number {
  const step = Math.max(1, 10 ** (Math.floor(Math.log10(ms)) - 1));
  return Math.ceil(ms / step - 1e-9) * step;
}

/**
 * Derives the connect, read and total timeouts from the read timeout that calls need, capped by the caller's timeout.
 * Give `connect` and `total` to keep those that are in force.
 */
export function deriveTimeouts(
  read: Derived<number>,
  callerTimeoutMs: number | undefined,
  connect: Derived<number> = USUAL_CONNECT,
  total?: Derived<number>,
): Record<'connect' | 'read' | 'total', Derived<number>> {
  const caller = `the caller's ${showTime(callerTimeoutMs ?? Number.NaN)}`;
  const sum: Derived<number> = {
    value: connect.value + read.value,
    ...(callerTimeoutMs === undefined
      ? { basis: 'assumed', text: "connect plus read; give --caller-timeout to keep it below your caller's" }
      : { basis: 'stated', text: `connect plus read, within ${caller}` }),
  };
  const allowedMs = Math.max(1, Math.floor((callerTimeoutMs ?? Number.POSITIVE_INFINITY) * CALLER_SHARE));
  const wanted = total ?? sum;
  const isCapped = wanted.value > allowedMs;
  const whole: Derived<number> = isCapped
    ? { value: allowedMs, basis: 'stated', text: `a tenth below ${caller}` }
    : wanted;
  const within = (timeout: Derived<number>): Derived<number> => {
    const text = `all that ${isCapped ? caller : 'the total'} leaves; otherwise it would be ${showTime(timeout.value)}`;
    return timeout.value <= whole.value ? timeout : { value: whole.value, basis: 'stated', text };
  };
  return { connect: within(connect), read: within(read), total: whole };
}

/** The read timeout that healthy calls need, leaving aside strays and the calls of incidents. */
export function deriveRead({ healthy: { calls, latencyMs, censored } }: Profile): Derived<number> {
  if (calls === 0) return { value: UNKNOWN_READ_MS, basis: 'assumed', text: 'there is no healthy call to measure' };
  if (calls < MIN_HEALTHY_CALLS) {
    const text = `three times the slowest of only ${showCount(calls, 'healthy call')} (${showTime(latencyMs.max)}), and at least 1 s`;
    return { value: roundUp(Math.max(1000, latencyMs.max * 3)), basis: 'assumed', text };
  }
  // Don't let outliers set the timeout. In a short log p99.9 is a single call, and in any log a few calls may be stuck.
  const hasOutlier =
    calls < 2000 ? latencyMs.p999 > latencyMs.p99 * 5 : latencyMs.p999 > Math.max(STUCK_MS, latencyMs.p99 * 20);
  // The ratio of p99.9 to p99 shows how heavy the tail is. Applying it twice more extrapolates to about p99.999.
  const headroom = Math.min(2, Math.max(1.25, (latencyMs.p999 / latencyMs.p99) ** 2 || 1));
  const neededMs = Math.max(latencyMs.p99 * 1.5, hasOutlier ? latencyMs.p99 * 5 : latencyMs.p999 * headroom);
  const tail = hasOutlier
    ? `(strays of up to ${showTime(latencyMs.max)} aside)`
    : `and p99.9 is ${showTime(latencyMs.p999)}`;
  const seen = `healthy p99 is ${showTime(latencyMs.p99)} ${tail}${censored > calls / 1000 ? ' or more' : ''}`;
  const text =
    neededMs < MIN_TIMEOUT_MS
      ? `${seen}; this floor outlasts a pause for garbage collection`
      : `${seen}, plus headroom`;
  return { value: roundUp(Math.max(MIN_TIMEOUT_MS, neededMs)), basis: 'measured', text };
}

/** The read timeout where only p99 is known. */
export function statedRead(p99Ms: number): Derived<number> {
  const text = `three times the stated p99 of ${showTime(p99Ms)}, and at least ${showTime(MIN_TIMEOUT_MS)}`;
  return { value: Math.min(MAX_DURATION_MS / 2, roundUp(Math.max(MIN_TIMEOUT_MS, p99Ms * 3))), basis: 'stated', text };
}

/** The bulkhead's size where only p99 and the rate are known. */
export function statedSlots(p99Ms: number, callsPerSecond: number): Derived<number> {
  const value = Math.min(MAX_COUNT, roundUp(Math.max(MIN_SLOTS, (2 * callsPerSecond * p99Ms) / 1000)));
  return { value, basis: 'stated', text: `room for twice the rate with every call at p99, and at least ${MIN_SLOTS}` };
}

/**
 * The slow-call threshold between healthy calls and the read timeout, if there is room for one. A lower one that is in
 * force stays while healthy calls are clear of it.
 */
export function deriveSlowAfter({ healthy }: Profile, readMs: number, inForceMs = 0): Derived<number> | undefined {
  const leastMs = Math.max(MIN_TIMEOUT_MS, healthy.latencyMs.p99 * 1.2);
  const usualMs = roundUp(Math.max(leastMs, readMs * 0.7));
  const value = inForceMs >= leastMs ? Math.min(inForceMs, usualMs) : usualMs;
  if (healthy.calls < MIN_HEALTHY_CALLS || !(value < readMs)) return undefined;
  return {
    value,
    basis: 'measured',
    text: `above healthy p99 (${showTime(healthy.latencyMs.p99)}) and below the read timeout`,
  };
}

/**
 * The bulkhead's size. With keys, one key's `keyShare` must fit its own calls, and the rest must fit all healthy calls
 * while a key that hangs holds its whole share.
 */
export function deriveSlots(profile: Profile, keyShare: number): Derived<number> {
  const forAll = slotsForAll(profile);
  if (profile.keys === undefined) return forAll;
  const [own, all] = [profile.keys.peakConcurrency, profile.healthy.peakConcurrency];
  // A share above 0.5 means that the user accepts one key crowding out the others, so add no more room for that.
  const needed = Math.max(Math.max(MIN_SLOTS, own * 1.5) / keyShare, all / Math.max(0.5, 1 - keyShare));
  if (needed <= forAll.value) return forAll;
  const seen = `at most ${showCount(all, 'healthy call')} ran at once, and ${showCount(own)} for one key`;
  const text = `${seen}; a key's ${showShare(keyShare)} has headroom, and leaves room for the others`;
  return { value: Math.min(MAX_COUNT, roundUp(needed)), basis: 'measured', text };
}

/** The most healthy calls seen at once, with headroom. */
function slotsForAll(profile: Profile): Derived<number> {
  const { calls, peakConcurrency, possibleConcurrency = 0 } = profile.healthy;
  const needed = slotsFor(Math.max(peakConcurrency, possibleConcurrency));
  const seen = `at most ${showCount(peakConcurrency, 'healthy call')} ran at once`;
  if (calls < MIN_HEALTHY_CALLS && needed <= DEFAULTS.bulkheadMax) {
    return {
      value: DEFAULTS.bulkheadMax,
      basis: 'assumed',
      text: `the default; ${seen}, but the ${sourceOf(profile)} is too short to go by`,
    };
  }
  if (possibleConcurrency > peakConcurrency) {
    const text = `the ${sourceOf(profile)} can't show which calls ran together in one instance; this fits ${showCount(possibleConcurrency)}, with headroom`;
    return { value: Math.max(MIN_SLOTS, needed), basis: 'assumed', text };
  }
  const text =
    needed < MIN_SLOTS ? `${seen}; this floor leaves room for a small burst` : `${seen}, plus half as headroom`;
  return { value: Math.max(MIN_SLOTS, needed), basis: 'measured', text };
}
