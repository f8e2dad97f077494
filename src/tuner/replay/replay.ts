import { REFUSED } from '../../core/breaker.ts';
import type { Refusal } from '../../core/gate.ts';
import { answerTimeoutMs, type BreakerSettings, type TimeoutSettings } from '../../core/settings.ts';
import { type Scheduled, TimerHeap, UNSCHEDULED } from '../../core/timer-heap.ts';
import type { BreakerState } from '../../core/transition.ts';
import type { Detail, Verdict } from '../../core/verdict.ts';
import { GOLDEN_RATIO } from '../base/random.ts';
import { CODE, detailAt, isGood, NO_KEY, type Trace } from '../base/trace.ts';
import { withKnownOutcomes } from '../incidents/known-outcomes.ts';
import { operationsIn } from './operations.ts';
import { LibraryGate, type ReplayedCall, type ReplayGate, type ReplayHost } from './replay-gate.ts';
import type { Replayable } from './replayable.ts';
import { Trips } from './trips.ts';

/**
 * What some settings would have done to a trace. Their score, the misjudged calls, is `goodCallsLost` plus
 * `doomedCallsSent`.
 */
export interface ReplayResult {
  /** Calls that succeeded or got a 4xx in the log, and would have been refused or cut off. */
  readonly goodCallsLost: number;
  /** The same calls, by what lost them. The self-tuning rate limit counts as part of the breaker. */
  readonly lostTo: LostTo;
  /** Calls that failed in the log, and would have been sent. */
  readonly doomedCallsSent: number;
  /** A fixed breaker trips each time that it opens. A self-tuning one trips once in an incident, however often it probes. */
  readonly trips: number;
}

/** Good calls lost, by cause. */
export interface LostTo {
  readonly timeout: number;
  readonly breaker: number;
  readonly bulkhead: number;
}

/** What would have become of one call. */
export type Decision = 'answered' | 'timed-out' | 'circuit-open' | 'rate-limit' | 'bulkhead-full';

/** Hooks to observe a replay, and its source of randomness. */
export interface ReplayOptions {
  /** Called with the decision on each call, by its index in the trace, and with the cause if it got no answer. */
  decided?: (index: number, decision: Decision, cause: keyof LostTo | undefined) => void;
  /**
   * Called on each change of a breaker's state, with the time of the call that caused it. `key` is the trace's key
   * number, as text. `breaker` is different for each breaker: those of instances, keys and operations.
   */
  transitioned?: (to: BreakerState, nowMs: number, key: string | undefined, breaker: string) => void;
  /**
   * Gives the random number for each cooldown's jitter. The default is an evenly spread sequence, the same in every
   * replay.
   */
  chance?: () => number;
}

interface SimulatedCall extends Scheduled, ReplayedCall {
  index: number;
  key: string | undefined;
  operation: string | undefined;
  ownTimeout: TimeoutSettings | undefined;
  instance: number;
}

const VERDICTS: readonly Verdict[] = ['success', 'failure', 'ignored', 'ignored'];
const DECISIONS: Readonly<Record<Refusal, Decision>> = {
  open: 'circuit-open',
  throttled: 'rate-limit',
  full: 'bulkhead-full',
};
const CAUSES: Readonly<Record<Exclude<Decision, 'answered' | 'timed-out'>, keyof LostTo>> = {
  'circuit-open': 'breaker',
  'rate-limit': 'breaker',
  'bulkhead-full': 'bulkhead',
};

const TIMED_OUT: Detail = { timedOut: true };

/** The score that the tuner minimises. A good call lost counts as `goodCallWeight` doomed calls sent. */
export function misjudged({ goodCallsLost, doomedCallsSent }: ReplayResult, goodCallWeight = 1): number {
  return goodCallsLost * goodCallWeight + doomedCallsSent;
}

