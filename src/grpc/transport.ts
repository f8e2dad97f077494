import type { InterceptorOptions, Metadata, NextCall, StatusObject } from '@grpc/grpc-js';
import { ReadWatch } from '../runtime/call/read-watch.ts';
import type { AttemptHandle, Transport } from '../runtime/call/transport.ts';
import type { Classification } from '../runtime/classify/classification.ts';
import { CANCELLED, DEADLINE_EXCEEDED, OK, StatusError } from './statuses.ts';

/** A call as grpc-js's interceptors see it. */
export type Call = ReturnType<NextCall>;

/** What an attempt needs of the gRPC call that it belongs to. */
export interface Caller {
  readonly options: InterceptorOptions;
  readonly nextCall: NextCall;
  /** The attempt whose work made the call, if any. */
  readonly enclosing: AttemptHandle | undefined;
  /** Whether the caller has sent all of its request. */
  readonly halfClosed: boolean;
  /** Whether the caller is ready for a message. */
  readonly reading: boolean;
  /** An attempt's call has started, and is to be sent what the caller has given so far. */
  onStart(transport: GrpcTransport, call: Call): void;
  onMetadata(metadata: Metadata): void;
  onStreamed(message: unknown): void;
}

/** The server and grpc-js time the deadline too, and may say that it has passed this long before our own timer does. */
const DEADLINE_SLACK_MS = 20;

/** Sends one attempt at a gRPC call. Its value is the reply of a method that has a single one. */
export class GrpcTransport implements Transport {
  readonly stopsWhenAborted = true;
  readonly attempt: AttemptHandle;
  /** Set while it is running. */
  call: Call | undefined;
  /** What a method with a single reply has received. That is held back until it is known to be the answer. */
  readonly replies: unknown[] = [];
  status: StatusObject | undefined;
  private readonly caller: Caller;
  private readonly metadata: Metadata;
  private reads: ReadWatch | undefined;

  constructor(attempt: AttemptHandle, caller: Caller, metadata: Metadata) {
    this.attempt = attempt;
    this.caller = caller;
    this.metadata = metadata;
  }

  get awaitsCaller(): boolean {
    return this.caller.options.method_definition.requestStream;
  }

  run(nowMs: number): Promise<unknown> {
    const { attempt, caller } = this;
    const { enclosing } = caller;
    const first = enclosing !== undefined && enclosing.answerByMs <= attempt.answerByMs ? enclosing : attempt;
    const deadline = Date.now() + Math.ceil(first.answerByMs - nowMs);
    // An enclosing stream times the reads itself.
    this.reads = new ReadWatch(attempt, enclosing?.reads === undefined ? attempt.timeout.read : undefined);
    if (this.awaitsCaller) attempt.commit();
    const call = caller.nextCall({ ...caller.options, deadline });
    this.call = call;
    return new Promise((resolve, reject) => {
      call.start(this.metadata.clone(), {
        onReceiveMetadata: (metadata) => this.onMetadata(metadata),
        onReceiveMessage: (message) => this.onMessage(message),
        onReceiveStatus: (status) => {
          if (this.call === undefined) return;
          const isTimeout = status.code === DEADLINE_EXCEEDED || status.code === CANCELLED;
          if (isTimeout && Date.now() >= deadline - DEADLINE_SLACK_MS) {
            // The enclosing call may have ended, and left this one running.
            for (const each of [first, attempt]) each.expire(attempt.guard.clock.now());
          }
          this.call = undefined;
          this.status = status;
          if (status.code === OK) resolve(this.replies[0]);
          else reject(new StatusError(status));
        },
      });
      caller.onStart(this, call);
      this.beginTurn();
    });
  }

  /** It is the upstream's turn once it has the whole request, for as long as the caller is ready for a message. */
  beginTurn(): void {
    const { halfClosed, reading } = this.caller;
    if (halfClosed && reading) this.reads?.awaitUpstream();
    else this.reads?.awaitCaller();
  }

  classify(ok: boolean): Classification {
    return { status: undefined, verdict: ok ? 'success' : 'failure' };
  }

  mayHaveSent(): boolean {
    return true;
  }

  retryAfterMs(): number {
    return 0;
  }

  abort(): void {
    const { call } = this;
    this.call = undefined;
    call?.cancelWithStatus(CANCELLED, 'Cancelled on client');
  }

  private onMetadata(metadata: Metadata): void {
    if (this.call === undefined) return;
    // As in gRPC's own retries, a call whose headers have come is not sent again.
    this.attempt.commit();
    this.caller.onMetadata(metadata);
  }

  private onMessage(message: unknown): void {
    if (this.call === undefined) return;
    if (this.caller.options.method_definition.responseStream) {
      this.reads?.onItem();
      this.caller.onStreamed(message);
    } else this.replies.push(message);
  }
}
