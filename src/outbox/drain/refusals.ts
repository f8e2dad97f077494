import { LRUCache } from 'lru-cache';

/** A proxy, or a server without the route, answers these to any write. So even one of them needs confirming. */
const GATEWAY_STATUSES: ReadonlySet<unknown> = new Set([403, 404, 405]);
/**
 * A run is this many different writes refused with the same status, with none accepted in between. It suggests that the
 * upstream is at fault.
 */
const RUN_LENGTH = { gateway: 3, other: 5 };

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

/** Different writes that were refused alike, with none accepted since the first. */
interface Run {
  readonly beganAtMs: number;
  readonly length: number;
  writes: number;
}

/** The latest refusal of one write. */
interface Refusal<Detail> {
  readonly atMs: number;
  /** Set while it is not known whether the refusal is part of a run. */
  readonly undecided: { readonly run: Run; readonly detail: Detail } | undefined;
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
  private readonly runs = new Map<unknown, Run>();
  private readonly latest = new LRUCache<number, Refusal<Detail>>({
    maxSize: MAX_REMEMBERED,
    sizeCalculation: () => 1,
  });
  private undecidedIds: number[] = [];
  /** When the latest write that was accepted had been sent. */
  private acceptedAtMs = Number.NEGATIVE_INFINITY;
  private refusedShare = 0;
  /** When a write that had been refused was last accepted. */
  private overturnedAtMs = Number.NEGATIVE_INFINITY;

  /** A write was accepted, live or from the outbox. Returns the ids of the writes whose verdict that settles. */
  accepted(sentAtMs: number): number[] {
    this.acceptedAtMs = Math.max(this.acceptedAtMs, sentAtMs);
    this.refusedShare *= 1 - SHARE.weight;
    // A write that was already under way when the refusals began says nothing about the upstream since.
    for (const [kind, run] of this.runs) if (sentAtMs >= run.beganAtMs) this.runs.delete(kind);
    return this.runs.size === 0 ? this.undecidedIds.splice(0) : [];
  }

  /** A stored write was refused. `kind` is the status, or whatever else tells like refusals apart from others. */
  refused(write: { id: number; strikes: number }, kind: unknown, detail: Detail, nowMs: number): RefusalVerdict {
    const previous = this.latest.get(write.id);
    if (previous === undefined) this.countFirstRefusal(kind, nowMs);
    const run = this.runs.get(kind);
    const inRun = run !== undefined && run.writes >= run.length;
    const isGateway = GATEWAY_STATUSES.has(kind);
    // A write with any status but a gateway's is not sent again just to confirm the refusal: a declined card, for
    // example, must not be charged a second time.
    const undecided = !isGateway && !inRun && previous === undefined ? { run: run as Run, detail } : undefined;
    this.latest.set(write.id, { atMs: nowMs, undecided });

    if (inRun) return { next: 'retry', strikes: write.strikes, inRun };
    if (undecided !== undefined) this.undecidedIds = [...this.undecidedIds.slice(-MAX_REMEMBERED), write.id];
    if (!isGateway) return { next: undecided === undefined ? 'dead' : 'undecided' };
    const strikes = write.strikes + this.strikesFor(previous, nowMs);
    return strikes < DEAD_AT_STRIKES ? { next: 'retry', strikes, inRun } : { next: 'dead' };
  }

  /** For a write that was `undecided`: its refusal, and whether that is final. If it is not, the write is sent again. */
  takeVerdict(id: number): { readonly isFinal: boolean; readonly detail: Detail } | undefined {
    const refusal = this.latest.get(id);
    if (refusal?.undecided === undefined) return undefined;
    const { run, detail } = refusal.undecided;
    this.latest.set(id, { atMs: refusal.atMs, undecided: undefined });
    return { isFinal: run.writes < run.length, detail };
  }

  /** A stored write has been delivered. */
  delivered(id: number, nowMs: number): void {
    if (this.latest.delete(id)) this.overturnedAtMs = nowMs;
  }

  /** A write has been given up. If a person retries it, it starts afresh. */
  forget(id: number): void {
    this.latest.delete(id);
  }

  private countFirstRefusal(kind: unknown, nowMs: number): void {
    const length = GATEWAY_STATUSES.has(kind) ? RUN_LENGTH.gateway : RUN_LENGTH.other;
    const run = this.runs.get(kind) ?? { beganAtMs: nowMs, length, writes: 0 };
    run.writes++;
    this.runs.set(kind, run);
    this.refusedShare += (1 - this.refusedShare) * SHARE.weight;
  }

  private strikesFor(previous: Refusal<Detail> | undefined, nowMs: number): number {
    if (nowMs - this.overturnedAtMs < UNRELIABLE_FOR_MS) return STRIKES.oneOfMany;
    if (previous === undefined || this.acceptedAtMs < previous.atMs) return STRIKES.alone;
    return this.refusedShare > SHARE.many ? STRIKES.oneOfMany : STRIKES.singledOut;
  }
}
