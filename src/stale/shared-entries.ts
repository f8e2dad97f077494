import { LRUCache } from 'lru-cache';
import { DEFAULTS } from '../config/defaults.ts';
import type { Clock } from '../config/options.ts';
import { epochMs } from '../runtime/platform/system-clock.ts';
import { isThenable, within } from '../runtime/platform/within.ts';
import type { Entries, Entry, Provenance } from './entries.ts';
import { hash } from './keys.ts';

/** Where a stale cache keeps its values, as text. Keyv fits as it is. */
export interface CacheStore {
  get(key: string): unknown;
  set(key: string, value: string, ttlMs: number): unknown;
  delete(key: string): unknown;
}

// The format's version is in each key, so two versions never meet. Everything expires after `maxAge`.
/** `<time kept> <encoded value>`. */
const entryKey = (key: string): string => `switchgear:stale:1:${key}`;
/** The entry's `Provenance` as JSON, with hashed tags. An entry with no tags has none. */
const tagsKey = (key: string): string => `switchgear:stale-tags:1:${key}`;
/** A tombstone: the time at which a tag was dropped. A store can't list a tag's entries, so readers look for this. */
const droppedKey = (tagHash: string): string => `switchgear:stale-dropped:1:${tagHash}`;
/** Written only to find out whether the store is answering. */
const PROBE_KEY = 'switchgear:stale-probe:1';

/** With this many requests unanswered, a store is taken to be down, and is given no more values. */
const MAX_PENDING = 1000;
const MAX_UNSENT_DROPS = 10_000;
const RESEND_MS = 1000;

/** A drop that the store has not confirmed. */
interface Drop {
  readonly atMs: number;
  send(): unknown;
}

/** Cached values in a store that several processes may share. A store that is slow or broken counts as a miss. */
export class SharedEntries implements Entries {
  private readonly store: CacheStore;
  private readonly clock: Clock;
  private readonly ttlMs: number;
  private readonly onError: (error: unknown) => void;
  /** This process's latest drops, by store key. This process honours them even if the store never got them. */
  private readonly drops = new LRUCache<string, Drop>({ maxSize: MAX_UNSENT_DROPS, sizeCalculation: () => 1 });
  private pending = 0;

  constructor(store: CacheStore, clock: Clock, maxAgeMs: number, onError: (error: unknown) => void) {
    this.store = store;
    this.clock = clock;
    this.ttlMs = Math.ceil(maxAgeMs);
    this.onError = onError;
  }

  /** Processes that share a store have only the time of day in common. */
  nowMs(): number {
    return epochMs(this.clock);
  }

  async get(key: string): Promise<Entry | undefined> {
    if (this.pending >= MAX_PENDING) return undefined;
    try {
      return await within(this.clock, DEFAULTS.stale.storeWaitMs, this.lookUp(key));
    } catch (error) {
      this.onError(error);
      return undefined;
    }
  }

  set(key: string, { text, keptAtMs }: Entry, { tags, sinceMs }: Provenance): void {
    if (this.pending >= MAX_PENDING) return;
    const { store, ttlMs } = this;
    // The tags are sent first, so that a store that applies writes in order has them before the value.
    if (tags.length > 0) {
      const provenance = JSON.stringify({ tags: tags.map((tag) => hash(tag)), sinceMs });
      // A value with no tags would outlive a DELETE.
      void this.succeeds(() => store.set(tagsKey(key), provenance, ttlMs)).then((stored) =>
        stored ? undefined : this.drop(key),
      );
    }
    void this.succeeds(() => store.set(entryKey(key), `${keptAtMs} ${text}`, ttlMs));
    const drop = this.drops.peek(entryKey(key));
    // The new value must not be deleted by a drop that is still being sent, nor hidden by one of the same millisecond.
    if (drop !== undefined) this.drops.set(entryKey(key), { atMs: Math.min(drop.atMs, keptAtMs - 1), send: () => {} });
  }

  drop(key: string): Promise<void> {
    return this.sendDrop(entryKey(key), async () => {
      // False may mean that there was no such key, or that Keyv has swallowed an error.
      return (await this.store.delete(entryKey(key))) !== false || this.setAndCheck(PROBE_KEY, '1');
    });
  }

  dropTag(tag: string): Promise<void> {
    const [key, atMs] = [droppedKey(hash(tag)), String(this.nowMs())];
    return this.sendDrop(key, () => this.setAndCheck(key, atMs));
  }

  private async lookUp(key: string): Promise<Entry | undefined> {
    const [stored, provenance] = await Promise.all([entryKey(key), tagsKey(key)].map((each) => this.read(each)));
    if (typeof stored !== 'string') return undefined;
    const space = stored.indexOf(' ');
    const entry = { keptAtMs: Number(stored.slice(0, space)), text: stored.slice(space + 1) };
    const { tags, sinceMs }: Provenance = typeof provenance === 'string' ? JSON.parse(provenance) : { tags: [] };
    const tombstones = tags.map(droppedKey);
    const droppedAtMs = await Promise.all(tombstones.map((each) => this.read(each)));
    const wasDropped =
      this.droppedSince(entryKey(key), entry.keptAtMs) ||
      tombstones.some((each, index) => Number(droppedAtMs[index] ?? 0) >= sinceMs || this.droppedSince(each, sinceMs));
    return wasDropped ? undefined : entry;
  }

  private droppedSince(storeKey: string, sinceMs: number): boolean {
    return (this.drops.get(storeKey)?.atMs ?? Number.NEGATIVE_INFINITY) >= sinceMs;
  }

  /** Resolves when the store has confirmed the drop, or has had `storeWaitMs` to. */
  private async sendDrop(storeKey: string, send: () => unknown): Promise<void> {
    const drop = { atMs: this.nowMs(), send };
    this.drops.set(storeKey, drop);
    await within(this.clock, DEFAULTS.stale.storeWaitMs, this.keepSending(storeKey, drop)).catch(this.onError);
  }

  /** Other processes would serve the old value, so a drop that fails is sent again until that value has expired. */
  private async keepSending(storeKey: string, drop: Drop): Promise<void> {
    const { clock } = this;
    if (this.drops.peek(storeKey) !== drop || this.nowMs() - drop.atMs > this.ttlMs) return;
    if (this.pending < MAX_UNSENT_DROPS && (await this.succeeds(drop.send))) return;
    clock.wakeAt(clock.now() + RESEND_MS, () => void this.keepSending(storeKey, drop)).keepAlive(false);
  }

  /** Stores a value, and resolves to whether the key can then be read. */
  private async setAndCheck(storeKey: string, value: string): Promise<boolean> {
    return (await this.store.set(storeKey, value, this.ttlMs)) !== false && (await this.store.get(storeKey)) != null;
  }

  private read(storeKey: string): unknown {
    return this.counted(this.store.get(storeKey));
  }

  /** A change fails if it throws or gives false, which is how Keyv reports an error by default. */
  private async succeeds(change: () => unknown): Promise<boolean> {
    try {
      return (await this.counted(change())) !== false;
    } catch (error) {
      this.onError(error);
      return false;
    }
  }

  private counted(answer: unknown): unknown {
    if (!isThenable(answer)) return answer;
    this.pending++;
    return Promise.resolve(answer).finally(() => this.pending--);
  }
}
