import { DEFAULTS } from '../../config/defaults.ts';
import { MAX_DURATION_MS } from '../../config/duration.ts';
import { answerTimeoutMs, completeTimeout, type TimeoutSettings } from '../../core/settings.ts';
import { showCount, showTime } from '../base/format.ts';
import type { Derived } from '../base/reason.ts';
import { at, CODE, indexAt, type Trace } from '../base/trace.ts';
import type { Profile } from '../profile/profile.ts';
import { type OperationSlowest, type Slowest, slowestByOperation, slowestOf } from '../profile/slowest.ts';
import { deriveRead, deriveTimeouts, MIN_HEALTHY_CALLS, MIN_TIMEOUT_MS, roundUp } from './derive.ts';
import { SWITCHGEAR } from './engine.ts';
import { estimatedRead, unknownRead, whyUnbounded } from './estimated-timeouts.ts';
import type { StatedFacts } from './facts.ts';
import { pathsIn, valueAt } from './paths.ts';

/** Timeouts by their path in the settings: the dependency's, then those of its operations. */
export type PlannedTimeouts = Readonly<Record<string, Derived<number>>>;

/** An operation gets timeouts of its own if it needs this many times more, or less, than the others. */
const APART = 4;
/** The most operations that get a shorter timeout than their dependency. The busiest are taken. */
const MAX_SHORTER = 10;
/** The failures that must have outlasted a timeout, in incidents, to show that a looser one does harm. */
const MIN_HUNG_CALLS = 10;

/**
 * The timeouts that cut no good call of a log, however slow or rare, unless the caller's own timeout is shorter.
 *
 * Names that were made from paths may not be in the program yet, and a call without its name gets the dependency's
 * timeouts. Those then fit every call, and it is the quick operations that get shorter ones.
 */
export function timeoutsFromLog(known: Trace, profile: Profile, stated: StatedFacts): PlannedTimeouts {
  const { current, engine = SWITCHGEAR } = stated;
  const all = slowestByOperation(known);
  const { estimate } = profile;
  const unbounded = estimate && whyUnbounded(estimate);
  if (unbounded) return timeoutsFromRead(unknownRead(unbounded, estimate, slowestOf(all), stated), stated);
  const { calls, censored } = profile.healthy;
  // Nobody knows which operations needed more than a timeout that was already in force.
  const splits = engine.hasOperations && calls >= MIN_HEALTHY_CALLS && censored <= calls / 1000;
  const slow = splits && !known.operationsFromPaths ? slowOnes(all, profile) : [];
  const others = readFor(slowestOf(all.filter((each) => !slow.includes(each))), profile);
  // The healthy calls' tail includes the slow operations, and those that queued as an overload began.
  const isTailSkewed = slow.length > 0 || (profile.strain?.kind === 'overload' && calls >= MIN_HEALTHY_CALLS);
  const isBounded = estimate !== undefined && calls >= MIN_HEALTHY_CALLS;
  const read = isTailSkewed || isBounded ? others : looser(deriveRead(profile), others);
  const timeoutsFor = (needed: Derived<number>, evidence: number, inForce?: TimeoutSettings): Timeouts => {
    const mayTighten = evidence >= MIN_HEALTHY_CALLS && hangsPast(known, profile, needed.value * 2);
    return keeping(needed, inForce, mayTighten, stated.callerTimeoutMs);
  };
  const shared = timeoutsFor(read, calls, current?.timeout);

  const configured = new Map(Object.entries((engine.hasOperations && current?.operations) || {}));
  const own = (splits ? all : [])
    .toSorted((a, b) => b.calls - a.calls)
    .flatMap((each) => {
      if (each.name === undefined) return [];
      const inForce = current && completeTimeout(configured.get(each.name)?.timeout ?? {}, current.timeout);
      return [{ ...each, name: each.name, timeouts: timeoutsFor(readFor(each, profile), each.calls, inForce) }];
    });
  const isShort = ({ timeouts }: (typeof own)[number]): boolean => timeouts.read.value * APART <= shared.read.value;
  const shorter = own.filter((each) => isShort(each) && each.calls >= MIN_HEALTHY_CALLS).slice(0, MAX_SHORTER);
  const written = own.filter((each) => {
    if (shorter.includes(each) || configured.has(each.name)) return true;
    if (known.operationsFromPaths) return shorter.length > 0 && !isShort(each);
    return slow.some(({ name }) => name === each.name) && each.timeouts.read.value > shared.read.value;
  });

  const entries = [...byPath('timeout', shared), ...operationsInForce(stated)];
  for (const { name, timeouts } of written)
    entries.push(...byPath(`operations.${name}.timeout`, { read: timeouts.read, total: timeouts.total }));
  return Object.fromEntries(entries);
}

/** The timeouts where only the read timeout that calls need is known. Those in force are never tightened. */
export function timeoutsFromRead(read: Derived<number>, stated: StatedFacts): PlannedTimeouts {
  const shared = keeping(read, stated.current?.timeout, false, stated.callerTimeoutMs);
  return Object.fromEntries([...byPath('timeout', shared), ...operationsInForce(stated)]);
}

