import { type BreakerHost, type BreakerState, REFUSED } from '../../core/breaker.ts';
import { type Admission, Gate, type Ticket } from '../../core/gate.ts';
import { Schedule, type Scheduled, UNSCHEDULED } from '../../core/schedule.ts';
import type { Settings } from '../../core/settings.ts';
import type { Verdict } from '../../core/verdict.ts';
import { GOLDEN_RATIO } from '../base/random.ts';
import { CODE, isGood, NO_KEY, type Trace } from '../base/trace.ts';
import { withKnownOutcomes } from '../incidents/known-outcomes.ts';

/** What some settings would have done to a trace. Their score is the sum of the first two: the misjudged calls. */
export interface ReplayResult {
  /** Calls that succeeded or got a 4xx in the log, and would have been refused or cut off. */
  readonly goodCallsLost: number;
  /** Calls that failed in the log, and would have been sent. */
  readonly doomedCallsSent: number;
  readonly trips: number;
}

/** What would have become of one call. */
export type Decision = 'answered' | 'timed-out' | 'circuit-open' | 'bulkhead-full';

/** Ways to look into a replay. */
export interface ReplayOptions {
  /** Hears the decision on each call, by its index in the trace. */
  decided?: (index: number, decision: Decision) => void;
  /** Hears each change of a breaker's state, at the time of the call that showed it. `key` is a number of the trace's, as text. */
  transitioned?: (to: BreakerState, nowMs: number, key: string | undefined) => void;
  /** The chance behind each cooldown's jitter. By default it is spread evenly, and the same in every replay. */
  chance?: () => number;
}

/** A call as a replay's gate knows it. */
export interface ReplayedCall extends Ticket {
  startMs: number;
  /** Its outcome in the log, as a value of `CODE`. */
  code: number;
  /** `NaN` while it waits for a slot. */
  ranAtMs: number;
  /** Whether a timeout ends it. */
  cut: boolean;
}

/** The decisions that a replay asks for. The library's own `Gate` is one, and says what each means. */
export interface ReplayGate<Call> {
  readonly breaker: { retryAfterMs(nowMs: number): number };
  enter(call: Call, nowMs: number): Admission;
  withdraw(call: Call, nowMs: number): void;
  record(call: Call, verdict: Verdict, durationMs: number, nowMs: number): void;
  leave(call: Call): Call | undefined;
  readmit(call: Call, nowMs: number): boolean;
}

/** Settings, with the model of another library if that is what runs them. */
export interface Replayable extends Settings {
  readonly gate?: <Call extends ReplayedCall>(settings: Settings, host: BreakerHost, nowMs: number) => ReplayGate<Call>;
}

interface Flight extends Scheduled, ReplayedCall {
  index: number;
  key: string | undefined;
}

const VERDICTS: readonly Verdict[] = ['success', 'failure', 'ignored', 'ignored'];

/** The score that the tuner brings down. A good call lost counts as `goodCallWeight` doomed calls sent. */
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
 * Sends a trace through the library's own gate, or the settings' model. A log has only whole durations, so each counts as the wait for an
 * answer, which the read timeout cuts as well as the total. A call that is cut frees its slot at once.
 * It shows what the settings do when they are enforced, so `shadow` and `force` count for nothing.
 */
