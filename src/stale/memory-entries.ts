import { LRUCache } from 'lru-cache';
import type { Clock } from '../config/options.ts';
import type { Entries, Entry, Provenance } from './entries.ts';

/** Cached values in this process's memory. The least recently used is evicted first. */
export class MemoryEntries implements Entries {
  private readonly clock: Clock;
  private readonly maxEntries: number;
  private readonly cache: LRUCache<string, Entry & Pick<Provenance, 'tags'>>;
  private readonly keysByTag = new Map<string, Set<string>>();

  constructor(clock: Clock, { maxEntries, maxBytes }: { maxEntries: number; maxBytes: number }) {
    this.clock = clock;
    this.maxEntries = maxEntries;
    this.cache = new LRUCache({
      maxSize: maxBytes,
      sizeCalculation: ({ text }) => Buffer.byteLength(text),
      dispose: ({ tags }, key) => this.untag(key, tags),
    });
  }

  nowMs(): number {
    return this.clock.now();
  }

  get(key: string): Entry | undefined {
    return this.cache.get(key);
  }

  set(key: string, entry: Entry, { tags }: Provenance): void {
    this.cache.set(key, { ...entry, tags });
    for (const tag of tags) this.keysByTag.set(tag, (this.keysByTag.get(tag) ?? new Set<string>()).add(key));
    // The cache's own `max` option would allocate the memory for every entry at once.
    if (this.cache.size > this.maxEntries) this.cache.pop();
  }

  drop(key: string): void {
    this.cache.delete(key);
  }

  dropTag(tag: string): void {
    for (const key of this.keysByTag.get(tag) ?? []) this.drop(key);
  }

  private untag(key: string, tags: readonly string[]): void {
    for (const tag of tags) {
      const keys = this.keysByTag.get(tag);
      if (keys?.delete(key) && keys.size === 0) this.keysByTag.delete(tag);
    }
  }
}
