import type { Guard } from '../guard/guard.ts';
import { type Cancellable, unwatchSignal, watchSignal } from '../platform/signals.ts';
import { Deadline } from '../platform/timer-queue.ts';

/** How a back-off ended: its time passed, the dependency began to close, or the caller's signal aborted. */
export type BackoffEnd = 'elapsed' | 'closing' | 'cancelled';

/** The wait between two attempts. The call is still in flight, but holds no slot. */
export class Backoff extends Deadline implements Cancellable {
  private readonly guard: Guard;
  private readonly signal: AbortSignal | undefined;
  private readonly onEnd: (end: BackoffEnd) => void;
  private readonly detach: () => void;
  private orphaned = false;

  /** Starts the wait. `onEnd` is called once, in the current async context. */
  constructor(guard: Guard, signal: AbortSignal | undefined, untilMs: number, onEnd: (end: BackoffEnd) => void) {
    super('SwitchgearBackoff');
    this.guard = guard;
    this.signal = signal;
    this.onEnd = onEnd;
    this.detach = guard.whenClosing(() => this.end('closing'));
    guard.callBegan();
    guard.deadlines.set(this, untilMs);
    // A timeout is extended once after an event-loop stall. A back-off needs no extension, so mark it as used.
    this.extended = true;
    if (signal !== undefined) watchSignal(signal, this);
  }

  due(): void {
    this.end('elapsed');
  }

  override orphan(): void {
    this.orphaned = true;
    this.detach();
    this.guard.callEnded();
  }

  cancel(): void {
    this.end('cancelled');
  }

  private end(end: BackoffEnd): void {
    const { guard, signal } = this;
    this.detach();
    guard.deadlines.clear(this);
    if (signal !== undefined) unwatchSignal(signal, this);
    this.runInAsyncScope(() => this.onEnd(end));
    if (!this.orphaned) guard.callEnded();
  }
}
