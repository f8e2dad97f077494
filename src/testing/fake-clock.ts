import { setImmediate as settle } from 'node:timers/promises';
import { type Duration, parseDuration } from '../config/duration.ts';
import { quote } from '../config/fields.ts';
import type { Clock, Timer } from '../config/options.ts';
import { type Scheduled, TimerHeap, UNSCHEDULED } from '../core/timer-heap.ts';

/** A clock that moves only when a test moves it. */
export interface FakeClock extends Clock {
  /** Moves time on. Each timer fires at its own time, and the promises it settles run before the next one. */
  advance(duration: Duration): Promise<void>;
  /** Resolves once the clock has advanced this far: the stand-in for work that takes time. */
  sleep(duration: Duration): Promise<void>;
}

/** Makes a clock to give to a dependency as `clock`, so that a test never really waits. */
export function fakeClock(): FakeClock {
  const timers = new TimerHeap<Scheduled & { wake(): void }>();
  let nowMs = 0;

  const wakeAt = (atMs: number, wake: () => void): Timer => {
    const timer = { dueAtMs: 0, position: UNSCHEDULED, sequence: 0, wake };
    timers.set(timer, atMs);
    return { cancel: () => timers.delete(timer), keepAlive: () => {} };
  };

  return {
    originMs: Date.now(),
    now: () => nowMs,
    wakeAt,
    sleep: (duration) => new Promise((resolve) => wakeAt(nowMs + toMs(duration), resolve)),
    async advance(duration: Duration): Promise<void> {
      const untilMs = nowMs + toMs(duration);
      await settle();
      for (let timer = timers.takeDue(untilMs); timer !== undefined; timer = timers.takeDue(untilMs)) {
        nowMs = Math.max(nowMs, timer.dueAtMs);
        timer.wake();
        await settle();
      }
      nowMs = Math.max(nowMs, untilMs);
    },
  };
}

function toMs(duration: Duration): number {
  const ms = parseDuration(duration);
  if (ms >= 0 && Number.isFinite(ms)) return ms;
  throw new RangeError(`The duration is ${quote(duration)}; give milliseconds from 0 up, or a string such as '30s'`);
}
