import { REFUSED } from '../../core/breaker.ts';
import type { Refusal } from '../../core/gate.ts';
import type { BreakerSettings } from '../../core/settings.ts';
import { type Scheduled, TimerHeap, UNSCHEDULED } from '../../core/timer-heap.ts';
import type { BreakerState } from '../../core/transition.ts';
import { type Detail, NO_DETAIL, type Verdict } from '../../core/verdict.ts';
import { GOLDEN_RATIO } from '../base/random.ts';
import { CODE, detailAt, isGood, NO_KEY, type Trace } from '../base/trace.ts';
import { withKnownOutcomes } from '../incidents/known-outcomes.ts';
import { LibraryGate, type ReplayedCall, type ReplayGate, type ReplayHost } from './replay-gate.ts';
import type { Replayable } from './replayable.ts';

/**
 * What some settings would have done to a trace. Their score, the misjudged calls, is `goodCallsLost` plus
 * `doomedCallsSent`.
 */
export interface ReplayResult {
  /** Calls that succeeded or got a 4xx in the log, and would have been refused or cut off. */
  readonly goodCallsLost: number;
  /** Calls that failed in the log, and would have been sent. */
  readonly doomedCallsSent: number;
  /** A fixed breaker trips each time that it opens. A self-tuning one trips once in an incident, however often it probes. */
  readonly trips: number;
}

/** What would have become of one call. */
export type Decision = 'answered' | 'timed-out' | 'circuit-open' | 'rate-limit' | 'bulkhead-full';

/** Hooks to observe a replay, and its source of randomness. */
export interface ReplayOptions {
  /** Called with the decision on each call, by its index in the trace. */
  decided?: (index: number, decision: Decision) => void;
  /**
   * Called on each change of a breaker's state, with the time of the call that caused it. `key` is the trace's key
   * number, as text.
   */
  transitioned?: (to: BreakerState, nowMs: number, key: string | undefined) => void;
  /**
   * Gives the random number for each cooldown's jitter. The default is an evenly spread sequence, the same in every
   * replay.
   */
  chance?: () => number;
}

interface SimulatedCall extends Scheduled, ReplayedCall {
  index: number;
  key: string | undefined;
}

const VERDICTS: readonly Verdict[] = ['success', 'failure', 'ignored', 'ignored'];
const DECISIONS: Readonly<Record<Refusal, Decision>> = {
  open: 'circuit-open',
  throttled: 'rate-limit',
  full: 'bulkhead-full',
};

const TIMED_OUT: Detail = { timedOut: true };
/** An ignored call is taken to have been answered, as with a 4xx, unless its log says otherwise. */
const ANSWERED: Detail = { answered: true };

/** The score that the tuner minimises. A good call lost counts as `goodCallWeight` doomed calls sent. */
export function misjudged({ goodCallsLost, doomedCallsSent }: ReplayResult, goodCallWeight = 1): number {
  return goodCallsLost * goodCallWeight + doomedCallsSent;
}

/** The result of sending every call and waiting for it. */
export function replayUnguarded(trace: Trace): ReplayResult {
  const { outcome, length } = withKnownOutcomes(trace);
  let doomedCallsSent = 0;
  for (let index = 0; index < length; index++) if (outcome[index] === CODE.failure) doomedCallsSent++;
  return { goodCallsLost: 0, doomedCallsSent, trips: 0 };
}

/**
 * A discrete-event simulation of a trace through the library's own `Gate`, or through `settings.gate`. A log has one
 * duration for each call, so both the read and the total timeout apply to all of it. A call that times out frees its
 * slot at once. The settings are replayed as enforced: `shadow` and `force` are ignored.
 */
