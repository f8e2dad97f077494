import { MAX_KEYS } from '../../config/schema.ts';
import { NO_KEY } from '../base/trace.ts';

/**
 * Gives each key a number, in bounded memory. A key is forgotten, and later taken for a new one, only once more others
 * have come since its last call than any dependency can remember.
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
