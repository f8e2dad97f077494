import { AsyncResource } from 'node:async_hooks';
import type { Clock, Timer } from '../../config/options.ts';
import { type Scheduled, TimerHeap, UNSCHEDULED } from '../../core/timer-heap.ts';
import type { TimeSource } from './real-time.ts';
import { sourceOf } from './system-clock.ts';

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

  /** Whether it is no call's, so that it may pass in any request, and no request waits for it. */
  get isBackground(): boolean {
    return false;
  }

  /**
   * Called on workerd, from some other request, when the request that set it seems to be gone. It gives up what it holds
   * of the dependency's, and does nothing for its caller. If that request was only slow, `due` still follows.
   */
  orphan(_nowMs: number): void {}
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
  protected readonly clock: Clock;
  protected readonly schedule = new TimerHeap<Deadline>();
  private stall: { readonly lengthMs: number; readonly endMs: number } | undefined;
  private timer: Timer | undefined;
  /** What the timer was set on, if the clock is the system's. */
  private source: TimeSource | undefined;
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
    if (this.timerMayBeLost) this.rearm();
    else if (atMs < this.wakeAtMs || (this.setWhileIdle && this.keepsAlive)) this.arm(Math.min(atMs, this.wakeAtMs));
  }

  /** Cancels a deadline. */
  clear(deadline: Deadline): void {
    this.schedule.delete(deadline);
    // A test may count the fake timers that are left, or run them all.
    if (this.source?.isFake) this.rearm();
  }

  /** Sees to deadlines whose timer is lost, so that their calls can't hold slots for ever. Call it before each attempt. */
  recover(_nowMs: number): void {
    if (this.timerMayBeLost) this.rearm();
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

  /** A test may have switched fake timers on or off since the timer was set, and may clear fake ones at any time. */
  private get timerMayBeLost(): boolean {
    const { source } = this;
    return source !== undefined && (source.isFake || source !== sourceOf(this.clock));
  }

  /** Replaces the timer with one for the first deadline, if there is any. */
  private rearm(): void {
    const { first } = this.schedule;
    this.timer?.cancel();
    this.timer = undefined;
    this.source = undefined;
    this.wakeAtMs = Number.POSITIVE_INFINITY;
    if (first !== undefined) this.arm(Math.max(first.dueAtMs, this.clock.now()));
  }

  private arm(dueAtMs: number): void {
    const nowMs = this.clock.now();
    this.source = sourceOf(this.clock);
    const watchesForStalls = this.keepsAlive && !this.source?.isFake;
    const atMs = watchesForStalls ? Math.min(dueAtMs, nowMs + this.longestSleepMs) : dueAtMs;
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
    // Lateness that comes from a jump of fake time is no stall.
    const mayHaveStalled = !this.timerMayBeLost;
    if (mayHaveStalled) this.noteStall(nowMs - this.wakeAtMs, nowMs);
    for (let deadline = schedule.takeDue(nowMs); deadline !== undefined; deadline = schedule.takeDue(nowMs)) {
      const lateMs = nowMs - deadline.dueAtMs;
      if (mayHaveStalled && lateMs > STALL_MS && !deadline.extended) {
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
