import { type BreakerHost, type BreakerState, REFUSED } from '../../core/breaker.ts';
import { type Admission, Gate } from '../../core/gate.ts';
import type { BreakerSettings, Settings } from '../../core/settings.ts';
import type { Ticket } from '../../core/ticket.ts';
import { type Scheduled, TimerHeap, UNSCHEDULED } from '../../core/timer-heap.ts';
import type { Verdict } from '../../core/verdict.ts';
import { GOLDEN_RATIO } from '../base/random.ts';
import { CODE, isGood, NO_KEY, type Trace } from '../base/trace.ts';
import { withKnownOutcomes } from '../incidents/known-outcomes.ts';

/**
 * What some settings would have done to a trace. Their score, the misjudged calls, is `goodCallsLost` plus
 * `doomedCallsSent`.
 */
export interface ReplayResult {
  /** Calls that succeeded or got a 4xx in the log, and would have been refused or cut off. */
  readonly goodCallsLost: number;
  /** Calls that failed in the log, and would have been sent. */
  readonly doomedCallsSent: number;
  readonly trips: number;
}

/** What would have become of one call. */
export type Decision = 'answered' | 'timed-out' | 'circuit-open' | 'bulkhead-full';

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

/** A logged call, as a `ReplayGate` sees it. */
export interface ReplayedCall extends Ticket {
  startMs: number;
  /** Its outcome in the log, as a value of `CODE`. */
  code: number;
  /** `NaN` while it waits for a slot. */
  ranAtMs: number;
  /** Whether the call times out: it took longer in the log than the replayed timeouts allow. */
  cut: boolean;
}

/** The decisions that a replay asks for. The library's own `Gate` implements it, and documents each method. */
export interface ReplayGate<Call> {
  readonly breaker: { retryAfterMs(nowMs: number): number };
  enter(call: Call, nowMs: number): Admission;
  withdraw(call: Call, nowMs: number): void;
  record(call: Call, verdict: Verdict, durationMs: number, nowMs: number): void;
  leave(call: Call): Call | undefined;
  readmit(call: Call, nowMs: number): boolean;
}

/** Settings to replay. If another library would run them, `gate` makes the model of that library. */
export interface Replayable extends Settings {
  readonly gate?: <Call extends ReplayedCall>(settings: Settings, host: BreakerHost, nowMs: number) => ReplayGate<Call>;
}

interface SimulatedCall extends Scheduled, ReplayedCall {
  index: number;
  key: string | undefined;
}

const VERDICTS: readonly Verdict[] = ['success', 'failure', 'ignored', 'ignored'];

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
  const maxWaitMs = Math.min(settings.bulkhead.maxWait, total);
  const result = { goodCallsLost: 0, doomedCallsSent: 0, trips: 0 };
  const pending = new TimerHeap<SimulatedCall>();
  const spare: SimulatedCall[] = [];
  // A search replays millions of calls, so `spare` reuses their objects, and the time is a field: V8 would allocate
  // for each assignment to a variable that closures share.
  const clock = { nowMs: Number.NaN };
  const host: BreakerHost = {
    random: chance ?? (() => (0.5 + result.trips * GOLDEN_RATIO) % 1),
    onStateChange: ({ to, key }) => {
      if (to === 'open') result.trips++;
      transitioned?.(to, clock.nowMs, key);
    },
  };
  const gate: ReplayGate<SimulatedCall> =
    settings.gate?.(settings, host, startMs[0] ?? 0) ??
    new Gate({ ...settings, shadow: false, breaker: withStableShape(settings.breaker) }, host);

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
    pending.set(call, nowMs + (call.cut ? limitMs : neededMs));
  };

  const complete = (call: SimulatedCall): void => {
    const nowMs = call.dueAtMs;
    clock.nowMs = nowMs;
    if (Number.isNaN(call.ranAtMs)) {
      gate.withdraw(call, nowMs);
      decide(call, maxWaitMs < total ? 'bulkhead-full' : 'timed-out');
      return;
    }
    const verdict = call.cut ? 'failure' : (VERDICTS[call.code] as Verdict);
    gate.record(call, verdict, call.cut ? nowMs - call.ranAtMs : (durationMs[call.index] as number), nowMs);
    decide(call, call.cut ? 'timed-out' : 'answered');

    let waiter = gate.leave(call);
    for (; waiter !== undefined && !gate.readmit(waiter, nowMs); waiter = gate.leave(waiter)) {
      pending.delete(waiter);
      decide(waiter, 'circuit-open');
    }
    if (waiter !== undefined) run(waiter, nowMs);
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
    call.code = outcome[index] as number;
    if (key !== undefined) call.key = key[index] === NO_KEY ? undefined : String(key[index]);
    const admission = gate.enter(call, nowMs);
    if (admission === 'run') run(call, nowMs);
    else if (admission !== 'wait') decide(call, admission === 'open' ? 'circuit-open' : 'bulkhead-full');
    else {
      call.ranAtMs = Number.NaN;
      pending.set(call, nowMs + maxWaitMs);
    }
    if (admission === 'open' && decided === undefined && key === undefined) {
      // Fast path: without keys, every call until the cooldown ends is refused, so count them without asking the gate.
      // This assumes that nothing ends a cooldown early. Subtract 1 ms because `retryAfterMs` rounds up.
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
  const { window, minCalls, failureRate, slow, cooldown, probes, rampUp, ...rest } = breaker;
  return { window, minCalls, failureRate, slow, cooldown, probes, rampUp, ...rest };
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
    index: 0,
    startMs: Number.NaN,
    code: 0,
    ranAtMs: Number.NaN,
    cut: false,
  };
}
