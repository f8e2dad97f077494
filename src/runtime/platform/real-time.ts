import { IS_WORKERD, optionalBuiltin } from '../../config/host.ts';
import type { Timer } from '../../config/options.ts';

const { performance = globalThis.performance } = optionalBuiltin<typeof import('node:perf_hooks')>('node:perf_hooks');

/** Where the system clock gets its time and its timers: from the runtime, or from a test's fake timers. */
export interface TimeSource {
  readonly isFake: boolean;
  /** The epoch time at which `now()` was 0. */
  readonly originMs: number;
  now(): number;
  wakeAt(atMs: number, wake: () => void): Timer;
}

/** The timer functions. They are kept, because a test may have faked the global ones by the time that a timer ends. */
type Timers = Pick<typeof globalThis, 'setTimeout' | 'clearTimeout' | 'setImmediate' | 'clearImmediate'>;

class RealTimer implements Timer {
  private readonly timers: Timers;
  private readonly timeout: NodeJS.Timeout;
  private immediate: NodeJS.Immediate | undefined;

  constructor(timers: Timers, delayMs: number, wake: () => void) {
    const { setTimeout, setImmediate } = timers;
    this.timers = timers;
    // Node runs timers before I/O. `setImmediate` waits for that I/O, so an answer that has arrived beats its timeout.
    this.timeout = setTimeout(() => {
      this.immediate = setImmediate(wake);
    }, delayMs);
  }

  cancel(): void {
    const { clearTimeout, clearImmediate } = this.timers;
    clearTimeout(this.timeout);
    if (this.immediate !== undefined) clearImmediate(this.immediate);
  }

  keepAlive(on: boolean): void {
    // Outside Node, a timer may be a mere number.
    if (on) this.timeout.ref?.();
    else this.timeout.unref?.();
  }
}

let latestMs = 0;

/** On workerd each request's time stands still between its own I/O, so one request may be behind another. */
function latestOfAnyRequest(): number {
  latestMs = Math.max(latestMs, performance.now());
  return latestMs;
}

/** Real time, which setting the system's clock doesn't move. */
export class RealTime implements TimeSource {
  readonly isFake = false;
  readonly originMs: number;
  private readonly offsetMs: number;
  private readonly timers: Timers = { setTimeout, clearTimeout, setImmediate, clearImmediate };

  /** It goes on from the time that `previous` has reached. */
  constructor(previous?: TimeSource) {
    if (previous instanceof RealTime) this.offsetMs = previous.offsetMs;
    else this.offsetMs = previous === undefined ? 0 : previous.now() - performance.now();
    this.originMs = performance.timeOrigin - this.offsetMs;
  }

  now(): number {
    return (IS_WORKERD ? latestOfAnyRequest() : performance.now()) + this.offsetMs;
  }

  wakeAt(atMs: number, wake: () => void): Timer {
    return new RealTimer(this.timers, Math.max(1, Math.ceil(atMs - this.now())), wake);
  }
}
