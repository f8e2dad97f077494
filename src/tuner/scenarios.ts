import type { Incident } from './incidents.ts';
import { incidentMask, type Profile } from './profile.ts';
import { MAX_COOLDOWN_MS } from './recovery.ts';
import { at, CODE, indexAt, slice, type Trace, TraceBuilder } from './trace.ts';

/** Traffic to try settings on. A call misjudged in it counts `weight` times. */
export interface Scenario {
  readonly trace: Trace;
  readonly weight: number;
}

/** These bound the calls that one candidate is tried on, and so the search's time, however long the log. */
const OBSERVED_CALLS = 120_000;
const MAX_SLICES = 12;
const FAULT_CALLS = 6000;
const CALM_CALLS = 30_000;
const HOUR_MS = 3_600_000;

/** The log itself, or where that is too long, the traffic around some of its incidents and a stretch between them. */
export function observedScenarios(trace: Trace, incidents: readonly Incident[]): Scenario[] {
  if (trace.length <= OBSERVED_CALLS) return [{ trace, weight: 1 }];

  const step = Math.ceil(incidents.length / MAX_SLICES);
  const chosen = incidents.filter((_, index) => index % step === 0);
  const around = chosen.map(({ startMs, endMs }): Scenario => {
    const whole = slice(trace, indexAt(trace, startMs - 60_000), indexAt(trace, endMs + MAX_COOLDOWN_MS));
    const stride = Math.ceil(whole.length / (OBSERVED_CALLS / chosen.length));
    return { trace: thinned(whole, stride), weight: (stride * incidents.length) / chosen.length };
  });

  const edges = [
    0,
    ...incidents.flatMap(({ startMs, endMs }) => [indexAt(trace, startMs), indexAt(trace, endMs)]),
    trace.length,
  ];
  const gaps = Array.from({ length: incidents.length + 1 }, (_, index) =>
    slice(trace, at(edges, index * 2), at(edges, index * 2 + 1)),
  );
  const longest = gaps.reduce((best, gap) => (gap.length > best.length ? gap : best));
  const calm = slice(longest, 0, Math.min(longest.length, CALM_CALLS));
  return [
    ...around,
    { trace: calm, weight: gaps.reduce((sum, { length }) => sum + length, 0) / Math.max(1, calm.length) },
  ];
}

function thinned(trace: Trace, stride: number): Trace {
  const keep = (_: number, index: number): boolean => index % stride === 0;
  const outcome = trace.outcome.filter(keep);
  return {
    length: outcome.length,
    startMs: trace.startMs.filter(keep),
    durationMs: trace.durationMs.filter(keep),
    outcome,
  };
}

interface Fault {
  readonly lengthMs: number;
  readonly failing: number;
  readonly hangs?: boolean;
}

const SCATTERED: Fault = { lengthMs: Number.POSITIVE_INFINITY, failing: 0.03 };

/**
 * The log's healthy traffic with faults put in. Most logs hold one outage or none, and settings fitted to that alone
 * would either never trip or trip on anything. Together the faults weigh as one more incident, and the calm traffic as
 * an hour or the whole log, whichever is longer.
 */
export function injectedScenarios(trace: Trace, profile: Profile, recoveryMs: number): Scenario[] {
  const traffic = new Traffic(trace, profile);
  const outageMs = Math.min(recoveryMs, MAX_COOLDOWN_MS * 2);
  const faults: Fault[] = [
    { lengthMs: outageMs, failing: 1 },
    { lengthMs: outageMs, failing: 1, hangs: true },
    { lengthMs: outageMs, failing: 0.8 },
    { lengthMs: outageMs * 2.5, failing: 1 },
    { lengthMs: 700, failing: 1 },
  ];
  const injected = faults.map((fault): Scenario => {
    const { trace, weight } = traffic.withFault(fault, 60_000 + 4 * Math.min(outageMs, MAX_COOLDOWN_MS));
    return { trace, weight: weight / faults.length };
  });
  const calmCalls = Math.max(profile.calls, (profile.callsPerSecond.typical * HOUR_MS) / 1000);
  return [...injected, { trace: traffic.calm(), weight: calmCalls / CALM_CALLS }];
}

/** Draws calls like those outside the log's incidents. It is seeded, so the same log always gives the same settings. */
class Traffic {
  private readonly trace: Trace;
  private readonly pool: Uint32Array;
  private readonly gapMs: number;
  private seed = 1;

  constructor(trace: Trace, { incidents, callsPerSecond }: Profile) {
    const inIncident = incidentMask(trace, incidents);
    this.trace = trace;
    this.pool = new Uint32Array(trace.length)
      .map((_, index) => index)
      .filter((index) => !inIncident[index] && trace.outcome[index] !== CODE.cancelled);
    this.gapMs = 1000 / callsPerSecond.typical;
  }

  /** No outage, but a few more failures than the log has, since a log without any would favour a hair trigger. */
  calm(): Trace {
    return this.draw(CALM_CALLS, this.gapMs, () => SCATTERED);
  }

  /** Rounds of rest and fault. Light traffic gets many rounds; heavy traffic gets one, thinned. */
  withFault(fault: Fault, restMs: number): Scenario {
    const roundMs = restMs + fault.lengthMs;
    const roundCalls = roundMs / this.gapMs;
    const rounds = Math.max(1, Math.min(20, Math.floor(FAULT_CALLS / roundCalls)));
    const stride = Math.max(1, roundCalls / FAULT_CALLS);
    const leadMs = 45_000;
    const trace = this.draw(Math.ceil((rounds * roundCalls) / stride), this.gapMs * stride, (nowMs) => {
      const intoFaultMs = (nowMs % roundMs) - leadMs;
      return intoFaultMs >= 0 && intoFaultMs < fault.lengthMs ? fault : undefined;
    });
    return { trace, weight: stride / rounds };
  }

  private draw(calls: number, gapMs: number, faultAt: (nowMs: number) => Fault | undefined): Trace {
    const builder = new TraceBuilder();
    for (let call = 0, nowMs = 0; call < calls; call++) {
      nowMs -= Math.log(this.random()) * gapMs;
      const model = at(this.pool, Math.floor(this.random() * this.pool.length));
      const durationMs = at(this.trace.durationMs, model);
      const fault = faultAt(nowMs);
      if (fault === undefined || this.random() > fault.failing)
        builder.add(nowMs, durationMs, at(this.trace.outcome, model));
      else builder.add(nowMs, fault.hangs ? Number.POSITIVE_INFINITY : durationMs, CODE.failure);
    }
    return builder.build();
  }

  /** The Park–Miller generator: strictly between 0 and 1. */
  private random(): number {
    this.seed = (this.seed * 48_271) % 2_147_483_647;
    return this.seed / 2_147_483_647;
  }
}