/** The result of sending every call and waiting for it. */
export function replayUnguarded(trace: Trace): ReplayResult {
  const { outcome, length } = withKnownOutcomes(trace);
  let doomedCallsSent = 0;
  for (let index = 0; index < length; index++) if (outcome[index] === CODE.failure) doomedCallsSent++;
  return resultOf({ timeout: 0, breaker: 0, bulkhead: 0 }, doomedCallsSent, 0);
}

/** A result whose total of lost calls agrees with its causes. */
export function resultOf(lostTo: LostTo, doomedCallsSent: number, trips: number): ReplayResult {
  return { goodCallsLost: lostTo.timeout + lostTo.breaker + lostTo.bulkhead, lostTo, doomedCallsSent, trips };
}

/** Multiplies a result's calls and its trips. */
export function scaled({ lostTo, doomedCallsSent, trips }: ReplayResult, calls: number, ofTrips: number): ReplayResult {
  const lost = { timeout: lostTo.timeout * calls, breaker: lostTo.breaker * calls, bulkhead: lostTo.bulkhead * calls };
  return resultOf(lost, doomedCallsSent * calls, trips * ofTrips);
}

/**
 * A discrete-event simulation of a trace through the library's own `Gate`, or through `settings.gate`. A log has one
 * duration for each call, so both the read and the total timeout apply to all of it. A call that times out frees its
 * slot at once. The settings are replayed as enforced: `shadow` and `force` are ignored. Each instance in the trace
 * has a gate of its own, and the result is their sum.
 */
