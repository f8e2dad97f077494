import { Heap } from './heap.mjs';

/** Both Switchgear's `Timer` and as much of Node's as the peers use. */
class Timer {
  constructor(wake) {
    this.wake = wake;
  }

  cancel() {
    this.wake = undefined;
  }

  keepAlive() {}

  unref() {}
}

/** A Switchgear `Clock` that jumps from each timer to the next. */
export class VirtualClock {
  originMs = Date.UTC(2025, 0, 1);
  #nowMs = 0;
  #timers = new Heap();

  now() {
    return this.#nowMs;
  }

  wakeAt(atMs, wake) {
    const timer = new Timer(wake);
    this.#timers.push(Math.max(atMs, this.#nowMs), timer);
    return timer;
  }

  after(delayMs, wake) {
    return this.wakeAt(this.#nowMs + delayMs, wake);
  }

  /** Fires the timers that are due by `untilMs`, and lets every promise that one settles run before the next. */
  async runUntil(untilMs) {
    while (this.#timers.leastKey <= untilMs) {
      const atMs = this.#timers.leastKey;
      const { wake } = this.#timers.pop();
      if (wake === undefined) continue;
      this.#nowMs = atMs;
      wake();
      // A tick that a microtask queues runs once no microtask is left, and costs far less than a turn of the event loop.
      await new Promise((resolve) => process.nextTick(resolve));
    }
  }
}
