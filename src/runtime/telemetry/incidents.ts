import type { Breaker, Circumstances } from '../../core/breaker.ts';
import type { FailureKinds } from '../../core/latest-failures.ts';
import { WIDENS_WITHIN_MS } from '../../core/operations.ts';
import type { TripReason } from '../../core/policy.ts';
import type { Transition } from '../../core/transition.ts';

/** Why an incident began: the breaker's own calls, the fleet's decision, or a snapshot that was taken during it. */
export type IncidentReason = TripReason | 'fleet' | 'restored';

/** One stretch of time from a breaker's opening to its closing, however many rounds of probes that took. */
export interface Incident extends FailureKinds {
  /** In epoch milliseconds. */
  readonly start: number;
  /** Undefined while it lasts. */
  readonly end: number | undefined;
  readonly reason: IncidentReason;
  /** Set if it concerns one key. */
  readonly key?: string | undefined;
  /** Set if it concerns one operation. It is empty for the calls that name none. */
  readonly operation?: string | undefined;
  /** The calls that the breaker opened on, and how many of them had failed, were slow or were overdue. */
  readonly calls: number;
  readonly failures: number;
  readonly slow: number;
  readonly overdue: number;
  /** The calls that it has refused, and its rounds of probes that have failed. */
  readonly refused: number;
  readonly failedRounds: number;
}

type Entry = { -readonly [Field in keyof Incident]: Incident[Field] };

/** How many incidents are kept. */
export const KEPT_INCIDENTS = 20;
const NO_FIGURES = { calls: 0, failures: 0, slow: 0, overdue: 0 };

/** The latest incidents of a dependency, its keys and its operations. */
export class Incidents {
  private readonly entries: { readonly incident: Entry; breaker: Breaker }[] = [];
  /** Weak, because a key may be evicted in the middle of its incident. */
  private readonly ongoing = new WeakMap<Breaker, Entry>();

  /** Oldest first. `exists` says whether a key still has this breaker. If it doesn't, its incident is over. */
  read(exists: (key: string, breaker: Breaker) => boolean, epochMs: number): Incident[] {
    return this.entries.map(({ incident, breaker }) => {
      if (incident.key !== undefined && !exists(incident.key, breaker)) incident.end ??= epochMs;
      return { ...incident };
    });
  }

  countRefusal(breaker: Breaker): void {
    const incident = this.ongoing.get(breaker);
    if (incident !== undefined) incident.refused++;
  }

  /** Follows a transition. Returns the incident if this has started or ended one. */
  onTransition(
    { from, to, reason, key }: Transition,
    { breaker, trip, operation }: Circumstances,
    epochMs: number,
  ): Incident | undefined {
    const ongoing = this.ongoing.get(breaker);
    if (ongoing !== undefined) {
      if (to === 'open' && reason !== 'forced' && reason !== 'restored') ongoing.failedRounds++;
      if (to !== 'closed') return undefined;
      this.ongoing.delete(breaker);
      ongoing.end = epochMs;
      return { ...ongoing };
    }
    if (from !== 'closed' || reason === 'forced') return undefined;
    if (key === undefined && operation === undefined && this.widen(breaker, epochMs)) return undefined;

    const incident: Entry = {
      start: epochMs,
      end: undefined,
      ...(trip ?? { reason: reason === 'fleet' ? reason : 'restored', ...NO_FIGURES }),
      ...(trip && breaker.latestFailures?.kindsOf(trip.failures)),
      ...(key !== undefined && { key }),
      ...(operation !== undefined && { operation }),
      refused: 0,
      failedRounds: 0,
    };
    this.ongoing.set(breaker, incident);
    this.entries.push({ incident, breaker });
    if (this.entries.length > KEPT_INCIDENTS) this.dropOne();
    return { ...incident };
  }

  /** Hands the incident of an operation that has just opened to the dependency's breaker, if there is one. */
  private widen(breaker: Breaker, epochMs: number): boolean {
    const entry = this.entries.find(
      ({ incident: { operation, start, end } }) =>
        operation !== undefined && end === undefined && epochMs - start < WIDENS_WITHIN_MS,
    );
    if (entry === undefined) return false;
    this.ongoing.delete(entry.breaker);
    this.ongoing.set(breaker, entry.incident);
    entry.breaker = breaker;
    delete entry.incident.operation;
    return true;
  }

  /** Drops the oldest incident that has ended, or else the oldest that is not the whole dependency's. */
  private dropOne(): void {
    const { entries } = this;
    const ended = entries.findIndex(({ incident }) => incident.end !== undefined);
    const partial = entries.findIndex(({ incident }) => (incident.key ?? incident.operation) !== undefined);
    entries.splice(ended >= 0 ? ended : partial, 1);
  }
}
