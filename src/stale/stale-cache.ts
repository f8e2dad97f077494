import type { Guard } from '../runtime/guard/guard.ts';
import { decode, encode, NotPlainData } from '../runtime/platform/plain-data.ts';
import type { Entries } from './entries.ts';
import { CacheKeys, type KeySettings } from './keys.ts';
import { MemoryEntries } from './memory-entries.ts';
import { type CacheStore, SharedEntries } from './shared-entries.ts';

interface CacheSettings extends KeySettings {
  readonly maxAge: number;
  readonly maxEntries: number;
  readonly maxBytes: number;
  readonly store?: CacheStore | undefined;
}

/** One call's access to its entry. It must be closed. */
export interface OpenEntry {
  /** The call's work is reading this HTTP path. */
  dependsOn(path: string): void;
  read(): Promise<{ value: unknown; ageMs: number } | undefined>;
  keep(value: unknown): void;
  drop(): void;
  close(): void;
}

/** A call in flight. It is `outdated` once something newer has changed its entry, and may then no longer keep a value. */
interface InFlightCall {
  readonly tags: Set<string>;
  outdated: boolean;
}

/** The last good values of one operation. No failure of its store reaches a caller. */
export class StaleCache {
  private readonly guard: Guard;
  private readonly operation: string;
  private readonly settings: CacheSettings;
  private readonly keys: CacheKeys;
  private readonly entries: Entries;
  /** The calls in flight for each key, oldest first. */
  private readonly readers = new Map<string, Set<InFlightCall>>();

  constructor(guard: Guard, operation: string, settings: CacheSettings) {
    const { store, maxAge } = settings;
    this.guard = guard;
    this.operation = operation;
    this.settings = settings;
    this.keys = new CacheKeys(guard, operation, settings);
    this.entries =
      store === undefined
        ? new MemoryEntries(guard.clock, settings)
        : new SharedEntries(store, guard.clock, maxAge, (error) => this.storeFailed(error));
  }

  /** Begins a call. Returns undefined if its scope names nobody, and throws if its arguments are not plain data. */
  open(args: unknown[]): OpenEntry | undefined {
    const { key, everyone } = this.keys.of(args);
    if (key === undefined) return undefined;
    const sinceMs = this.entries.nowMs();
    const reader = { tags: new Set(everyone === undefined ? [] : [everyone]), outdated: false };
    const readers = (this.readers.get(key) ?? new Set()).add(reader);
    this.readers.set(key, readers);
    return {
      dependsOn: (path) => {
        for (const tag of this.keys.ofPathAndParents(path)) reader.tags.add(tag);
      },
      read: () => this.read(key),
      keep: (value) => {
        if (reader.outdated) return;
        // A slower call that began earlier must not overwrite this value.
        for (const other of readers) {
          if (other === reader) break;
          other.outdated = true;
        }
        this.keep(key, value, [...reader.tags], sinceMs);
      },
      drop: () => void this.drop(key),
      close: () => {
        readers.delete(reader);
        if (readers.size === 0) this.readers.delete(key);
      },
    };
  }

  /** Drops the caller's entry for these arguments. Outside any scope, as in a background job, it drops everyone's. */
  async invalidate(args: unknown[]): Promise<void> {
    const { key, everyone } = this.keys.of(args);
    await (key === undefined ? this.dropTag(everyone as string) : this.drop(key));
  }

  /** The service has deleted what is at this HTTP path. */
  onDelete(path: string): void {
    void this.dropTag(this.keys.ofPath(path));
  }

  private drop(key: string): void | Promise<void> {
    for (const reader of this.readers.get(key) ?? []) reader.outdated = true;
    return this.entries.drop(key);
  }

  private dropTag(tag: string): void | Promise<void> {
    for (const readers of this.readers.values()) {
      for (const reader of readers) reader.outdated ||= reader.tags.has(tag);
    }
    return this.entries.dropTag(tag);
  }

  private keep(key: string, value: unknown, tags: readonly string[], sinceMs: number): void {
    const { entries, settings } = this;
    try {
      const text = encode(value, 'result');
      if (Buffer.byteLength(text) > settings.maxBytes) {
        throw new NotPlainData(`it is larger than maxBytes (${settings.maxBytes})`);
      }
      entries.set(key, { text, keptAtMs: Math.floor(entries.nowMs()) }, { tags, sinceMs });
    } catch (error) {
      const culprit = `keeping a value of ${this.operation} for stale()`;
      this.guard.warn(culprit, `${(error as Error).message}; return plain data`);
      // The older value is now known to be out of date.
      void entries.drop(key);
    }
  }

  private async read(key: string): ReturnType<OpenEntry['read']> {
    const entry = await this.entries.get(key);
    if (entry === undefined) return undefined;
    const ageMs = Math.max(0, Math.floor(this.entries.nowMs()) - entry.keptAtMs);
    try {
      return ageMs <= this.settings.maxAge ? { value: decode(entry.text), ageMs } : undefined;
    } catch (error) {
      this.storeFailed(error);
      return undefined;
    }
  }

  private storeFailed(error: unknown): void {
    this.guard.warn(`the stale() store of ${this.operation}`, error);
  }
}
