import { LRUCache } from 'lru-cache';
import type { Row } from '../store/tables.ts';
import { GATEWAY_STATUSES, type Run, Runs } from './runs.ts';

/** A refused write is suspected of being bad once this many others have been accepted. One may have been luck. */
const ACCEPTED_TO_SUSPECT = 3;
/** A write with a gateway's status is dead at `DEAD_AT_STRIKES`. Each refusal adds by how strongly it points at the write. */
const DEAD_AT_STRIKES = 12;
const STRIKES = {
  /** Others were accepted meanwhile, and hardly any are refused. */
  singledOut: 6,
  /** Nothing else has been sent, so there is nothing to compare with. */
  alone: 2,
  /** Many are refused, or refused ones get through later. Only some of the upstream's instances may be bad. */
  oneOfMany: 1,
};
/**
 * The share of writes refused is an exponential moving average over about 20 writes. Three refusals close together take
 * it above `many`.
 */
const SHARE = { weight: 0.05, many: 0.12 };
/** For this long after a refused write got through, refusals are taken to be unreliable. */
const UNRELIABLE_FOR_MS = 300_000;
const MAX_REMEMBERED = 1000;

/** What is known of one refused write. */
interface Refusal<Detail> {
  readonly kind: unknown;
  /** The count of accepted writes when this one was first refused in this way. */
  readonly acceptedBefore: number;
  /** The time of its latest refusal. */
  readonly atMs: number;
  /** Set while it is not known whether that refusal is part of a run. */
  readonly undecided: { readonly runs: readonly Run[]; readonly detail: Detail } | undefined;
}

/**
 * What to do with a write that was refused.
 * - `dead`: the fault is the write's own.
 * - `retry`: send it again after a back-off. With `inRun`, the drain should slow down too.
 * - `undecided`: let other writes go first, and then ask `takeVerdict`.
 */
export type RefusalVerdict =
  | { readonly next: 'dead' | 'undecided' }
  | { readonly next: 'retry'; readonly strikes: number; readonly inRun: boolean };

/**
 * Tells a bad write from a bad upstream, for one operation. A write is to blame if others are accepted while it is
 * refused. A run of like refusals, as in a bad deploy, says nothing about the writes, so they are all kept.
 */
export class Refusals<Detail> {
  private readonly ownRuns = new Runs();
  /** Shared with the dependency's other operations, each of which may have too few writes to show a run. */
  private readonly sharedRuns: Runs;
  private readonly latest = new LRUCache<number, Refusal<Detail>>({
    maxSize: MAX_REMEMBERED,
    sizeCalculation: () => 1,
  });
  private undecidedIds: number[] = [];
  /** When the latest write that was accepted had been sent. */
  private acceptedAtMs = Number.NEGATIVE_INFINITY;
  private acceptedCount = 0;
  private refusedShare = 0;
  /** When a write that had been refused was last accepted. */
  private overturnedAtMs = Number.NEGATIVE_INFINITY;

  constructor(sharedRuns: Runs) {
    this.sharedRuns = sharedRuns;
  }

  /** A write was accepted, live or from the outbox. Returns the ids of the writes whose verdict that settles. */
  accepted(sentAtMs: number): number[] {
    this.acceptedAtMs = Math.max(this.acceptedAtMs, sentAtMs);
    this.refusedShare *= 1 - SHARE.weight;
    this.acceptedCount++;
    this.ownRuns.accepted(sentAtMs);
    this.sharedRuns.accepted(sentAtMs);
    return this.ownRuns.open ? [] : this.undecidedIds.splice(0);
  }

  /** A stored write was refused. `kind` is the status, or whatever else tells like refusals apart from others. */
  refused(
    write: Pick<Row, 'id' | 'strikes' | 'ordering_key'>,
    kind: unknown,
    detail: Detail,
    nowMs: number,
  ): RefusalVerdict {
    const latest = this.latest.get(write.id);
    const previous = latest?.kind === kind ? latest : undefined;
    const acceptedBefore = previous?.acceptedBefore ?? this.acceptedCount;
    if (previous === undefined) this.refusedShare += (1 - this.refusedShare) * SHARE.weight;
    // Bad writes that are sent again one after another must not pass for a run.
    const seemsBad = this.acceptedCount - acceptedBefore >= ACCEPTED_TO_SUSPECT;
    const runs = [this.ownRuns.of(kind, nowMs), this.sharedRuns.of(kind, nowMs)];
    if (!seemsBad) for (const run of runs) run.add(write.id);

    const run = runs.find(({ established }) => established);
    const isGateway = GATEWAY_STATUSES.has(kind);
    // A write with any status but a gateway's is not sent again just to confirm the refusal: a declined card, for
    // example, must not be charged a second time.
    const undecided = !isGateway && run === undefined && !seemsBad ? { runs, detail } : undefined;
    this.latest.set(write.id, { kind, acceptedBefore, atMs: nowMs, undecided });

    if (run !== undefined) {
      const isTest = write.ordering_key !== null && run.isTimeToTest(nowMs);
      return isTest ? { next: 'dead' } : { next: 'retry', strikes: write.strikes, inRun: true };
    }
    if (undecided !== undefined) this.undecidedIds = [...this.undecidedIds.slice(-MAX_REMEMBERED), write.id];
    if (!isGateway) return { next: undecided === undefined ? 'dead' : 'undecided' };
    const strikes = write.strikes + this.strikesFor(previous, nowMs);
    return strikes < DEAD_AT_STRIKES ? { next: 'retry', strikes, inRun: false } : { next: 'dead' };
  }

  /** For a write that was `undecided`: its refusal, and whether that is final. If it is not, the write is sent again. */
  takeVerdict(id: number): { readonly isFinal: boolean; readonly detail: Detail } | undefined {
    const refusal = this.latest.get(id);
    if (refusal?.undecided === undefined) return undefined;
    const { runs, detail } = refusal.undecided;
    this.latest.set(id, { ...refusal, undecided: undefined });
    return { isFinal: !runs.some(({ established }) => established), detail };
  }

  /** A stored write has been delivered. */
  delivered(id: number, nowMs: number): void {
    if (this.latest.delete(id)) this.overturnedAtMs = nowMs;
  }

  /** A write has been given up. If a person retries it, it starts afresh. */
  forget(id: number): void {
    this.latest.delete(id);
  }

  private strikesFor(previous: Refusal<Detail> | undefined, nowMs: number): number {
    if (nowMs - this.overturnedAtMs < UNRELIABLE_FOR_MS) return STRIKES.oneOfMany;
    if (previous === undefined || this.acceptedAtMs < previous.atMs) return STRIKES.alone;
    return this.refusedShare > SHARE.many ? STRIKES.oneOfMany : STRIKES.singledOut;
  }
}
