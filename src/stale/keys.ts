import { createHash } from 'node:crypto';
import type { Guard } from '../runtime/guard/guard.ts';
import { encode, NotPlainData } from '../runtime/platform/plain-data.ts';

/** The options of `stale()` that decide which entry a call has. */
export interface KeySettings {
  readonly scope: 'shared' | ((...args: unknown[]) => unknown);
  readonly key?: ((...args: unknown[]) => unknown) | undefined;
}

/** Keys are hashed, so that a token among the arguments, or a user's name, is never written to a shared store. */
export function hash(text: string): string {
  return createHash('sha256').update(text).digest('base64url');
}

/** Works out the keys and tags of one operation's entries. */
export class CacheKeys {
  private readonly guard: Guard;
  private readonly operation: string;
  private readonly settings: KeySettings;
  /** What sets this operation's keys apart from all others in a shared store. */
  private readonly prefix: string;

  constructor(guard: Guard, operation: string, settings: KeySettings) {
    this.guard = guard;
    this.operation = operation;
    this.settings = settings;
    this.prefix = JSON.stringify([guard.name, guard.origin, operation]);
  }

  /**
   * `key` is the caller's own entry, or undefined if the scope names nobody. `everyone` is the tag that all callers'
   * entries for these arguments have, and is undefined if they all share one entry.
   */
  of(args: unknown[]): { key: string | undefined; everyone: string | undefined } {
    const { scope, key } = this.settings;
    const problem = `${key ? 'its key' : 'its arguments'} can't tell calls apart`;
    const identity = this.encoded(key === undefined ? args : key(...args), problem, 'key: (user) => user.id');
    const shared = hash(this.prefix + identity);
    if (scope === 'shared') return { key: shared, everyone: undefined };

    const owner = this.ownerOf(scope, args);
    if (namesNobody(owner)) return { key: undefined, everyone: shared };
    const name = this.encoded(owner, "its scope can't tell callers apart", 'scope: () => currentUser()?.id');
    return { key: hash(shared + name), everyone: shared };
  }

  /** The tag of the entries that were read from this path, or from one below it. The query is left out. */
  ofPath(path: string): string {
    return `${this.prefix}/${segmentsOf(path).join('/')}`;
  }

  /** The tags for an entry that was read from this path. Deleting `/orders/7` must also drop `/orders/7/lines`. */
  ofPathAndParents(path: string): string[] {
    const segments = segmentsOf(path);
    if (segments.length === 0) return [this.ofPath('/')];
    return segments.map((_, index) => `${this.prefix}/${segments.slice(0, index + 1).join('/')}`);
  }

  private ownerOf(scope: (...args: unknown[]) => unknown, args: unknown[]): unknown {
    try {
      return scope(...args);
    } catch (error) {
      // `() => session().user.id` throws for an anonymous caller, whose call must still be made.
      this.guard.warn(`the stale() scope of ${this.operation}`, error);
      return undefined;
    }
  }

  private encoded(value: unknown, problem: string, example: string): string {
    try {
      if (value === undefined) throw new NotPlainData('it is undefined');
      return encode(value, 'argument');
    } catch (error) {
      const where = `${this.guard.name}: ${this.operation}`;
      throw new TypeError(
        `${where}: ${problem}: ${(error as Error).message}; pick plain data, as in stale({ ${example} })`,
      );
    }
  }
}

/**
 * Whether a scope's result fails to identify a caller: an empty value such as `undefined` or `''`, or one like `{}` or
 * `[tenant, null]`, which many different callers might give.
 */
function namesNobody(owner: unknown, seen = new Set<unknown>()): boolean {
  if (owner == null || owner === '' || Number.isNaN(owner)) return true;
  // `false` is what `isSignedIn && id` gives, while `{ id, admin: false }` names someone.
  if (owner === false) return seen.size === 0;
  if (seen.has(owner) || (!Array.isArray(owner) && Object.getPrototypeOf(owner) !== Object.prototype)) return false;
  const parts = Object.values(owner);
  seen.add(owner);
  return parts.length === 0 || parts.some((part) => namesNobody(part, seen));
}

function segmentsOf(path: string): string[] {
  return path.replace(/\?.*/s, '').split('/').filter(Boolean);
}
