import { ConfigError } from '../../config/error.ts';
import { IS_WORKERD } from '../../config/host.ts';
import type { Clock } from '../../config/options.ts';
import { sourceOf } from './system-clock.ts';
import { type Deadline, TimerQueue } from './timer-queue.ts';

/** A deadline that is this overdue is taken to have lost its timer with its request. */
const ORPHAN_AFTER_MS = 1000;

/** Keeps the current request alive until a promise settles, even once it has responded or its client has left. */
function holdRequest(until: Promise<void>): void {
  const workers = process.getBuiltinModule('cloudflare:workers') as { waitUntil(until: Promise<void>): void };
  workers.waitUntil(until);
}

/** What one deadline waits on. */
interface DeadlineTimer {
  /** Clears the timer, and lets its request end. */
  end?(): void;
  /** Runs one task in the timer's request. */
  run?(task: () => void): void;
}

/**
 * A timer in the request that makes it. Other requests reach it only by resolving its promises, whose callbacks workerd
 * runs in the request that made them. A timer's id means nothing in another request, or names another timer.
 */
class RequestTimer implements DeadlineTimer {
  end!: () => void;
  run!: (task: () => void) => void;

  constructor(delayMs: number, wake: () => void) {
    const timeout = setTimeout(wake, delayMs);
    const ended = new Promise<void>((resolve) => {
      this.end = resolve;
    });
    holdRequest(ended.then(() => clearTimeout(timeout)));
    void new Promise<() => void>((resolve) => {
      this.run = resolve;
    }).then((task) => task());
  }
}

/**
 * A dependency's deadlines on workerd, where a timer ends with the request that set it. Each deadline has its own timer,
 * and keeps its request alive, so that a call's outcome is recorded and its slot freed even if nobody waits for it.
 */
export class RequestTimers extends TimerQueue {
  private readonly timers = new WeakMap<Deadline, DeadlineTimer>();

  override set(deadline: Deadline, atMs: number): void {
    this.clear(deadline);
    // It is scheduled first, so that `recover` finds it if `setTimeout` throws, as it does outside any request.
    this.schedule.set(deadline, atMs);
    const delayMs = Math.max(1, Math.ceil(atMs - this.clock.now()));
    const wake = (): void => {
      if (this.timers.get(deadline) === timer) this.onTimer(deadline);
    };
    const timer: DeadlineTimer = deadline.isBackground ? {} : new RequestTimer(delayMs, wake);
    if (deadline.isBackground) setTimeout(wake, delayMs);
    this.timers.set(deadline, timer);
  }

  override clear(deadline: Deadline): void {
    this.schedule.delete(deadline);
    this.timers.get(deadline)?.end?.();
    this.timers.delete(deadline);
  }

  /** A request can still be cut short: by a limit, by `ctx.abort()`, or when its time for `waitUntil` is up. */
  override recover(nowMs: number): void {
    const { schedule, timers } = this;
    const byMs = nowMs - ORPHAN_AFTER_MS;
    for (let deadline = schedule.takeDue(byMs); deadline !== undefined; deadline = schedule.takeDue(byMs)) {
      const timer = timers.get(deadline);
      timers.delete(deadline);
      if (deadline.isBackground) deadline.due(nowMs);
      else {
        deadline.orphan(nowMs);
        // The timer is left running, in case its request was only slow.
        if (timer !== undefined) timers.set(deadline, timer);
      }
    }
  }

  /** Soon runs a task in the request that set a deadline. The task must clear or move the deadline. */
  runInRequestOf(deadline: Deadline, task: () => void): void {
    this.timers.get(deadline)?.run?.(task);
  }

  private onTimer(deadline: Deadline): void {
    const nowMs = this.clock.now();
    if (nowMs < deadline.dueAtMs) {
      this.set(deadline, deadline.dueAtMs);
      return;
    }
    this.clear(deadline);
    this.recover(nowMs);
    deadline.due(nowMs);
  }
}

/** Makes the queue for a dependency's deadlines. */
export function timerQueueFor(clock: Clock): TimerQueue {
  if (!IS_WORKERD || sourceOf(clock) === undefined) return new TimerQueue(clock);
  const { Cloudflare } = globalThis as { Cloudflare?: { compatibilityFlags?: Record<string, boolean> } };
  if (Cloudflare?.compatibilityFlags?.handle_cross_request_promise_resolution === false) {
    throw new ConfigError(
      "This worker's requests can't share a dependency; set compatibility_date to 2024-10-14 or later",
    );
  }
  return new RequestTimers(clock);
}
