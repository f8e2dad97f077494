import { setImmediate as nextTurn } from 'node:timers/promises';
import * as v from 'valibot';
import { DEFAULTS } from '../config/defaults.ts';
import type { Duration } from '../config/duration.ts';
import { ConfigError } from '../config/error.ts';
import { count, duration, group, wrong } from '../config/fields.ts';
import { refuseOnWorkerd } from '../config/host.ts';
import { checkOptions } from '../config/resolve.ts';
import type { Guard } from '../runtime/guard/guard.ts';
import type { Backlog } from '../runtime/telemetry/backlog.ts';
import { type Attachment, Relays } from './relays.ts';
import type { Database, Steps } from './store/database.ts';
import { type DecisionResult, drop, reassign, retry } from './store/decisions.ts';
import {
  ENTRY_STATES,
  type EntryFilter,
  type IdRange,
  keysOf,
  list,
  newestId,
  nextRange,
  type OutboxEntry,
  rowOf,
} from './store/entries.ts';
import { type Keyed, rowLocks } from './store/locks.ts';
import type { Sizes } from './store/sizes.ts';
import { Store } from './store/store.ts';
import type { Row } from './store/tables.ts';

/** The options of an outbox. The limits hold for each dependency that uses it. */
export interface OutboxOptions {
  /** The most writes that it holds, with those that are dead or in doubt. */
  maxWrites?: number | undefined;
  /** The most that one write's arguments may take up, as text. */
  maxWriteBytes?: number | undefined;
  /** The most writes that one process drains in a second. */
  rate?: number | undefined;
  /** The wait after a write's first failed attempt, which doubles up to `max`. */
  backoff?: { initial?: Duration | undefined; max?: Duration | undefined } | undefined;
  /** How long the store may take over one change. */
  timeout?: Duration | undefined;
}

/** How many entries were changed, and how many were left alone for each reason. */
export interface Changed {
  readonly changed: number;
  /** Left alone because a process was sending them. */
  readonly sending: number;
  /**
   * Left alone because a later write with their ordering key has been sent, or may have been. `reassign` also counts
   * here the ordered writes that it would not move to another dependency. Absent if none were.
   */
  readonly overtaken?: number;
  /** Left alone because the other operation has a write with their idempotency key. Absent if none were. */
  readonly duplicate?: number;
}

/** A durable queue of writes, for `queue()` and `reconcile()`. Any number of operations and processes may share one. */
export interface Outbox {
  /** What it holds, by dependency and operation. */
  backlog(): Promise<Backlog[]>;
  /** The oldest entries that match: 100, unless `limit` says otherwise. */
  list(filter?: EntryFilter & { limit?: number | undefined }): Promise<OutboxEntry[]>;
  /**
   * Makes the entries that match due now, even those that are in doubt or dead. Retrying a dead letter would undo a
   * later write with its ordering key, so once such a write has been sent, the retry needs `force`.
   */
  retry(filter: EntryFilter & { force?: boolean | undefined }): Promise<Changed>;
  /** Hands the entries that match to another operation, as after a rename. Ordered writes need `force` to change dependency. */
  reassign(
    filter: EntryFilter & { force?: boolean | undefined },
    to: { dependency?: string | undefined; operation?: string | undefined },
  ): Promise<Changed>;
  /** Deletes the entries that match. No callback hears of it. */
  drop(filter: EntryFilter): Promise<Changed>;
  /** Stops draining, waits for the writes under way, and closes the store. */
  close(): Promise<void>;
}

const defaults = DEFAULTS.outbox;
const rateMessage = wrong('give the writes per second, above 0');
const schema = group(
  {
    maxWrites: v.optional(count(1, 1e9), defaults.maxWrites),
    maxWriteBytes: v.optional(count(1, 1e8), defaults.maxWriteBytes),
    rate: v.optional(v.pipe(v.number(rateMessage), v.gtValue(0, rateMessage), v.finite(rateMessage)), defaults.rate),
    backoff: v.optional(
      group(
        {
          initial: v.optional(duration(), defaults.backoff.initial),
          max: v.optional(duration(), defaults.backoff.max),
        },
        "{ initial: '1s', max: '1m' }",
      ),
      {},
    ),
    timeout: v.optional(duration(), defaults.timeout),
  },
  '{ rate: 50 }',
);

const text = v.optional(v.string(wrong('give text')));
const filterEntries = {
  id: v.optional(count(1, Number.MAX_SAFE_INTEGER)),
  dependency: text,
  operation: text,
  state: v.optional(v.picklist(ENTRY_STATES, wrong(`give one of ${ENTRY_STATES.join(', ')}`))),
  idempotencyKey: text,
  orderingKey: text,
};
const filterSchema = group(filterEntries, "{ state: 'dead' }");
const forceSchema = group(
  { ...filterEntries, force: v.optional(v.boolean(wrong('give true or false'))) },
  '{ id: 17 }',
);
const name = v.optional(v.pipe(v.string(wrong('give a name')), v.nonEmpty(wrong('give a name'))));
const targetSchema = group({ dependency: name, operation: name }, "{ operation: 'charge' }");
const listSchema = group(
  { ...filterEntries, limit: v.optional(count(1, Number.MAX_SAFE_INTEGER), 100) },
  "{ state: 'dead' }",
);

/** A search goes through this many entries at a time, so that it holds up the event loop only briefly. */
const PAGE_LENGTH = 5000;
const CHANGES_AT_ONCE = 50;
const ORPHANED = 'it is orphaned: no running process declares its operation; if that was renamed, reassign it';

/** One kind of change that a person can make to entries. */
interface Decision {
  /** The locks that it needs besides the entry's own. */
  moreLocks?(entry: Keyed): string[];
  apply(row: Row, sizes: Sizes): Steps<DecisionResult>;
}

