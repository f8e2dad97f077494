import { AsyncResource } from 'node:async_hooks';
import type { Clock, Timer } from '../../config/options.ts';
import { type Scheduled, TimerHeap, UNSCHEDULED } from '../../core/timer-heap.ts';

/**
 * Something that must happen at a given time unless it is cleared first. It is an `AsyncResource`, so that it can
 * return to the async context in which it was made when the shared timer fires.
 */
export abstract class Deadline extends AsyncResource implements Scheduled {
  dueAtMs = Number.NaN;
  position = UNSCHEDULED;
  sequence = 0;
  /** Whether it has used its one extension for a stalled event loop. */
  extended = false;

  /** Called when its time has come. */
  abstract due(nowMs: number): void;
}

/** A timer that fires later than this means that our own event loop stalled. */
const STALL_MS = 10;
const MAX_EXTENSION_MS = 100;

/**
 * All of one dependency's deadlines, on one timer. The timer is left running when calls end, because setting one for
 * each call costs more than the rest of the call. An idle timer keeps neither the process nor the dependency alive.
 */
export class TimerQueue {
  /**
   * The timer wakes at least this often while calls are in flight. How late it is shows a stall of the event loop that
   * ends before any of them.
   */
  longestSleepMs = Number.POSITIVE_INFINITY;
  private readonly clock: Clock;
  private stall: { readonly lengthMs: number; readonly endMs: number } | undefined;
  private readonly schedule = new TimerHeap<Deadline>();
  private timer: Timer | undefined;
  private wakeAtMs = Number.POSITIVE_INFINITY;
  private keepsAlive = false;
  /** Whether the timer was set with no call in flight, and so may sleep for longer than `longestSleepMs`. */
  private setWhileIdle = false;

  constructor(clock: Clock) {
    this.clock = clock;
  }

  /** Sets or moves a deadline. `atMs` must not be in the past, or the timer's lateness would be taken for a stall. */
  set(deadline: Deadline, atMs: number): void {
    deadline.extended = false;
    this.schedule.set(deadline, atMs);
    if (atMs < this.wakeAtMs || (this.setWhileIdle && this.keepsAlive)) this.arm(Math.min(atMs, this.wakeAtMs));
  }

  /** Cancels a deadline. */
  clear(deadline: Deadline): void {
    this.schedule.delete(deadline);
  }

  /** How long the event loop stalled, if its latest long stall ended after `sinceMs`; else 0. */
  stalledMs(sinceMs: number): number {
    const { stall } = this;
    return stall === undefined ? 0 : Math.max(0, Math.min(stall.lengthMs, stall.endMs - sinceMs));
  }

  /** Sets whether the process must stay alive for these deadlines. */
  keepAlive(on: boolean): void {
    this.keepsAlive = on;
    this.timer?.keepAlive(on);
  }

  private arm(dueAtMs: number): void {
    const atMs = this.keepsAlive ? Math.min(dueAtMs, this.clock.now() + this.longestSleepMs) : dueAtMs;
    this.timer?.cancel();
    this.wakeAtMs = atMs;
    this.setWhileIdle = !this.keepsAlive;
    this.timer = this.clock.wakeAt(atMs, () => this.wake());
    this.timer.keepAlive(this.keepsAlive);
  }

  /** A short stall doesn't replace a long one that the calls in flight may have lived through. */
  private noteStall(lengthMs: number, endMs: number): void {
    const { stall } = this;
    const outweighs =
      stall === undefined || lengthMs >= stall.lengthMs || endMs - stall.endMs > 4 * this.longestSleepMs;
    if (lengthMs > STALL_MS && outweighs) this.stall = { lengthMs, endMs };
  }

  private wake(): void {
    const { schedule } = this;
    const nowMs = this.clock.now();
    this.timer = undefined;
    this.setWhileIdle = false;
    this.noteStall(nowMs - this.wakeAtMs, nowMs);
    for (let deadline = schedule.takeDue(nowMs); deadline !== undefined; deadline = schedule.takeDue(nowMs)) {
      const lateMs = nowMs - deadline.dueAtMs;
      if (lateMs > STALL_MS && !deadline.extended) {
        // The request may not even have left this process yet, and that takes more than one round of I/O.
        deadline.extended = true;
        schedule.set(deadline, nowMs + Math.min(lateMs, MAX_EXTENSION_MS));
      } else {
        deadline.due(nowMs);
      }
    }
    this.wakeAtMs = Number.POSITIVE_INFINITY;
    if (schedule.first !== undefined) this.arm(schedule.first.dueAtMs);
  }
}
