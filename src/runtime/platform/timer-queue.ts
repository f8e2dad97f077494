import type { Clock, Timer } from '../../config/options.ts';
import { Timetable, type Timetabled } from '../../core/timetable.ts';

/** Something that must happen at a time unless it is called off. */
export interface Deadline extends Timetabled {
  /** Whether it has had its one extension for a stalled event loop. */
  extended: boolean;
  due(nowMs: number): void;
}

/** A wake-up later than this means that our own event loop stalled. */
const STALL_MS = 10;
const MAX_EXTENSION_MS = 100;

/**
 * All of one dependency's deadlines, on one timer. The timer is left running when calls end, since setting one per call
 * costs more than the rest of the call; it then holds neither the process nor the dependency.
 */
export class TimerQueue {
  private readonly clock: Clock;
  private readonly schedule = new Timetable<Deadline>();
  private timer: Timer | undefined;
  private wakeAtMs = Number.POSITIVE_INFINITY;
  private keepsAlive = false;

  constructor(clock: Clock) {
    this.clock = clock;
  }

  /** Sets or moves a deadline. */
  set(deadline: Deadline, atMs: number): void {
    deadline.extended = false;
    this.schedule.set(deadline, atMs);
    if (atMs < this.wakeAtMs) this.arm(atMs);
  }

  /** Calls a deadline off. */
  clear(deadline: Deadline): void {
    this.schedule.delete(deadline);
  }

  /** Sets whether the process must stay alive for these deadlines. */
  keepAlive(on: boolean): void {
    this.keepsAlive = on;
    this.timer?.keepAlive(on);
  }

  private arm(atMs: number): void {
    this.timer?.cancel();
    this.wakeAtMs = atMs;
    this.timer = this.clock.wakeAt(atMs, () => this.wake());
    this.timer.keepAlive(this.keepsAlive);
  }

  private wake(): void {
    const { schedule } = this;
    const nowMs = this.clock.now();
    this.timer = undefined;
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
