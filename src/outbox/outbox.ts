import { setImmediate as nextTurn } from 'node:timers/promises';
import * as v from 'valibot';
import { DEFAULTS } from '../config/defaults.ts';
import type { Duration } from '../config/duration.ts';
import { ConfigError } from '../config/error.ts';
import { count, duration, group, wrong } from '../config/fields.ts';
import { checkOptions } from '../config/resolve.ts';
import type { Guard } from '../runtime/guard/guard.ts';
import type { Backlog } from '../runtime/telemetry/backlog.ts';
import type { Database } from './database.ts';
import {
  backlog,
  type Changed,
  change,
  ENTRY_STATES,
  type EntryFilter,
  type IdRange,
  idsOf,
  list,
  newestId,
  nextRange,
  type OutboxEntry,
} from './entries.ts';
import { Relay } from './relay.ts';
import type { OutboxSettings } from './settings.ts';
import { Store } from './store.ts';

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

/** A durable queue of writes, for `queue()` and `reconcile()`. Any number of operations and processes may share one. */
export interface Outbox {
  /** What it holds, by dependency and operation. */
  backlog(): Promise<Backlog[]>;
  /** The oldest entries that match: 100, unless `limit` says otherwise. */
  list(filter?: EntryFilter & { limit?: number | undefined }): Promise<OutboxEntry[]>;
  /** Has the entries that match sent as soon as may be, even those that are in doubt or dead. */
  retry(filter: EntryFilter): Promise<Changed>;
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
const listSchema = group(
  { ...filterEntries, limit: v.optional(count(1, Number.MAX_SAFE_INTEGER), 100) },
  "{ state: 'dead' }",
);

/** A search goes through this many entries at a time, so that it holds up the event loop only briefly. */
const STRETCH = 5000;
const CHANGES_AT_ONCE = 50;

/** An outbox on either database. */
export class StoredOutbox implements Outbox {
  private readonly settings: OutboxSettings;
  private readonly store: Store;
  private readonly relays = new Map<string, Relay>();
  private closing: Promise<void> | undefined;

  /** `maker` names the function that the user called, for messages. */
  constructor(maker: string, options: OutboxOptions, open: (timeoutMs: number) => Database) {
    this.settings = checkOptions(maker, schema, options);
    this.store = new Store(open(Math.ceil(this.settings.timeout)), this.settings.timeout);
  }

  /** The part of the outbox that serves a dependency. */
  relayOf(guard: Guard): Relay {
    let relay = this.relays.get(guard.name);
    if (relay === undefined || (relay.guard !== guard && relay.guard.closed)) {
      relay = new Relay(guard, this.store, this.settings);
      this.relays.set(guard.name, relay);
      guard.attach(relay);
    }
    if (relay.guard === guard) return relay;
    throw new ConfigError(`${guard.name}: another dependency of this name uses the outbox; make it once and share it`);
  }

  backlog(): Promise<Backlog[]> {
    return this.store.read(() => backlog(undefined));
  }

  async list(options: Parameters<Outbox['list']>[0] = {}): Promise<OutboxEntry[]> {
    const { limit, ...filter } = checkOptions('list()', listSchema, options);
    const entries: OutboxEntry[] = [];
    for await (const range of this.ranges(filter)) {
      entries.push(...(await this.store.read(() => list(filter, range, limit - entries.length))));
      if (entries.length === limit) break;
    }
    return entries;
  }

  retry(filter: EntryFilter): Promise<Changed> {
    return this.change('retry', filter);
  }

  drop(filter: EntryFilter): Promise<Changed> {
    return this.change('drop', filter);
  }

  close(): Promise<void> {
    this.closing ??= Promise.all([...this.relays.values()].map((relay) => relay.stop())).then(() => this.store.close());
    return this.closing;
  }

  private async change(action: 'retry' | 'drop', given: EntryFilter): Promise<Changed> {
    const filter = checkOptions(`${action}()`, filterSchema, given);
    // `{ id: entry?.id }` must not come to mean every entry.
    const missing = Object.entries(given).find(([, value]) => value === undefined)?.[0];
    if (missing !== undefined)
      throw new ConfigError(`${action}(): ${missing} is undefined; give a value or leave it out`);

    // All are found first: dropping one write makes the next of its key `waiting`, and that one was not asked for.
    const ids: number[] = [];
    for await (const range of this.ranges(filter)) ids.push(...(await this.store.read(() => idsOf(filter, range))));
    const total = { changed: 0, sending: 0 };
    for (let from = 0; from < ids.length; from += CHANGES_AT_ONCE) {
      const some = ids.slice(from, from + CHANGES_AT_ONCE);
      const results = await Promise.all(
        some.map((id) => this.store.write((sizes) => change(action, id, filter, sizes))),
      );
      for (const result of results) if (result !== undefined) total[result]++;
    }
    this.relays.forEach((relay) => void relay.wake());
    return total;
  }

  /** The entries that are there now, in stretches. Writes that are queued meanwhile are left out. */
  private async *ranges({ id }: EntryFilter): AsyncGenerator<IdRange> {
    const lastId = id ?? (await this.store.read(newestId));
    let range: IdRange | undefined = [0, id === undefined ? 0 : id - 1];
    while (true) {
      const afterId: number = range[1];
      range = await this.store.read(() => nextRange(afterId, STRETCH, lastId));
      if (range === undefined) return;
      yield range;
      await nextTurn();
    }
  }
}
