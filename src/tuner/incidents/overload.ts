import { quantile } from '../base/quantile.ts';
import { at, CODE, indexAt, isGood, type Trace } from '../base/trace.ts';
import { type Incident, incidentMask, isBlip, type Period } from './incidents.ts';

/** When a dependency was sent more than it could work on, and how much it can. */
export interface Overload {
  readonly kind: 'overload';
  readonly periods: readonly Period[];
  readonly acceptedPerSecond: number;
  readonly concurrency: number;
}

/** How the dependency does when it is not under strain. */
interface Unloaded {
  readonly meanMs: number;
  readonly callsPerSecond: number;
}

interface Spell extends Period {
  readonly acceptedPerSecond: number;
}

/** The calls of an incident that waited until they were cut off, by their index, and how long that usually took. */
interface Timeouts {
  readonly indexes: readonly number[];
  readonly ms: number;
}

const MIN_FAILURES = 10;
/** A call that took this many times the unloaded latency spent most of its time in a queue. */
const QUEUED = 3;
/** Latency is averaged over blocks of this many answers. */
const BLOCK = { unloaded: 100, climb: 8 };
/** How far above its usual level the load must be to explain slow answers, and to explain a sudden change. */
const RAISED_LOAD = { queueing: 1.15, jump: 1.5 };
/** A jump in load is measured against this much time before it. */
const BEFORE_MS = 60_000;
/** The moments in a call's life at which the calls in flight are counted. */
const STEPS = 20;

/** Finds the incidents in which the dependency queued calls until they timed out, or shed those that it had no room for. */
export function findOverload(trace: Trace, incidents: readonly Incident[]): Overload | undefined {
  const suspects = incidents.filter((incident) => !incident.strained && !isBlip(incident));
  const unloaded = suspects.length === 0 ? undefined : unloadedIn(trace, incidents);
  if (unloaded === undefined) return undefined;
  const spells: Spell[] = [];
  for (const incident of suspects) {
    const timeouts = timeoutsIn(trace, incident, unloaded);
    const spell =
      (timeouts && (queueing(trace, incident, timeouts, unloaded) ?? swamped(trace, incident, timeouts, unloaded))) ??
      shedding(trace, incident, unloaded);
    if (spell === undefined) continue;
    // A queue that stays full can give several incidents, whose climbs all lead back to the same start.
    const previous = spells.at(-1);
    if (previous === undefined || spell.startMs > previous.endMs) spells.push(spell);
    else spells[spells.length - 1] = { ...previous, endMs: spell.endMs };
  }
  if (spells.length === 0) return undefined;
  const rate = quantile(Float64Array.from(spells, (each) => each.acceptedPerSecond).sort(), 0.5);
  return {
    kind: 'overload',
    periods: spells.map(({ startMs, endMs }) => ({ startMs, endMs })),
    acceptedPerSecond: Number(rate.toPrecision(2)),
    concurrency: Math.max(1, Math.round((rate * unloaded.meanMs) / 1000)),
  };
}

/** Calls near an overload queue too, so the latency is that of the quicker blocks outside incidents. */
function unloadedIn(trace: Trace, incidents: readonly Incident[]): Unloaded | undefined {
  const inIncident = incidentMask(trace, incidents);
  const [means, rates]: [number[], number[]] = [[], []];
  for (let index = 0, from = 0, sumMs = 0, answers = 0; index < trace.length; index++) {
    if (inIncident[index]) [from, sumMs, answers] = [index + 1, 0, 0];
    if (inIncident[index] || !isGood(trace.outcome[index])) continue;
    sumMs += at(trace.durationMs, index);
    if (++answers < BLOCK.unloaded) continue;
    means.push(sumMs / answers);
    rates.push(callsPerSecond(trace, from, index));
    [from, sumMs, answers] = [index + 1, 0, 0];
  }
  if (means.length === 0) return undefined;
  return {
    meanMs: quantile(Float64Array.from(means).sort(), 0.25),
    callsPerSecond: quantile(Float64Array.from(rates).sort(), 0.25),
  };
}

function timeoutsIn(trace: Trace, { startMs, endMs }: Incident, unloaded: Unloaded): Timeouts | undefined {
  const [timeouts, answersMs]: [number[], number[]] = [[], []];
  for (let index = indexAt(trace, startMs), to = indexAt(trace, endMs); index < to; index++) {
    const isSlow = at(trace.durationMs, index) >= unloaded.meanMs * QUEUED;
    if (isSlow && trace.outcome[index] === CODE.failure) timeouts.push(index);
    if (isGood(trace.outcome[index])) answersMs.push(at(trace.durationMs, index));
  }
  if (timeouts.length < MIN_FAILURES) return undefined;
  const timeoutMs = quantile(Float64Array.from(timeouts, (index) => at(trace.durationMs, index)).sort(), 0.5);
  // Background failures during a slow spell take no longer than its answers do.
  if (timeoutMs < quantile(Float64Array.from(answersMs).sort(), 0.9) * 0.9) return undefined;
  return { indexes: timeouts, ms: timeoutMs };
}

/**
 * A queue that grew until calls timed out. Unlike a hang, it answers ever more slowly before the first of them. Unlike a
 * slowdown, that comes by degrees or with more load.
 */
