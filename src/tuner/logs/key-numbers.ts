import { MAX_KEYS } from '../../config/schema.ts';
import { NO_KEY } from '../base/trace.ts';

/**
 * Gives each key a number, in bounded memory, with a two-generation cache. A key is forgotten, and gets a new number if
 * it returns, only after more than `MAX_KEYS` other keys. No live dependency would still have its breaker by then.
 */
export class KeyNumbers {
  private recent = new Map<string, number>();
  private older = new Map<string, number>();
  private last: number = NO_KEY;

  numberOf(key: string | undefined): number {
    if (key === undefined) return NO_KEY;
    const known = this.recent.get(key);
    if (known !== undefined) return known;
    const number = this.older.get(key) ?? ++this.last;
    if (this.recent.size === MAX_KEYS) [this.older, this.recent] = [this.recent, new Map()];
    this.recent.set(key, number);
    return number;
  }
}
