import { showShare, showTime } from './base/format.ts';
import { randomGapMs, seededRandom } from './base/random.ts';
import type { Reason } from './base/reason.ts';
import { CODE, type Trace, TraceBuilder } from './base/trace.ts';
import { changesFrom } from './explain/changes.ts';
import { notesOnModes } from './explain/notes.ts';
import { reasonsFor } from './explain/reasons.ts';
import { statedRead, statedSlots } from './plan/derive.ts';
import { planFor, type StatedFacts } from './plan/plan.ts';
import { timeoutsFromRead } from './plan/timeouts.ts';
import { type Profile, profile as profileOf } from './profile/profile.ts';
import { compare, recommendFixed, recommending, replayOn } from './search/recommend.ts';
import { injectedResults, totalOf } from './search/validation.ts';
import type { Tuning } from './tune.ts';

/** What is known of a dependency that has no log. */
export interface StatedTraffic {
  readonly p99Ms: number;
  /** Of all instances together. */
  readonly callsPerSecond: number;
  /** The share of calls that fail in ordinary times. */
  readonly backgroundFailureRate?: number | undefined;
}

const ASSUMED = { failing: 0.01, quietShare: 0.25, p99OverMedian: 4 };
const Z_99 = 2.326;
const CALLS = 10_000;

/** Works out settings with no log, by injecting faults in traffic that fits the stated figures. */
export function tuneFromFacts(traffic: StatedTraffic, stated: StatedFacts = {}): { profile: Profile; tuning: Tuning } {
  const { p99Ms, backgroundFailureRate = ASSUMED.failing } = traffic;
  const rate = traffic.callsPerSecond / (stated.instances ?? 1);
  const trace = modelCalls(p99Ms, rate, backgroundFailureRate);
  const drawn = profileOf(trace);
  const latencyMs = { p50: p99Ms / ASSUMED.p99OverMedian, p99: p99Ms };
  const [quiet, typical] = [rate * ASSUMED.quietShare, rate].map((each) => Number(each.toPrecision(3))) as [
    number,
    number,
  ];
  const model: Profile = {
    ...drawn,
    latencyMs,
    callsPerSecond: { quiet, typical, peak: typical },
    healthy: { ...drawn.healthy, latencyMs: { ...drawn.healthy.latencyMs, ...latencyMs } },
    backgroundFailureRate,
    incidents: [],
    bursts: [],
  };

  const slots = statedSlots(p99Ms, rate);
  const timeouts = timeoutsFromRead(statedRead(p99Ms), stated);
  const plan = planFor(model, { timeouts, slots: { fixed: slots, ceiling: slots } }, stated);
  const recommendation = plan.selfTuning
    ? recommending(plan.selfTuning, plan, stated)
    : recommendFixed(trace, model, plan, stated);
  const { candidates } = recommendation;
  const injected = injectedResults(trace, model, recommendation);
  // The search ran on synthetic traffic, so nothing that it found counts as measured.
  const reasons = Object.entries(reasonsFor(recommendation, model, stated)).map(([path, reason]): [string, Reason] => [
    path,
    reason.basis === 'measured' ? { ...reason, basis: 'assumed' } : reason,
  ]);
  const failing = traffic.backgroundFailureRate === undefined ? `${showShare(ASSUMED.failing)} of calls fail, ` : '';
  const notes = [
    `There is no log. It is assumed that ${failing}the median call takes ${showTime(latencyMs.p50)}, and quiet hours have a quarter of the rate.`,
  ];
  if (p99Ms >= plan.start.timeout.total)
    notes.push("The stated p99 doesn't fit in the caller's timeout, so the timeouts cut healthy calls.");
  const replay = (totalOf(injected) ?? compare(candidates, replayOn(trace))) as Tuning['replay'];
  if (injected.length === 0)
    notes.push(
      'Too many calls fail to tell a fault from ordinary times, so the comparison is on the stated traffic alone.',
    );
  const tuning: Tuning = {
    settings: candidates.recommended,
    verdict: {
      kind: 'review',
      text: 'there is no log, so these rest on your figures; record some calls, and tune again',
    },
    changes: changesFrom(stated.current, candidates.recommended, Object.fromEntries(reasons)),
    reasons: Object.fromEntries(reasons),
    recovery: plan.recovery,
    candidates,
    replay,
    replayedOn: 'injected faults',
    injected,
    notes: [...notes, ...notesOnModes(plan.start)],
  };
  return { profile: model, tuning };
}

/** Poisson arrivals with log-normal latency, drawn by the Box–Muller transform. */
function modelCalls(p99Ms: number, callsPerSecond: number, failing: number): Trace {
  const random = seededRandom(3);
  const sigma = Math.log(ASSUMED.p99OverMedian) / Z_99;
  const builder = new TraceBuilder();
  for (let call = 0, nowMs = 0; call < CALLS; call++) {
    nowMs += randomGapMs(random, callsPerSecond);
    const z = Math.sqrt(-2 * Math.log(random())) * Math.cos(2 * Math.PI * random());
    builder.add(nowMs, p99Ms * Math.exp(sigma * (z - Z_99)), random() < failing ? CODE.failure : CODE.success);
  }
  return builder.build();
}
