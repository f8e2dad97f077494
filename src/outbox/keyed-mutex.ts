import type { Guard } from '../runtime/guard/guard.ts';
import { unwatchSignal, watchSignal } from '../runtime/platform/signals.ts';

/** Lines up this process's writes with one ordering key. A later one must not pass an earlier one that may yet be queued. */
export class KeyedMutex {
  private readonly guard: Guard;
  /** For each key with a write under way, those that wait for it. */
  private readonly lines = new Map<string, Set<() => void>>();

  constructor(guard: Guard) {
    this.guard = guard;
  }

  /**
   * Resolves to true when it is this write's turn, and it must then `pass`. A write whose time runs out first gets false,
   * and one whose signal aborts is rejected.
   */
  wait(key: string, signal: AbortSignal | undefined, limitMs: number): Promise<boolean> {
    const line = this.lines.get(key);
    if (line === undefined) {
      this.lines.set(key, new Set());
      return Promise.resolve(true);
    }
    const { clock } = this.guard;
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

  /** Gives the turn to the next write of this key. */
  pass(key: string): void {
    const [next] = this.lines.get(key) ?? [];
    if (next === undefined) this.lines.delete(key);
    else next();
  }
}
