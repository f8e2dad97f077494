import { AsyncResource } from 'node:async_hooks';
import type { InterceptingListener, InterceptorOptions, Metadata, NextCall, StatusObject } from '@grpc/grpc-js';
import type { CallOptions } from '../runtime/call/call-options.ts';
import { call } from '../runtime/call/execution.ts';
import type { AttemptHandle } from '../runtime/call/transport.ts';
import type { Guard } from '../runtime/guard/guard.ts';
import { attemptInScope } from '../runtime/platform/scopes.ts';
import { metadataLike, statusOfError } from './statuses.ts';
import { type Call, type Caller, GrpcTransport } from './transport.ts';

type MessageContext = Parameters<Call['sendMessageWithContext']>[0];

/**
 * One gRPC call, as its caller sees it. It keeps what the caller sends until an attempt is admitted, and gives the caller
 * one status. It is an `AsyncResource`, so that the caller hears in its own context and not in the connection's.
 */
export class GuardedCall extends AsyncResource implements Call, Caller {
  readonly options: InterceptorOptions;
  readonly nextCall: NextCall;
  readonly enclosing: AttemptHandle | undefined;
  halfClosed = false;
  reading: boolean;
  private readonly guard: Guard;
  private readonly optionsFor: (metadata: Metadata) => CallOptions;
  private readonly cancellation = new AbortController();
  private listener: Partial<InterceptingListener> | undefined;
  /** The messages that the next attempt must send. A single request stays here, for a retry. */
  private readonly unsent: [MessageContext, unknown][] = [];
  private latest: GrpcTransport | undefined;
  /** The latest attempt that was sent, with its call, which still knows its peer after it has ended. */
  private sent: { readonly transport: GrpcTransport; readonly call: Call } | undefined;
  private cancelledWith: Omit<StatusObject, 'metadata'> | undefined;
  private ended = false;

  constructor(
    guard: Guard,
    options: InterceptorOptions,
    nextCall: NextCall,
    optionsFor: (metadata: Metadata) => CallOptions,
  ) {
    super('SwitchgearGrpcCall');
    this.guard = guard;
    this.options = options;
    this.nextCall = nextCall;
    this.optionsFor = optionsFor;
    this.enclosing = attemptInScope(guard) as AttemptHandle | undefined;
    this.reading = !options.method_definition.responseStream;
  }

  start(metadata: Metadata, listener?: Partial<InterceptingListener>): void {
    this.listener = listener;
    this.runInAsyncScope(() => this.send(metadata)).then(
      () => this.end(this.sent?.transport.status as StatusObject),
      (error) => this.fail(error, metadata),
    );
  }

  sendMessage(message: unknown): void {
    this.sendMessageWithContext({}, message);
  }

  sendMessageWithContext(context: MessageContext, message: unknown): void {
    const running = this.latest?.call;
    if (this.ended) dropMessage(context);
    else if (running === undefined || !this.options.method_definition.requestStream)
      this.unsent.push([context, message]);
    running?.sendMessageWithContext(context, message);
  }

  halfClose(): void {
    this.halfClosed = true;
    this.latest?.call?.halfClose();
    this.latest?.beginTurn();
  }

  startRead(): void {
    this.reading = true;
    this.latest?.beginTurn();
    this.latest?.call?.startRead();
  }

  cancelWithStatus(code: StatusObject['code'], details: string): void {
    this.cancelledWith ??= { code, details };
    const reason = new DOMException(details, 'AbortError');
    this.latest?.attempt.leave(reason);
    // Between two attempts, only the signal reaches the call.
    this.cancellation.abort(reason);
  }

  getPeer(): string {
    return this.sent?.call.getPeer() ?? 'unknown';
  }

  getAuthContext(): ReturnType<Call['getAuthContext']> {
    return this.sent?.call.getAuthContext() ?? null;
  }

  onStart(transport: GrpcTransport, started: Call): void {
    const { requestStream, responseStream } = this.options.method_definition;
    this.sent = { transport, call: started };
    // A write's callback may send the next message, or close the request, before this loop is over.
    const { halfClosed } = this;
    for (const [context, message] of requestStream ? this.unsent.splice(0) : this.unsent) {
      started.sendMessageWithContext(context, message);
    }
    if (halfClosed) started.halfClose();
    if (responseStream && this.reading) started.startRead();
  }

  onMetadata(metadata: Metadata): void {
    this.runInAsyncScope(() => this.listener?.onReceiveMetadata?.(metadata));
  }

  onStreamed(message: unknown): void {
    this.reading = false;
    this.latest?.beginTurn();
    this.runInAsyncScope(() => this.listener?.onReceiveMessage?.(message));
  }

  private async send(metadata: Metadata): Promise<unknown> {
    const transportOf = (attempt: AttemptHandle): GrpcTransport => {
      this.latest = new GrpcTransport(attempt, this, metadata);
      return this.latest;
    };
    const options = { ...this.optionsFor(metadata), signal: this.cancellation.signal };
    return call(this.guard, transportOf, options, this.enclosing);
  }

  private fail(error: unknown, sample: Metadata): void {
    const { cancelledWith, latest } = this;
    if (cancelledWith !== undefined) this.end({ ...cancelledWith, metadata: metadataLike(sample) });
    else this.end(statusOfError(error, sample, latest?.attempt.callerLeft === true));
  }

  private end(status: StatusObject): void {
    const { listener, sent, options } = this;
    this.ended = true;
    for (const [context] of this.unsent.splice(0)) dropMessage(context);
    const replies = sent?.transport.replies ?? [];
    // grpc-js gives the listeners of a method with a single reply `null` in place of a missing one.
    if (replies.length === 0 && !options.method_definition.responseStream) replies.push(null);
    const tell = (): void => {
      for (const reply of replies) listener?.onReceiveMessage?.(reply);
      listener?.onReceiveStatus?.(status);
    };
    // Outside the promise, so that a callback that throws does so as usual. A refusal waits for a whole turn of the event
    // loop, as an answer would: the caller may add its error listener after an `await`, or call again without end.
    if (sent === undefined) setImmediate(() => this.runInAsyncScope(tell));
    else process.nextTick(() => this.runInAsyncScope(tell));
  }
}

/** Lets a writer go on whose message will never be sent, so that it doesn't wait for ever. */
function dropMessage({ callback }: MessageContext): void {
  if (callback !== undefined) setImmediate(callback);
}