/** An outbox on either database. */
export class StoredOutbox implements Outbox {
  private readonly store: Store;
  private readonly relays: Relays;
  private closing: Promise<void> | undefined;

  /** `maker` names the function that the user called, for messages. */
  constructor(maker: string, options: OutboxOptions, open: (timeoutMs: number) => Database) {
    refuseOnWorkerd(maker, 'have the fallback send the write to a queue instead');
    const settings = checkOptions(maker, schema, options);
    this.store = new Store(open(Math.ceil(settings.timeout)), settings.timeout);
    this.relays = new Relays(this.store, settings);
  }

  /** The part of the outbox that serves a dependency. */
  attach(guard: Guard): Attachment {
    return this.relays.attach(guard);
  }

  backlog(): Promise<Backlog[]> {
    return this.relays.backlog();
  }

  async list(options: Parameters<Outbox['list']>[0] = {}): Promise<OutboxEntry[]> {
    const { limit, ...filter } = checkOptions('list()', listSchema, options);
    const entries: OutboxEntry[] = [];
    for await (const range of this.ranges(filter)) {
      entries.push(...(await this.store.read(() => list(filter, range, limit - entries.length))));
      if (entries.length === limit) break;
    }
    const orphans = entries.length === 0 ? [] : (await this.backlog()).filter(({ orphaned }) => orphaned);
    return entries.map((entry) =>
      isOrphaned(entry, orphans) ? { ...entry, orphaned: true, problem: ORPHANED } : entry,
    );
  }

  async retry(options: Parameters<Outbox['retry']>[0]): Promise<Changed> {
    const { force = false, ...filter } = checkOptions('retry()', forceSchema, options);
    return this.decide('retry()', filter, { apply: (row) => retry(row, force) });
  }

  async drop(filter: EntryFilter): Promise<Changed> {
    return this.decide('drop()', checkOptions('drop()', filterSchema, filter), { apply: drop });
  }

  async reassign(...[options, target]: Parameters<Outbox['reassign']>): Promise<Changed> {
    const { force = false, ...filter } = checkOptions('reassign()', forceSchema, options);
    const to = checkOptions('reassign()', targetSchema, target);
    if (
      (to.dependency ?? to.operation) === undefined ||
      (filter.id ?? filter.dependency ?? filter.operation) === undefined
    ) {
      throw new ConfigError(
        "reassign(): give the old name and the new, as in reassign({ operation: 'pay' }, { operation: 'charge' })",
      );
    }
    const renamed = ({ dependency, operation }: Keyed): Pick<Row, 'dependency' | 'operation'> => ({
      dependency: to.dependency ?? dependency,
      operation: to.operation ?? operation,
    });
    return this.decide('reassign()', filter, {
      moreLocks: (entry) => rowLocks({ ...entry, ...renamed(entry) }),
      apply: (row, sizes) => reassign(row, renamed(row), force, sizes),
    });
  }

  close(): Promise<void> {
    this.closing ??= this.relays.stop().then(() => this.store.close());
    return this.closing;
  }

  private async decide(method: string, filter: EntryFilter, decision: Decision): Promise<Changed> {
    // `{ id: entry?.id }` must not come to mean every entry.
    const missing = Object.entries(filter).find(([, value]) => value === undefined)?.[0];
    if (missing !== undefined)
      throw new ConfigError(`${method}: ${missing} is undefined; give a value or leave it out`);

    // Find every match before changing any. Dropping one write makes the next with its ordering key `waiting`, and a
    // filter on that state would then match it too.
    const entries: (Keyed & Pick<Row, 'id'>)[] = [];
    for await (const range of this.ranges(filter))
      entries.push(...(await this.store.read(() => keysOf(filter, range))));
    const total: { -readonly [Key in keyof Changed]: Changed[Key] } = { changed: 0, sending: 0 };
    for (let from = 0; from < entries.length; from += CHANGES_AT_ONCE) {
      const results = entries
        .slice(from, from + CHANGES_AT_ONCE)
        .map((entry) => this.decideOne(entry, filter, decision));
      for (const result of await Promise.all(results))
        if (result !== undefined) total[result] = (total[result] ?? 0) + 1;
    }
    this.relays.wake();
    return total;
  }

  /** Resolves to undefined if the entry no longer matches. */
  private decideOne(
    entry: Keyed & Pick<Row, 'id'>,
    filter: EntryFilter,
    decision: Decision,
  ): Promise<keyof Changed | undefined> {
    const { id, dependency, operation } = entry;
    return this.store.write([...rowLocks(entry), ...(decision.moreLocks?.(entry) ?? [])], function* (sizes) {
      const row = yield* rowOf(id, { ...filter, dependency, operation });
      if (row === undefined) return undefined;
      return row.shown === 'sending' ? 'sending' : yield* decision.apply(row, sizes);
    });
  }

  /** The entries that are there now, a page at a time. Writes that are queued meanwhile are left out. */
  private async *ranges({ id }: EntryFilter): AsyncGenerator<IdRange> {
    const lastId = id ?? (await this.store.read(newestId));
    let range: IdRange | undefined = [0, id === undefined ? 0 : id - 1];
    while (true) {
      const afterId: number = range[1];
      range = await this.store.read(() => nextRange(afterId, PAGE_LENGTH, lastId));
      if (range === undefined) return;
      yield range;
      await nextTurn();
    }
  }
}

function isOrphaned({ dependency, operation, state }: OutboxEntry, orphans: readonly Backlog[]): boolean {
  const isPending = state === 'waiting' || state === 'behind' || state === 'reporting';
  return isPending && orphans.some((each) => each.dependency === dependency && each.operation === operation);
}