/** The operations' timeouts that are configured already. They stay, though a log may hold none of their calls. */
function operationsInForce({ current, engine = SWITCHGEAR }: StatedFacts): [string, Derived<number>][] {
  const inForce = { operations: engine.hasOperations ? current?.operations : undefined };
  return pathsIn(inForce).map((path) => [
    path,
    { value: valueAt(inForce, path) as number, basis: 'stated', text: KEPT },
  ]);
}

type Timeouts = ReturnType<typeof deriveTimeouts>;

/** The reason for a value that stays as it is for want of evidence. */
export const KEPT = 'as it is now; these calls give no reason to change it';

function byPath(group: string, timeouts: Partial<Timeouts>): [string, Derived<number>][] {
  return Object.entries(timeouts).map(([phase, timeout]) => [`${group}.${phase}`, timeout]);
}

function looser(a: Derived<number>, b: Derived<number>): Derived<number> {
  return b.value > a.value ? b : a;
}

/** The read timeout that clears the slowest of some good calls, with more headroom the thinner their tail is. */
function readFor(slowest: Slowest, { strain, estimate }: Profile): Derived<number> {
  if (estimate !== undefined && slowest.calls > 0) return estimatedRead(slowest, estimate);
  const { calls, durationsMs } = slowest;
  const slowestMs = durationsMs[0] ?? 0;
  const seen = `the slowest of ${showCount(calls, 'good call')} took ${showTime(slowestMs)}`;
  // The gap between the slowest and the tenth slowest, applied twice more, leaves about one such log in a hundred cut.
  const byTail = Math.min(2, Math.max(1.5, (slowestMs / (durationsMs.at(-1) as number)) ** 2 || 1));
  // In an overload the slowest had queued until the upstream gave up. More room would only let that queue grow.
  const headroom = calls < MIN_HEALTHY_CALLS ? 3 : strain?.kind === 'overload' ? 1.01 : byTail;
  const value = Math.min(MAX_DURATION_MS / 2, roundUp(Math.max(MIN_TIMEOUT_MS, slowestMs * headroom)));
  const why = value === MIN_TIMEOUT_MS ? '; this floor outlasts a pause for garbage collection' : ', plus headroom';
  return { value, basis: calls < MIN_HEALTHY_CALLS ? 'assumed' : 'measured', text: seen + why };
}

/** The operations that need far longer than the quicker ones, which have at least half of the calls. */
function slowOnes(all: readonly OperationSlowest[], profile: Profile): OperationSlowest[] {
  const needs = all.map((each) => ({ each, ms: readFor(each, profile).value })).sort((a, b) => a.ms - b.ms);
  let half = slowestOf(all).calls / 2;
  const median = needs.find(({ each }) => {
    half -= each.calls;
    return half <= 0;
  });
  const usualMs = Math.max(median?.ms ?? 0, needs.find(({ each }) => each.name === undefined)?.ms ?? 0);
  return needs.filter(({ ms }) => ms > usualMs * APART).map(({ each }) => each);
}

/** Whether calls hung for longer than `ms` in the log's incidents. */
function hangsPast(known: Trace, { incidents }: Profile, ms: number): boolean {
  let hung = 0;
  for (const { startMs, endMs } of incidents) {
    for (let index = indexAt(known, startMs), to = indexAt(known, endMs); index < to; index++) {
      if (known.outcome[index] === CODE.failure && at(known.durationMs, index) > ms && ++hung >= MIN_HUNG_CALLS)
        return true;
    }
  }
  return false;
}

/**
 * The timeouts for a read timeout that calls need. Looser ones that are in force stay, unless `mayTighten`: they may be
 * there for calls that this log happens not to hold.
 */
function keeping(
  needed: Derived<number>,
  inForce: TimeoutSettings | undefined,
  mayTighten: boolean,
  callerTimeoutMs: number | undefined,
): Timeouts {
  const fresh = deriveTimeouts(needed, callerTimeoutMs);
  if (inForce === undefined || !Number.isFinite(inForce.total)) return fresh;
  const kept = (value: number, otherwise: Derived<number>, text = KEPT): Derived<number> =>
    value === otherwise.value ? otherwise : { value, basis: 'stated', text };
  const connect = inForce.connect === undefined ? undefined : kept(inForce.connect, fresh.connect);
  const readMs = answerTimeoutMs(inForce);
  if (mayTighten && readMs > needed.value * 2) {
    const read = { ...needed, text: `${needed.text}; calls hung for longer` };
    return deriveTimeouts(read, callerTimeoutMs, connect);
  }
  const fits = `as it is now; these calls need ${showTime(needed.value)}, but none hung, so nothing calls for less`;
  const read = readMs < needed.value ? needed : kept(readMs, fresh.read, readMs > needed.value * 2 ? fits : KEPT);
  const suffices = readMs >= needed.value || inForce.total >= read.value + (connect?.value ?? DEFAULTS.connectMs);
  return deriveTimeouts(read, callerTimeoutMs, connect, suffices ? kept(inForce.total, fresh.total) : undefined);
}