function queueing(
  trace: Trace,
  { endMs }: Incident,
  { indexes, ms: timeoutMs }: Timeouts,
  unloaded: Unloaded,
): Spell | undefined {
  // The first few may be strays.
  const to = at(indexes, MIN_FAILURES / 2);
  const { from, meansMs } = climbBefore(trace, to, unloaded.meanMs);
  if (meansMs.length < 2 || Math.max(...meansMs.slice(0, 3)) < timeoutMs * 0.4) return undefined;
  const isGradual = meansMs.length >= 4 && quantile(meansMs, 0.25) > quantile(meansMs, 0.8) * 1.5;
  if (!isGradual && callsPerSecond(trace, from, to) < unloaded.callsPerSecond * RAISED_LOAD.queueing) return undefined;

  // While calls queue, every worker is busy, so the answers come at the dependency's full rate.
  const [fromMs, toMs] = [at(trace.startMs, from) + (meansMs.at(-1) as number), at(trace.startMs, to) + at(meansMs, 0)];
  let answers = 0;
  for (let index = indexAt(trace, fromMs - timeoutMs), end = indexAt(trace, toMs); index < end; index++) {
    const answeredMs = at(trace.startMs, index) + at(trace.durationMs, index);
    if (isGood(trace.outcome[index]) && answeredMs >= fromMs && answeredMs < toMs) answers++;
  }
  return { startMs: at(trace.startMs, from), endMs, acceptedPerSecond: (answers * 1000) / Math.max(1, toMs - fromMs) };
}

/**
 * A jump in load that slowed every call at once, as where they share a processor, so that timeouts came with little
 * warning. Where half of the calls time out, a typical one takes just that long, and Little's law gives the rate.
 */
function swamped(
  trace: Trace,
  { startMs, endMs }: Incident,
  timeouts: Timeouts,
  unloaded: Unloaded,
): Spell | undefined {
  const first = at(timeouts.indexes, 0);
  // Retries raise the load in any outage, but only once calls have failed.
  const offered = callsPerSecond(
    trace,
    first,
    Math.max(first + 1, indexAt(trace, at(trace.startMs, first) + timeouts.ms) - 1),
  );
  if (!(offered >= Math.max(unloaded.callsPerSecond, rateBefore(trace, first)) * RAISED_LOAD.jump)) return undefined;
  const [from, to] = [
    indexAt(trace, at(trace.startMs, first) - timeouts.ms),
    indexAt(trace, at(trace.startMs, first) + timeouts.ms),
  ];
  const slowAnswers = trace.durationMs
    .subarray(from, to)
    .filter((ms, place) => ms >= unloaded.meanMs * QUEUED && isGood(trace.outcome[from + place]));
  const half = timeouts.indexes.find((index, place, all) => at(all, place + BLOCK.climb) - index <= 2 * BLOCK.climb);
  if (slowAnswers.length < MIN_FAILURES / 2 || half === undefined) return undefined;
  // At each moment a call gets one part in so many of the dependency's work, so its life's mean is the harmonic one.
  let parts = 0;
  for (let step = 0.5; step < STEPS; step++)
    parts += 1 / Math.max(1, runningAt(trace, at(trace.startMs, half) + (timeouts.ms * step) / STEPS, timeouts.ms));
  return { startMs, endMs, acceptedPerSecond: ((STEPS / parts) * 1000) / timeouts.ms };
}

function runningAt(trace: Trace, nowMs: number, longestMs: number): number {
  let running = 0;
  for (let index = indexAt(trace, nowMs - longestMs), to = indexAt(trace, nowMs); index < to; index++)
    if (at(trace.startMs, index) + at(trace.durationMs, index) > nowMs) running++;
  return running;
}

function rateBefore(trace: Trace, index: number): number {
  return callsPerSecond(trace, indexAt(trace, at(trace.startMs, index) - BEFORE_MS), index);
}

/** Walks back from a call for as long as answers were slow. `meansMs` has each block's latency, the latest first. */
function climbBefore({ durationMs, outcome }: Trace, to: number, meanMs: number): { from: number; meansMs: number[] } {
  const meansMs: number[] = [];
  let from = to;
  for (let index = to, sumMs = 0, answers = 0; index >= 0; index--) {
    if (!isGood(outcome[index])) continue;
    sumMs += at(durationMs, index);
    if (++answers < BLOCK.climb) continue;
    if (sumMs / answers < meanMs * 1.75) break;
    meansMs.push(sumMs / answers);
    [from, sumMs, answers] = [index, 0, 0];
  }
  return { from, meansMs };
}

/** Failures that came with far more load, while the dependency answered more calls than it usually does. */
function shedding(trace: Trace, { startMs, endMs, onlySlow }: Incident, unloaded: Unloaded): Spell | undefined {
  const [from, to] = [indexAt(trace, startMs), indexAt(trace, endMs) - 1];
  const offered = callsPerSecond(trace, from, to);
  // A brownout in the busy hours also has more load than usual, but no more than came before it.
  const usual = Math.max(unloaded.callsPerSecond, rateBefore(trace, from));
  if (onlySlow || to - from < BLOCK.unloaded || offered < usual * RAISED_LOAD.jump) return undefined;
  const answers = trace.outcome.subarray(from, to).filter(isGood).length;
  const acceptedPerSecond = (offered * answers) / (to - from);
  return acceptedPerSecond > usual ? { startMs, endMs, acceptedPerSecond } : undefined;
}

function callsPerSecond({ startMs }: Trace, from: number, to: number): number {
  return ((to - from) * 1000) / Math.max(1, at(startMs, to) - at(startMs, from));
}
