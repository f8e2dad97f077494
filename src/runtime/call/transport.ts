import type { TimeoutSettings } from '../../core/settings.ts';
import type { Classification } from '../classify/classification.ts';
import type { TimeoutPhase } from '../errors/errors.ts';
import type { Guard } from '../guard/guard.ts';
import type { CallContext } from './attempt-context.ts';
import type { WriteTracker } from './write-tracker.ts';

/** All that differs between kinds of work, such as a plain function and HTTP requests. Each attempt has its own. */
export interface Transport {
  /** Starts the work, and returns its value or a promise of it. */
  run(nowMs: number): unknown;
  /** Classifies what the work returned (`ok`) or threw. */
  classify(ok: boolean, value: unknown): Classification;
  /** Whether work that failed with `error` may have changed something upstream. */
  mayHaveSent(error: unknown): boolean;
  /** The wait that the upstream asked for with `Retry-After`, or 0. */
  retryAfterMs(value: unknown): number;
  /** Stops whatever the transport itself has under way. The attempt aborts the work's signal. */
  abort?(cause: unknown): void;
  /** True if `abort` ends the work at once, because none of it is the user's code. */
  readonly stopsWhenAborted?: boolean;
  /** True if it is known to send a request that writes. */
  readonly writes?: boolean;
  /** True if the caller sends its request bit by bit, so that the answer may take as long as the caller likes. */
  readonly awaitsCaller?: boolean;
  /** Whether the upstream is overdue with a connection, with headers or with the next part of a body. */
  looksHung?(nowMs: number): boolean;
  /** The longest that it has waited under `timeout.read`. */
  readonly longestReadMs?: number;
  /** The time spent waiting for the caller to read or upload, which is not the upstream's fault. */
  backpressureMs?(nowMs: number): number;
  /** Whether a response is still arriving. If so when the work returns, the attempt lasts until `streamEnded`. */
  readonly streaming?: boolean;
  /** Whether a stream that is being cut off is unfinished because the caller didn't read it in time. */
  callerStalledStream?(phase: TimeoutPhase | undefined, nowMs: number): boolean;
}

/** What an attempt is told of a result that is read item by item. `ReadWatch` is the one implementation. */
export interface Reads {
  /** How long the first item took, if it has come. */
  readonly firstItemMs: number | undefined;
  /** Whether it is the caller's turn, to read or to send. */
  readonly awaitsCaller: boolean;
  /** The time spent waiting for the caller. */
  backpressureMs(nowMs: number): number;
  /** Whether the upstream has let the stream stall for half of the read timeout. */
  looksHung(nowMs: number): boolean;
  /** The attempt's work has ended, or was cut short. */
  stop(): void;
}

/** An attempt as its transport sees it. The methods that end it return to the caller's async context by themselves. */
export interface AttemptHandle {
  readonly guard: Guard;
  readonly context: CallContext;
  /** The timeouts as they were when the call was made. */
  readonly timeout: TimeoutSettings;
  /** The same, if they are its operation's own. */
  readonly ownTimeout: TimeoutSettings | undefined;
  /** When its total timeout or its caller's deadline runs out. */
  readonly answerByMs: number;
  readonly transport: Transport;
  /** Set by work whose result is read item by item. */
  reads: Reads | undefined;
  /** Set if the call, or one that it is nested in, is a write that an outbox is tracking. */
  readonly write: WriteTracker | undefined;
  /** Like `write`, but set only if this call itself is the tracked write. */
  readonly ownWrite: WriteTracker | undefined;
  /** Whether its work is still going. It may be, even after the caller was answered. */
  readonly working: boolean;
  /** Whether it has failed or was cancelled. */
  readonly failed: boolean;
  /** Whether it was cut short by its caller's signal or deadline, and not by anything that the upstream did. */
  readonly callerLeft: boolean;
  /** Whether it is over, and holds nothing. */
  readonly ended: boolean;
  /** Whether calls made by its work must share its permit, as when it is a probe, is nested or long, or slots are scarce. */
  needsScope(nowMs: number): boolean;
  /** Runs the work so that its calls to the same dependency are nested in this attempt. */
  runInScope(work: () => unknown): unknown;
  /** Rules out a retry of this call and of those that it is nested in. */
  forbidRetry(): void;
  /** The work is reading this HTTP path. */
  noteRead(path: string, isRedirect: boolean): void;
  /** Reports the work's result, for a transport that can't wait for the promise from `run`. */
  workReturned(value: unknown): void;
  /** One of the transport's own timeouts ran out. */
  timedOut(phase: 'connect' | 'read', nowMs: number): void;
  /** The total timeout or the caller's deadline has run out. */
  expire(nowMs: number): void;
  cancel(reason: unknown): void;
  /** The caller has read enough. That is a success if data was flowing, and otherwise a cancel. */
  leave(reason: unknown): void;
  /** The caller has been given part of the answer, so neither a retry nor the fallback may answer any more. */
  commit(): void;
  /** The time spent waiting for the caller, which is not the upstream's fault. */
  backpressureMs(nowMs: number): number;
  /** Whether a wait of `waitedMs` under a timeout of `timeoutMs` is overdue for this dependency. */
  isOverdue(waitedMs: number, timeoutMs: number): boolean;
  /** Whether `streamFlows` has been called. */
  readonly flowed: boolean;
  /** A good response is a stream, and data is flowing. */
  streamFlows(nowMs: number): void;
  /** What is left of a response waits only for its reader. The slot is freed, and the outcome is still to come. */
  streamParked(nowMs: number): void;
  /** A reader has come for a parked response. */
  streamResumed(): void;
  /** A response broke while it was streaming. */
  streamFailed(error: unknown): void;
  /** Nothing is arriving any more. */
  streamEnded(): void;
}

/** Makes the transport for each attempt at a call. */
export type TransportFactory = (attempt: AttemptHandle) => Transport;
