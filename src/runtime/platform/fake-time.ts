import type { Timer } from '../../config/options.ts';
import type { TimeSource } from './real-time.ts';

/** A test framework's fake timers, from when they are switched on until they are switched off. */
export interface FakeSession {
  /** The same object for as long as the session lasts. */
  readonly identity: object;
  /** The milliseconds by which the session has been advanced. `clearAllTimers` puts this back to 0. */
  elapsedMs(): number;
}

/** The clock of @sinonjs/fake-timers, which is behind Jest's and Vitest's fake timers. */
interface SinonClock {
  readonly performance?: { now(): number };
}

/** The fake timers that are switched on now, if any. */
export function findFakeSession(): FakeSession | undefined {
  // Each faked function has the clock, unless a spy has been put over it.
  const monotonic = [setTimeout, clearTimeout]
    .map((fake) => (Reflect.get(fake, 'clock') as SinonClock | undefined)?.performance)
    .find((each) => each !== undefined);
  // Unlike the clock's `Date`, this is not moved by `setSystemTime`. The function is taken now, because Jest empties the
  // object when a test file ends, and a timer may read the time after that.
  if (monotonic !== undefined) return { identity: monotonic, elapsedMs: monotonic.now };

  // node:test fakes no monotonic time, so its `Date` stands in.
  if (!Reflect.get(Date, 'isMock')) return undefined;
  const { now } = Date;
  const startMs = now();
  return { identity: Date, elapsedMs: () => now() - startMs };
}

/** A timer of one fake session. It wakes with no wait for I/O, so that a test can advance time without `await`. */
class FakeTimer implements Timer {
  private readonly background: Set<FakeTimer>;
  private readonly atMs: number;
  private readonly wake: () => void;
  /** Undefined once it has woken or been cancelled. */
  private stop: (() => void) | undefined;
  private successor: Timer | undefined;

  constructor(background: Set<FakeTimer>, atMs: number, delayMs: number, wake: () => void) {
    const { clearTimeout } = globalThis;
    const timeout = setTimeout(() => {
      this.stop = undefined;
      background.delete(this);
      wake();
    }, delayMs);
    this.background = background;
    this.atMs = atMs;
    this.wake = wake;
    this.stop = () => clearTimeout(timeout);
  }

  cancel(): void {
    this.stop?.();
    this.stop = undefined;
    this.background.delete(this);
    this.successor?.cancel();
  }

  keepAlive(on: boolean): void {
    this.successor?.keepAlive(on);
    if (on || this.stop === undefined) this.background.delete(this);
    else this.background.add(this);
  }

  moveTo(source: TimeSource): void {
    this.stop = undefined;
    this.successor = source.wakeAt(this.atMs, this.wake);
    this.successor.keepAlive(false);
  }
}

/** The time of one fake session. */
export class FakeTime implements TimeSource {
  readonly isFake = true;
  readonly session: FakeSession;
  /** The pending timers that keep no process alive, such as an outbox's wait for its next round. */
  private readonly background = new Set<FakeTimer>();
  private startMs: number;
  private elapsedMs = 0;

  /** `fromMs` is the time to go on from. */
  constructor(session: FakeSession, fromMs: number) {
    this.session = session;
    // With whole numbers there is no rounding error, so advancing by exactly a timeout reaches it.
    this.startMs = Math.ceil(fromMs);
  }

  get originMs(): number {
    return Date.now() - this.now();
  }

  now(): number {
    const elapsedMs = this.session.elapsedMs();
    // The session's time has been put back, to 0 or before. Ours never runs backwards.
    if (elapsedMs < this.elapsedMs) this.startMs += Math.ceil(this.elapsedMs - Math.min(elapsedMs, 0));
    this.elapsedMs = elapsedMs;
    return this.startMs + elapsedMs;
  }

  wakeAt(atMs: number, wake: () => void): Timer {
    return new FakeTimer(this.background, atMs, Math.max(0, Math.ceil(atMs - this.now())), wake);
  }

  /**
   * Has background work go on after the session. Other timers end with it, as the test expects: a call that it left
   * hanging must not reject in the middle of some other test.
   */
  handOver(next: TimeSource): void {
    for (const timer of this.background) timer.moveTo(next);
    this.background.clear();
  }
}
