import { createHash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { DEFAULTS } from '../config/defaults.ts';
import type { Guard } from '../runtime/guard/guard.ts';
import { decode, encode, NotPlainData } from '../runtime/platform/plain-data.ts';
import { epochMs } from '../runtime/platform/system-clock.ts';
import { isThenable, within } from '../runtime/platform/within.ts';

/** Where a stale cache keeps its values, as text. Keyv fits as it is. */
export interface CacheStore {
  get(key: string): unknown;
  set(key: string, value: string, ttlMs: number): unknown;
  delete(key: string): unknown;
}

/** One call's hold on the entry for its arguments. */
export interface Slot {
  read(): Promise<{ value: unknown; ageMs: number } | undefined>;
  keep(value: unknown): void;
  drop(): void;
  close(): void;
}

interface CacheSettings {
  readonly maxAge: number;
  readonly maxEntries: number;
  readonly maxBytes: number;
  readonly key?: ((...args: unknown[]) => unknown) | undefined;
  readonly store?: CacheStore | undefined;
}

/** The calls in flight for one key. A call that began earlier than the latest to write must not undo its work. */
interface Race {
  calls: number;
  begun: number;
  written: number;
}

/** An entry is `<time kept> <encoded value>`. The format's version is in the key, so two versions never meet. */
const KEY_PREFIX = 'switchgear:stale:1:';

/** Past this many unanswered requests, a store is taken to be down and is spared more. */
const MAX_PENDING = 1000;

/** The last good values of one operation. No failure of its store reaches a caller. */
export class StaleCache {
  private readonly guard: Guard;
  private readonly operation: string;
  private readonly settings: CacheSettings;
  private readonly store: CacheStore;
  private readonly races = new Map<string, Race>();
  /** What sets this operation's keys apart from all others in a shared store. */
  private readonly scope: string;
  private pending = 0;

  constructor(guard: Guard, operation: string, settings: CacheSettings) {
    this.guard = guard;
    this.operation = operation;
    this.settings = settings;
    this.scope = JSON.stringify([guard.name, guard.origin, operation]);
    this.store = settings.store ?? memoryStore(settings);
  }

  /** Begins a call. It throws if the arguments can't be told from all others. */
  open(args: unknown[]): Slot {
    const key = this.keyOf(args);
    const race = this.races.get(key) ?? { calls: 0, begun: 0, written: 0 };
    const turn = ++race.begun;
    race.calls++;
    this.races.set(key, race);
    const write = (entry: () => string | undefined): void => {
      if (turn < race.written) return;
      race.written = turn;
      void this.change(key, entry());
    };
    return {
      read: () => this.read(key),
      keep: (value) => write(() => this.entryOf(value)),
      drop: () => write(() => undefined),
      close: () => {
        if (--race.calls === 0) this.races.delete(key);
      },
    };
  }

  private keyOf(args: unknown[]): string {
    const { guard, operation, settings } = this;
    const key = settings.key === undefined ? args : settings.key(...args);
    try {
      if (key === undefined) throw new NotPlainData('it is undefined');
      // A hash, so that a token among the arguments is not written to a shared store.
      const hash = createHash('sha256').update(this.scope);
      return KEY_PREFIX + hash.update(encode(key, 'argument')).digest('base64url');
    } catch (error) {
      const problem = `${settings.key ? 'its key' : 'its arguments'} can't tell calls apart: ${(error as Error).message}`;
      throw new TypeError(
        `${guard.name}: ${operation}: ${problem}; pick plain data, as in stale({ key: (user) => user.id })`,
      );
    }
  }

  /** Undefined for a value that can't be kept, which then displaces the older one: that is known to be out of date. */
  private entryOf(value: unknown): string | undefined {
    const { guard, settings } = this;
    try {
      const entry = `${Math.floor(this.nowMs())} ${encode(value, 'result')}`;
      if (Buffer.byteLength(entry) <= settings.maxBytes) return entry;
      throw new NotPlainData(`it is larger than maxBytes (${settings.maxBytes})`);
    } catch (error) {
      guard.warn(`keeping a value of ${this.operation} for stale()`, `${(error as Error).message}; return plain data`);
      return undefined;
    }
  }

  private async change(key: string, entry: string | undefined): Promise<void> {
    // A drop is worth more than a value: without it, something deleted would be served.
    if (this.pending >= MAX_PENDING * (entry === undefined ? 10 : 1)) return;
    const { store, settings } = this;
    try {
      await this.counted(entry === undefined ? store.delete(key) : store.set(key, entry, Math.ceil(settings.maxAge)));
    } catch (error) {
      this.storeFailed(error);
    }
  }

  private async read(key: string): ReturnType<Slot['read']> {
    const { guard, settings, store } = this;
    if (this.pending >= MAX_PENDING) return undefined;
    try {
      const entry = await within(guard.clock, DEFAULTS.stale.storeWaitMs, this.counted(store.get(key)));
      if (typeof entry !== 'string') return undefined;
      const space = entry.indexOf(' ');
      const ageMs = Math.max(0, Math.floor(this.nowMs()) - Number(entry.slice(0, space)));
      return ageMs <= settings.maxAge ? { value: decode(entry.slice(space + 1)), ageMs } : undefined;
    } catch (error) {
      this.storeFailed(error);
      return undefined;
    }
  }

  private counted(answer: unknown): unknown {
    if (!isThenable(answer)) return answer;
    this.pending++;
    return Promise.resolve(answer).finally(() => this.pending--);
  }

  /** Processes that share a store have only the time of day in common. Within one, time is monotonic. */
  private nowMs(): number {
    const { clock } = this.guard;
    return this.settings.store === undefined ? clock.now() : epochMs(clock);
  }

  private storeFailed(error: unknown): void {
    this.guard.warn(`the stale() store of ${this.operation}`, error);
  }
}

function memoryStore({ maxEntries, maxBytes }: CacheSettings): CacheStore {
  const cache = new LRUCache<string, string>({
    maxSize: maxBytes,
    sizeCalculation: (entry) => Buffer.byteLength(entry),
  });
  return {
    get: (key) => cache.get(key),
    set(key, entry): void {
      // Its own `max` would take the memory for every entry at once.
      if (cache.set(key, entry).size > maxEntries) cache.pop();
    },
    delete: (key) => void cache.delete(key),
  };
}
