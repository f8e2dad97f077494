// Drives a `Gate` with plain numbers, against an upstream that sees what is really sent.
import { REFUSED } from '../../src/core/breaker.ts';
import { Gate } from '../../src/core/gate.ts';
import { TimerHeap, UNSCHEDULED } from '../../src/core/timer-heap.ts';
import { verdictOfStatus } from '../../src/core/verdict.ts';

/** A seeded source of numbers from 0 up to 1. */
export function seeded(seed) {
  let state = (seed * 2654435761 + 12345) % 2147483647;
  const next = () => {
    state = (state * 48271) % 2147483647;
    return state / 2147483647;
  };
  for (let warm = 0; warm < 5; warm++) next();
  return next;
}

/** Calls at `perSecond`, evenly spaced unless `random` is given. Any other option is put on each call. */
export function traffic(perSecond, toMs, { fromMs = 0, random = undefined, ...more } = {}) {
  const calls = [];
  for (let atMs = fromMs; atMs < toMs; atMs += ((random ? -Math.log(random()) : 1) * 1000) / perSecond) {
    calls.push({ atMs, ...more });
  }
  return calls;
}

/** Calls that are all made at one time. */
export const burst = (count, atMs, more = {}) => Array.from({ length: count }, () => ({ atMs, ...more }));

// An upstream is a function `(nowMs, call)` that gives one of these.
export const answer = (afterMs = 10, status = 200) => ({ afterMs, status });
export const failure = (status = 500, more = {}) => ({ afterMs: 1, status, ...more });
export const HANG = { afterMs: Number.POSITIVE_INFINITY, status: 200 };

/** An upstream that gives `bad` during each of the `[fromMs, toMs]` spells, and `good` at other times. */
export function during(spells, bad, good = answer()) {
  return (nowMs, call) => {
    const result = spells.some(([fromMs, toMs]) => nowMs >= fromMs && nowMs < toMs) ? bad : good;
    return typeof result === 'function' ? result(nowMs, call) : result;
  };
}

/** Workers behind a queue. They go on working for callers who have left. */
export function workers(count, workMsAt) {
  const freeAtMs = Array(count).fill(0);
  return (nowMs) => {
    const worker = freeAtMs.indexOf(Math.min(...freeAtMs));
    const startMs = Math.max(nowMs, freeAtMs[worker]);
    freeAtMs[worker] = startMs + workMsAt(startMs);
    return answer(freeAtMs[worker] - nowMs);
  };
}

/** A token bucket that gives `refusal` when it is empty. */
export function bucket(perSecondAt, refusal, size = 5) {
  let [tokens, filledAtMs] = [size, 0];
  return (nowMs) => {
    tokens = Math.min(size, tokens + ((nowMs - filledAtMs) * perSecondAt(nowMs)) / 1000);
    filledAtMs = nowMs;
    if (tokens < 1) return refusal;
    tokens--;
    return answer();
  };
}

/** The settings of a dependency that was given only a timeout. */
export const autoSettings = (total = 1000, { breaker = {}, bulkhead = {}, ...more } = {}) => ({
  timeout: { total },
  breaker: { mode: 'auto', ...breaker },
  bulkhead: { mode: 'auto', max: 100, queue: 10_000, ...bulkhead },
  ...more,
});

/**
 * Offers the calls, and notes on each its `outcome` (`good`, `failed`, or the gate's refusal), `sentMs` and `endMs`.
 * `onCall(gate, nowMs)` runs before each.
 */
export function simulate(offered, upstream, { settings = autoSettings(), host = {}, onCall = undefined } = {}) {
  const timers = new TimerHeap();
  const transitions = [];
  const gate = new Gate(settings, {
    random: () => 0,
    onStateChange: (transition, { breaker, nowMs, trip, operation }) =>
      transitions.push({ ...transition, atMs: nowMs, trip, operation, waitMs: breaker.retryAfterMs(nowMs) }),
    ...host,
  });
  const calls = offered
    .map((call) => ({ key: undefined, permit: REFUSED, position: UNSCHEDULED, ...call }))
    .sort((a, b) => a.atMs - b.atMs);
  let peakInFlight = 0;

  function end(call, outcome, nowMs) {
    timers.delete(call);
    Object.assign(call, { outcome, endMs: nowMs });
  }
  function send(call, nowMs) {
    peakInFlight = Math.max(peakInFlight, gate.bulkhead.active);
    Object.assign(call, { sentMs: nowMs, stateWhenSent: call.breaker.stateAt(nowMs), result: upstream(nowMs, call) });
    timers.set(call, Math.min(nowMs + call.result.afterMs, call.atMs + (call.ownTimeout ?? settings.timeout).total));
  }
  function finish(call, nowMs) {
    const { afterMs, status, retryAfterMs } = call.result;
    const timedOut = call.sentMs + afterMs > nowMs;
    const verdict = timedOut ? 'failure' : verdictOfStatus(status);
    end(call, verdict === 'failure' ? 'failed' : 'good', nowMs);
    gate.record(call, verdict, nowMs - call.sentMs, nowMs, timedOut ? { timedOut } : { status, retryAfterMs });
    for (let waiter = gate.leave(call); waiter !== undefined; ) {
      const admission = gate.readmit(waiter, nowMs);
      if (admission === 'run') send(waiter, nowMs);
      else end(waiter, admission, nowMs);
      waiter = admission === 'run' ? gate.bulkhead.promote() : gate.leave(waiter);
    }
  }
  function wait(call, nowMs) {
    const untilMs = gate.waitUntilMs(call);
    if (untilMs > nowMs) return timers.set(call, Math.max(untilMs, nowMs + 1));
    gate.withdraw(call);
    end(call, 'full', nowMs);
  }
  function runUntil(nowMs) {
    for (let call = timers.takeDue(nowMs); call !== undefined; call = timers.takeDue(nowMs)) {
      (call.sentMs === undefined ? wait : finish)(call, call.dueAtMs);
    }
  }

  for (const call of calls) {
    runUntil(call.atMs);
    onCall?.(gate, call.atMs);
    const admission = gate.enter(call, call.atMs);
    if (admission === 'run') send(call, call.atMs);
    else if (admission === 'wait') wait(call, call.atMs);
    else end(call, admission, call.atMs);
  }
  runUntil(Number.POSITIVE_INFINITY);

  const between = (fromMs = 0, toMs = Number.POSITIVE_INFINITY, matches = () => true) => {
    const some = calls.filter((call) => call.atMs >= fromMs && call.atMs < toMs && matches(call));
    const count = (outcome) => some.filter((call) => call.outcome === outcome).length;
    const [good, failed] = [count('good'), count('failed')];
    return { calls: some.length, good, failed, sent: good + failed, refused: some.length - good - failed };
  };
  return {
    gate,
    calls,
    transitions,
    peakInFlight,
    between,
    trips: transitions.filter(({ trip }) => trip !== undefined),
    closings: transitions.filter(({ to }) => to === 'closed'),
    waitsMs: transitions.filter(({ to }) => to === 'open').map(({ waitMs }) => waitMs),
    probes: calls.filter(({ stateWhenSent }) => stateWhenSent === 'half-open'),
  };
}
