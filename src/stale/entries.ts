/** A cached value. */
export interface Entry {
  /** The value, encoded as plain data. */
  readonly text: string;
  readonly keptAtMs: number;
}

/** What an entry was made from. Dropping any one of its tags drops the entry. */
export interface Provenance {
  readonly tags: readonly string[];
  /** When the call that fetched the value began. */
  readonly sinceMs: number;
}

/** Where one operation's cached values are kept. No method throws or rejects. */
export interface Entries {
  /** The time, on the clock that entries are stamped with. */
  nowMs(): number;
  get(key: string): Entry | undefined | Promise<Entry | undefined>;
  set(key: string, entry: Entry, provenance: Provenance): void;
  drop(key: string): void | Promise<void>;
  dropTag(tag: string): void | Promise<void>;
}