export function replay(logged: Trace, settings: Replayable, options: ReplayOptions = {}): ReplayResult {
  const { decided, chance, transitioned } = options;
  const { length, startMs, durationMs, outcome, key } = withKnownOutcomes(logged);
  const { total, read = total } = settings.timeout;
  const maxWaitMs = Math.min(settings.bulkhead.maxWait, total);
  const result = { goodCallsLost: 0, doomedCallsSent: 0, trips: 0 };
  const flights = new Schedule<Flight>();
  const spare: Flight[] = [];
  // A field, because a variable that closures share would box every time that is put in it.
  const clock = { nowMs: Number.NaN };
  const host: BreakerHost = {
    chance: chance ?? (() => (0.5 + result.trips * GOLDEN_RATIO) % 1),
    transitioned: ({ to, key }) => {
      if (to === 'open') result.trips++;
      transitioned?.(to, clock.nowMs, key);
    },
  };
  const gate: ReplayGate<Flight> =
    settings.gate?.(settings, host, startMs[0] ?? 0) ?? new Gate(ofOneShape(settings), host);

  const decide = (flight: Flight, decision: Decision): void => {
    if (decision !== 'answered' && isGood(flight.code)) result.goodCallsLost++;
    decided?.(flight.index, decision);
    spare.push(flight);
  };

  const run = (flight: Flight, nowMs: number): void => {
    const limitMs = Math.min(read, total - (nowMs - flight.startMs));
    const neededMs = durationMs[flight.index] as number;
    if (flight.code === CODE.failure) result.doomedCallsSent++;
    flight.ranAtMs = nowMs;
    flight.cut = neededMs > limitMs;
    flights.set(flight, nowMs + (flight.cut ? limitMs : neededMs));
  };

  const land = (flight: Flight): void => {
    const nowMs = flight.dueAtMs;
    clock.nowMs = nowMs;
    if (Number.isNaN(flight.ranAtMs)) {
      gate.withdraw(flight, nowMs);
      decide(flight, maxWaitMs < total ? 'bulkhead-full' : 'timed-out');
      return;
    }
    const verdict = flight.cut ? 'failure' : (VERDICTS[flight.code] as Verdict);
    gate.record(flight, verdict, flight.cut ? nowMs - flight.ranAtMs : (durationMs[flight.index] as number), nowMs);
    decide(flight, flight.cut ? 'timed-out' : 'answered');

    let waiter = gate.leave(flight);
    for (; waiter !== undefined && !gate.readmit(waiter, nowMs); waiter = gate.leave(waiter)) {
      flights.delete(waiter);
      decide(waiter, 'circuit-open');
    }
    if (waiter !== undefined) run(waiter, nowMs);
  };

  const landUntil = (nowMs: number): void => {
    for (let flight = flights.takeDue(nowMs); flight !== undefined; flight = flights.takeDue(nowMs)) land(flight);
  };

  for (let index = 0; index < length; index++) {
    const nowMs = startMs[index] as number;
    landUntil(nowMs);
    clock.nowMs = nowMs;
    const flight = spare.pop() ?? newFlight();
    flight.index = index;
    flight.startMs = nowMs;
    flight.code = outcome[index] as number;
    if (key !== undefined) flight.key = key[index] === NO_KEY ? undefined : String(key[index]);
    const admission = gate.enter(flight, nowMs);
    if (admission === 'run') run(flight, nowMs);
    else if (admission !== 'wait') decide(flight, admission === 'open' ? 'circuit-open' : 'bulkhead-full');
    else {
      flight.ranAtMs = Number.NaN;
      flights.set(flight, nowMs + maxWaitMs);
    }
    if (admission === 'open' && decided === undefined && key === undefined) {
      // Nothing can end a lone breaker's cooldown early, so the calls within it need only be counted. retryAfterMs rounds up.
      const untilMs = nowMs + gate.breaker.retryAfterMs(nowMs) - 1;
      while (index + 1 < length && (startMs[index + 1] as number) < untilMs) {
        if (isGood(outcome[++index])) result.goodCallsLost++;
      }
    }
  }
  landUntil(Number.POSITIVE_INFINITY);
  return result;
}

/** A search's candidates have their keys in many orders, which would slow every read of one in the breaker. */
function ofOneShape(settings: Settings): Settings {
  const { window, minCalls, failureRate, cooldown, probes, rampUp } = settings.breaker;
  const slow = settings.breaker.slow && { after: settings.breaker.slow.after, rate: settings.breaker.slow.rate };
  return { ...settings, shadow: false, breaker: { window, minCalls, failureRate, slow, cooldown, probes, rampUp } };
}

function newFlight(): Flight {
  return {
    dueAtMs: Number.NaN,
    position: UNSCHEDULED,
    sequence: 0,
    key: undefined,
    circuit: undefined,
    breaker: undefined,
    permit: REFUSED,
    index: 0,
    startMs: Number.NaN,
    code: 0,
    ranAtMs: Number.NaN,
    cut: false,
  };
}