export function replay(logged: Trace, settings: Replayable, options: ReplayOptions = {}): ReplayResult {
  const { decided, chance, transitioned } = options;
  const { length, startMs, durationMs, outcome, key, operation, instance } = withKnownOutcomes(logged);
  const operations = operationsIn(logged, settings);
  const isFixed = settings.breaker.mode !== 'auto';
  const watchesReads = settings.bulkhead.mode === 'auto';
  const lostTo = { timeout: 0, breaker: 0, bulkhead: 0 };
  const counts = { doomedCallsSent: 0, trips: 0, openings: 0 };
  const pending = new TimerHeap<SimulatedCall>();
  const spare: SimulatedCall[] = [];
  // A search replays millions of calls, so `spare` reuses their objects, and the time is a field: V8 would allocate
  // for each assignment to a variable that closures share.
  const clock = { nowMs: Number.NaN };
  // The detail of each call whose log tells none. An ignored call is taken to have been answered, as with a 4xx.
  const plain: { answered: boolean; longestReadMs: number | undefined } = { answered: false, longestReadMs: undefined };
  const hostFor = (number: number, trips = new Trips(isFixed)): ReplayHost => ({
    random: chance ?? (() => (0.5 + counts.openings * GOLDEN_RATIO) % 1),
    onStateChange: (transition, circumstances) => {
      const { to, key } = transition;
      if (to === 'open') counts.openings++;
      if (trips.isTrip(transition, circumstances?.operation, clock.nowMs)) counts.trips++;
      transitioned?.(to, clock.nowMs, key, JSON.stringify([number, key, circumstances?.operation]));
    },
  });
  const newGate = (host: ReplayHost): ReplayGate<SimulatedCall> =>
    settings.gate === undefined
      ? new LibraryGate({ ...settings, shadow: false, breaker: withStableShape(settings.breaker) }, host)
      : settings.gate(settings, host, clock.nowMs);
  const gates: ReplayGate<SimulatedCall>[] = [];
  const gateOf = (call: SimulatedCall): ReplayGate<SimulatedCall> =>
    (gates[call.instance] ??= newGate(hostFor(call.instance)));

  const causeOf = (call: SimulatedCall, decision: Exclude<Decision, 'answered'>): keyof LostTo => {
    if (decision !== 'timed-out') return CAUSES[decision];
    // A call that fits its timeouts ran out of time only because it had to wait for a slot.
    const fits = (durationMs[call.index] as number) <= answerTimeoutMs(call.ownTimeout ?? settings.timeout);
    return fits ? 'bulkhead' : 'timeout';
  };

  const decide = (call: SimulatedCall, decision: Decision): void => {
    const cause = decision === 'answered' ? undefined : causeOf(call, decision);
    if (cause !== undefined && isGood(call.code)) lostTo[cause]++;
    decided?.(call.index, decision, cause);
    spare.push(call);
  };

  const run = (call: SimulatedCall, nowMs: number): void => {
    const { total, read = total } = call.ownTimeout ?? settings.timeout;
    const limitMs = Math.min(read, total - (nowMs - call.startMs));
    const neededMs = durationMs[call.index] as number;
    if (call.code === CODE.failure) counts.doomedCallsSent++;
    call.ranAtMs = nowMs;
    call.cut = neededMs > limitMs;
    pending.set(call, call.cut ? Math.min(nowMs + read, call.answerByMs) : nowMs + neededMs);
  };

  // A waiter's time is up, unless the calls ahead of it have got faster. These are the steps of `Attempt.onQueueTimeout`.
  const onQueueTimeout = (call: SimulatedCall, nowMs: number): void => {
    const gate = gateOf(call);
    const untilMs = gate.waitUntilMs(call);
    if (untilMs > nowMs) pending.set(call, Math.max(untilMs, Math.min(nowMs + 1, call.answerByMs)));
    else {
      gate.withdraw(call, nowMs);
      decide(call, untilMs >= call.answerByMs ? 'timed-out' : 'bulkhead-full');
    }
  };

  const takeSlot = (waiter: SimulatedCall, nowMs: number): boolean => {
    const answer = gateOf(waiter).takeSlot(waiter, nowMs);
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
    const gate = gateOf(call);
    if (call.cut) gate.record(call, 'failure', nowMs - call.ranAtMs, nowMs, TIMED_OUT);
    else {
      const tookMs = durationMs[call.index] as number;
      const { total, read = total } = call.ownTimeout ?? settings.timeout;
      plain.answered = call.code === CODE.ignored;
      plain.longestReadMs = watchesReads && read < total ? tookMs : undefined;
      const known = detailAt(logged, call.index);
      const detail = known === undefined ? plain : { ...known, longestReadMs: plain.longestReadMs };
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
    if (operation !== undefined) {
      const own = operations[operation[index] as number];
      call.operation = own?.name;
      call.ownTimeout = own?.timeout;
    }
    call.answerByMs = nowMs + (call.ownTimeout ?? settings.timeout).total;
    call.code = outcome[index] as number;
    if (key !== undefined) call.key = key[index] === NO_KEY ? undefined : String(key[index]);
    if (instance !== undefined) call.instance = instance[index] as number;
    const gate = gateOf(call);
    const admission = gate.enter(call, nowMs);
    if (admission === 'run') run(call, nowMs);
    else if (admission !== 'wait') decide(call, DECISIONS[admission]);
    else {
      call.ranAtMs = Number.NaN;
      pending.set(call, gate.waitUntilMs(call));
    }
    if (admission === 'open' && isFixed && decided === undefined && key === undefined && instance === undefined) {
      // Fast path: with one breaker, every call until the cooldown ends is refused, so count them without asking the gate.
      // A self-tuning breaker must see them all, since it paces its probes by them.
      // Subtract 1 ms because `retryAfterMs` rounds up.
      const untilMs = nowMs + gate.breaker.retryAfterMs(nowMs) - 1;
      while (index + 1 < length && (startMs[index + 1] as number) < untilMs) {
        if (isGood(outcome[++index])) lostTo.breaker++;
      }
    }
  }
  completeUntil(Number.POSITIVE_INFINITY);
  return resultOf(lostTo, counts.doomedCallsSent, counts.trips);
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
    operation: undefined,
    ownTimeout: undefined,
    instance: 0,
    isLong: false,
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
