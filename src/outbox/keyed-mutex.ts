import type { Clock } from '../config/options.ts';
import { unwatchSignal, watchSignal } from '../runtime/platform/signals.ts';

/** A mutex for each ordering key, so that a write in this process never passes an earlier one that may yet be queued. */
export class KeyedMutex {
  private readonly clock: Clock;
  /** For each key with a write under way, those that wait for it. */
  private readonly lines = new Map<string, Set<() => void>>();

  constructor(clock: Clock) {
    this.clock = clock;
  }

  /**
   * Resolves to true once the caller holds the key, which it must then `release`. It resolves to false if `limitMs`
   * passes first, and rejects if the signal aborts.
   */
  acquire(key: string, signal: AbortSignal | undefined, limitMs: number): Promise<boolean> {
    const line = this.lines.get(key);
    if (line === undefined) {
      this.lines.set(key, new Set());
      return Promise.resolve(true);
    }
    const { clock } = this;
    return new Promise((resolve, reject) => {
      const leave = (): void => {
        line.delete(begin);
        timer.cancel();
        if (signal !== undefined) unwatchSignal(signal, waiter);
      };
      const end = (turn: boolean): void => {
        leave();
        resolve(turn);
      };
      const begin = (): void => end(true);
      const waiter = {
        cancel(reason: unknown): void {
          leave();
          reject(reason);
        },
      };
      const timer = clock.wakeAt(clock.now() + limitMs, () => end(false));
      if (signal !== undefined) watchSignal(signal, waiter);
      line.add(begin);
    });
  }

  /** Hands the key to the next waiter. */
  release(key: string): void {
    const [next] = this.lines.get(key) ?? [];
    if (next === undefined) this.lines.delete(key);
    else next();
  }
}
