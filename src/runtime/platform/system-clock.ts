import { performance } from 'node:perf_hooks';
import type { Clock, Timer } from '../../config/options.ts';

class SystemTimer implements Timer {
  private readonly timeout: NodeJS.Timeout;
  private immediate: NodeJS.Immediate | undefined;

  constructor(delayMs: number, wake: () => void) {
    // Timers run before I/O in Node's loop. Waking after it lets an answer that has already arrived beat its timeout.
    this.timeout = setTimeout(() => {
      this.immediate = setImmediate(wake);
    }, delayMs);
  }

  cancel(): void {
    clearTimeout(this.timeout);
    clearImmediate(this.immediate);
  }

  keepAlive(on: boolean): void {
    if (on) this.timeout.ref();
    else this.timeout.unref();
  }
}

/** Real time, which setting the system's clock doesn't move. */
export const systemClock: Clock = {
  originMs: performance.timeOrigin,
  now: () => performance.now(),
  wakeAt: (atMs, wake) => new SystemTimer(Math.max(1, Math.ceil(atMs - performance.now())), wake),
};

/** The time of day. The system's own is asked afresh, since its monotonic time stands still while a machine is suspended. */
export function epochMs(clock: Clock): number {
  return clock.originMs === performance.timeOrigin ? Date.now() : clock.originMs + clock.now();
}
