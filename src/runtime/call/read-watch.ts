import { Deadline } from '../platform/timer-queue.ts';
import type { AttemptHandle, Reads } from './transport.ts';

/** Follows whose turn it is in a stream. It runs `timeout.read` during the upstream's turns, and adds up the caller's. */
export class ReadWatch extends Deadline implements Reads {
  firstItemMs: number | undefined = undefined;
  awaitsCaller = false;
  private readonly attempt: AttemptHandle;
  private readonly readMs: number | undefined;
  private readonly startedAtMs: number;
  private turnSinceMs: number;
  private earlierBackpressureMs = 0;
  private stopped = false;

  /** Starts with the upstream's turn. With no `readMs`, a turn may last until the total timeout. */
  constructor(attempt: AttemptHandle, readMs: number | undefined) {
    super('SwitchgearRead');
    this.attempt = attempt;
    this.readMs = readMs;
    this.startedAtMs = attempt.guard.clock.now();
    this.turnSinceMs = this.startedAtMs;
    attempt.reads = this;
    this.awaitUpstream();
  }

  /** Starts a new wait for the upstream. */
  awaitUpstream(): void {
    this.beginTurn(false);
  }

  awaitCaller(): void {
    this.beginTurn(true);
  }

  /** An item of a stream has come. The first shows that the upstream is up, and commits the call to this attempt. */
  onItem(): void {
    if (this.firstItemMs !== undefined) return;
    const { attempt } = this;
    const nowMs = attempt.guard.clock.now();
    this.firstItemMs = nowMs - this.startedAtMs - this.backpressureMs(nowMs);
    attempt.commit();
    attempt.streamFlows(nowMs);
  }

  backpressureMs(nowMs: number): number {
    return this.earlierBackpressureMs + (this.awaitsCaller ? nowMs - this.turnSinceMs : 0);
  }

  looksHung(nowMs: number): boolean {
    const { readMs = Number.POSITIVE_INFINITY } = this;
    return this.firstItemMs !== undefined && !this.awaitsCaller && (nowMs - this.turnSinceMs) * 2 >= readMs;
  }

  due(nowMs: number): void {
    this.attempt.timedOut('read', nowMs);
  }

  stop(): void {
    this.stopped = true;
    this.attempt.guard.deadlines.clear(this);
  }

  private beginTurn(awaitsCaller: boolean): void {
    if (this.stopped) return;
    const { clock, deadlines } = this.attempt.guard;
    const nowMs = clock.now();
    this.earlierBackpressureMs = this.backpressureMs(nowMs);
    this.awaitsCaller = awaitsCaller;
    this.turnSinceMs = nowMs;
    if (awaitsCaller) deadlines.clear(this);
    else if (this.readMs !== undefined) deadlines.set(this, nowMs + this.readMs);
  }
}
