import { answeredIn, NOTABLE_SHARE, unservedShare } from '../history/tally.ts';
import type { DependencyStatus, Health } from '../status.ts';
import * as breaker from './breaker-checks.ts';
import * as calls from './call-checks.ts';
import type { Check, Evidence, Finding } from './evidence.ts';
import * as stores from './store-checks.ts';

/** A cause comes before its symptoms, and of two that hurt as many callers, the graver comes first. */
const CHECKS: readonly Check[] = [
  breaker.openBreaker,
  breaker.forcedOpen,
  breaker.openKeys,
  breaker.openOperations,
  stores.unreadableOutbox,
  stores.undecidedWrites,
  stores.orphanedWrites,
  calls.rateLimited,
  calls.fullBulkhead,
  breaker.recovered,
  breaker.rampingUp,
  calls.failing,
  calls.silent,
  calls.otherRefusals,
  calls.cancelling,
  calls.onlyMistakes,
  calls.retryBudgetSpent,
  stores.queuedWrites,
  calls.fallingBack,
  breaker.forcedClosed,
  breaker.shutDown,
  stores.fleetOutOfTouch,
];

const HEALTHS: readonly Health[] = ['trouble', 'warning', 'well', 'idle'];
const HOUR_MS = 3_600_000;

/** What is amiss with a dependency, worst first. `rank` is the place of the check that found it. */
function findingsOf(evidence: Evidence): (Finding & { rank: number })[] {
  const findings: (Finding & { rank: number })[] = [];
  CHECKS.forEach((check, rank) => {
    const finding = check(evidence, findings);
    if (finding !== undefined) findings.push({ ...finding, rank });
  });
  return findings.sort((a, b) => HEALTHS.indexOf(a.level) - HEALTHS.indexOf(b.level));
}

/**
 * A dependency's status, and the numbers to sort it by, of which the lowest goes first. They are coarse, so that cards
 * don't swap places with every call.
 */
function judge(evidence: Evidence): { status: DependencyStatus; order: number[] } {
  const { name, ...figures } = evidence.figures;
  const { current, minute, whole } = evidence.activity;
  const findings = findingsOf(evidence);
  const [worst] = findings;
  const concerns = findings.map(({ kind, level, title, detail, since }) => ({ kind, level, title, detail, since }));
  const health = worst?.level ?? (minute.calls > 0 ? 'well' : 'idle');
  const status = { name, health, concerns, ...figures } as const;

  if (worst === undefined) {
    // A quiet dependency is well and idle by turns, so those two share a place.
    const lastEnd = Math.max(0, ...figures.incidents.map(({ end = 0 }) => end));
    const recency = figures.history.end - lastEnd < HOUR_MS ? lastEnd : 0;
    const unserved = unservedShare(whole) < NOTABLE_SHARE ? 0 : Math.ceil(unservedShare(whole) * 10);
    return { status, order: [HEALTHS.indexOf('well'), -recency, -unserved] };
  }
  const harm = Math.max(unservedShare(current), unservedShare(minute), ...findings.map(({ reach = 0 }) => reach));
  const size = worst.size ?? minute.calls - answeredIn(minute);
  const magnitude = Math.round(Math.log2(1 + size));
  return { status, order: [HEALTHS.indexOf(health), -Math.round(harm * 10), worst.rank, -magnitude] };
}

/** Judges each dependency, and puts the worst first. Ties keep the order given. */
export function judgeAll(all: readonly Evidence[]): DependencyStatus[] {
  return all
    .map(judge)
    .sort((a, b) => a.order.map((value, index) => value - (b.order[index] ?? 0)).find((gap) => gap !== 0) ?? 0)
    .map(({ status }) => status);
}

/** The health of the worst dependency. */
export function healthOfAll(statuses: readonly DependencyStatus[]): Health {
  return HEALTHS.find((health) => statuses.some((each) => each.health === health)) ?? 'idle';
}