export function replay(logged: Trace, settings: Replayable, options: ReplayOptions = {}): ReplayResult {
  const { decided, chance, transitioned } = options;
  const { length, startMs, durationMs, outcome, key } = withKnownOutcomes(logged);
  const { total, read = total } = settings.timeout;
  const isFixed = settings.breaker.mode !== 'auto';
  const watchesReads = settings.bulkhead.mode === 'auto' && read < total;
  const result = { goodCallsLost: 0, doomedCallsSent: 0, trips: 0 };
  const pending = new TimerHeap<SimulatedCall>();
  const spare: SimulatedCall[] = [];
  // A search replays millions of calls, so `spare` reuses their objects, and the time is a field: V8 would allocate
  // for each assignment to a variable that closures share.
  const clock = { nowMs: Number.NaN };
  let openings = 0;
  const host: ReplayHost = {
    random: chance ?? (() => (0.5 + openings * GOLDEN_RATIO) % 1),
    onStateChange: ({ from, to, key }) => {
      if (to === 'open') openings++;
      if (to === 'open' && (isFixed || from === 'closed')) result.trips++;
      transitioned?.(to, clock.nowMs, key);
    },
  };
  const gate: ReplayGate<SimulatedCall> =
    settings.gate === undefined
      ? new LibraryGate({ ...settings, shadow: false, breaker: withStableShape(settings.breaker) }, host)
      : settings.gate(settings, host, startMs[0] ?? 0);

  const decide = (call: SimulatedCall, decision: Decision): void => {
    if (decision !== 'answered' && isGood(call.code)) result.goodCallsLost++;
    decided?.(call.index, decision);
    spare.push(call);
  };

  const run = (call: SimulatedCall, nowMs: number): void => {
    const limitMs = Math.min(read, total - (nowMs - call.startMs));
    const neededMs = durationMs[call.index] as number;
    if (call.code === CODE.failure) result.doomedCallsSent++;
    call.ranAtMs = nowMs;
    call.cut = neededMs > limitMs;
    pending.set(call, call.cut ? Math.min(nowMs + read, call.answerByMs) : nowMs + neededMs);
  };

  // A waiter's time is up, unless the calls ahead of it have got faster. These are the steps of `Attempt.onQueueTimeout`.
  const onQueueTimeout = (call: SimulatedCall, nowMs: number): void => {
    const untilMs = gate.waitUntilMs(call);
    if (untilMs > nowMs) pending.set(call, Math.max(untilMs, Math.min(nowMs + 1, call.answerByMs)));
    else {
      gate.withdraw(call, nowMs);
      decide(call, untilMs >= call.answerByMs ? 'timed-out' : 'bulkhead-full');
    }
  };

  const takeSlot = (waiter: SimulatedCall, nowMs: number): boolean => {
    const answer = gate.takeSlot(waiter, nowMs);
    pending.delete(waiter);
    if (answer === 'run') run(waiter, nowMs);
    else if (answer === 'expired') onQueueTimeout(waiter, nowMs);
    else decide(waiter, DECISIONS[answer]);
    return answer === 'run';
  };

  const complete = (call: SimulatedCall): void => {
    const nowMs = call.dueAtMs;
    clock.nowMs = nowMs;
    if (Number.isNaN(call.ranAtMs)) {
      onQueueTimeout(call, nowMs);
      return;
    }
    if (call.cut) gate.record(call, 'failure', nowMs - call.ranAtMs, nowMs, TIMED_OUT);
    else {
      const tookMs = durationMs[call.index] as number;
      const known = detailAt(logged, call.index) ?? (call.code === CODE.ignored ? ANSWERED : NO_DETAIL);
      const detail = watchesReads ? { ...known, longestReadMs: tookMs } : known;
      gate.record(call, VERDICTS[call.code] as Verdict, tookMs, nowMs, detail);
    }
    decide(call, call.cut ? 'timed-out' : 'answered');

    // The limit may have risen, so more than one waiter may get a slot.
    let waiter = gate.leave(call);
    while (waiter !== undefined) waiter = takeSlot(waiter, nowMs) ? gate.bulkhead.promote() : gate.leave(waiter);
  };

  const completeUntil = (nowMs: number): void => {
    for (let call = pending.takeDue(nowMs); call !== undefined; call = pending.takeDue(nowMs)) complete(call);
  };

  for (let index = 0; index < length; index++) {
    const nowMs = startMs[index] as number;
    completeUntil(nowMs);
    clock.nowMs = nowMs;
    const call = spare.pop() ?? newCall();
    call.index = index;
    call.startMs = nowMs;
    call.answerByMs = nowMs + total;
    call.code = outcome[index] as number;
    if (key !== undefined) call.key = key[index] === NO_KEY ? undefined : String(key[index]);
    const admission = gate.enter(call, nowMs);
    if (admission === 'run') run(call, nowMs);
    else if (admission !== 'wait') decide(call, DECISIONS[admission]);
    else {
      call.ranAtMs = Number.NaN;
      pending.set(call, gate.waitUntilMs(call));
    }
    if (admission === 'open' && isFixed && decided === undefined && key === undefined) {
      // Fast path: without keys, every call until the cooldown ends is refused, so count them without asking the gate.
      // A self-tuning breaker must see them all, since it paces its probes by them.
      // Subtract 1 ms because `retryAfterMs` rounds up.
      const untilMs = nowMs + gate.breaker.retryAfterMs(nowMs) - 1;
      while (index + 1 < length && (startMs[index + 1] as number) < untilMs) {
        if (isGood(outcome[++index])) result.goodCallsLost++;
      }
    }
  }
  completeUntil(Number.POSITIVE_INFINITY);
  return result;
}

/**
 * The same settings with their keys in one order. Candidates are built by spreading, so V8 gives them many hidden
 * classes, which measurably slows the search. An option that isn't named here is passed on in `rest`.
 */
function withStableShape(breaker: BreakerSettings): BreakerSettings {
  if (breaker.mode === 'auto') return breaker;
  const { mode = 'fixed', window, minCalls, failureRate, slow, cooldown, probes, rampUp, ...rest } = breaker;
  return { mode, window, minCalls, failureRate, slow, cooldown, probes, rampUp, ...rest };
}

function newCall(): SimulatedCall {
  return {
    dueAtMs: Number.NaN,
    position: UNSCHEDULED,
    sequence: 0,
    key: undefined,
    keyed: undefined,
    breaker: undefined,
    permit: REFUSED,
    health: undefined,
    operationPermit: REFUSED,
    enteredAtMs: Number.NaN,
    inFlight: 0,
    index: 0,
    startMs: Number.NaN,
    answerByMs: Number.NaN,
    code: 0,
    ranAtMs: Number.NaN,
    cut: false,
  };
}
