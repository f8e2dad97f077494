import { performance } from 'node:perf_hooks';
import type { Clock, Timer } from '../../config/options.ts';

class SystemTimer implements Timer {
  private readonly timeout: NodeJS.Timeout;
  private immediate: NodeJS.Immediate | undefined;

  constructor(delayMs: number, wake: () => void) {
    // Node runs timers before I/O. `setImmediate` waits for that I/O, so an answer that has arrived beats its timeout.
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

/**
 * The time of day on a clock, in epoch milliseconds. For the system clock this is `Date.now()`, because monotonic time
 * stands still while a machine is suspended.
 */
export function epochMs(clock: Clock): number {
  return clock.originMs === performance.timeOrigin ? Date.now() : clock.originMs + clock.now();
}
