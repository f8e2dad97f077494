import type { Duplex } from 'node:stream';
import type { Dispatcher } from 'undici';
import { quote } from '../../config/fields.ts';
import type { Connection, Connector } from '../engine.ts';
import type { Handler } from '../handler.ts';
import { type HeaderValue, rawHeaders } from '../headers.ts';

/** Sends through the `dispatcher` that a caller gave with a request. Its connections are its own to keep and close. */
export class CallersDispatcher implements Connector {
  private readonly dispatcher: Dispatcher;

  constructor(name: string, dispatcher: unknown) {
    if (typeof (dispatcher as Partial<Dispatcher>).dispatch !== 'function') {
      throw new TypeError(`${name}: dispatcher is ${quote(dispatcher)}; give one of undici's, or leave it out`);
    }
    this.dispatcher = dispatcher as Dispatcher;
  }

  take(): Connection {
    return new Delegated(this.dispatcher);
  }

  close(): void {}
}

type Controller = Dispatcher.DispatchController;
type ParsedHeaders = Record<string, HeaderValue>;

/** One request through another dispatcher. That may come from any version of undici, so it gets both kinds of handler. */
class Delegated implements Connection {
  // Its socket can't be seen. Any error is taken to be the upstream's, and so is any pause in an upload.
  readonly lost = true;
  readonly congested = true;
  private readonly dispatcher: Dispatcher;
  private abort: ((reason: Error) => void) | undefined;
  private aborted = false;

  constructor(dispatcher: Dispatcher) {
    this.dispatcher = dispatcher;
  }

  dispatch(request: Dispatcher.DispatchOptions, handler: Handler): void {
    const onConnect = (abort: (reason: Error) => void): void => {
      this.abort = abort;
      // A request can't be taken out of a dispatcher's queue, so it is stopped just before it would be sent.
      if (this.aborted) this.release('aborted');
      else handler.onConnect?.(() => {});
    };
    const older: Handler = {
      onConnect,
      onBodySent: (chunk) => handler.onBodySent?.(chunk),
      onRequestSent: () => handler.onRequestSent?.(),
      onUpgrade: (...args) => handler.onUpgrade?.(...args),
      onHeaders: (...args) => handler.onHeaders?.(...args),
      onData: (chunk) => handler.onData?.(chunk),
      onComplete: (trailers) => handler.onComplete?.(trailers),
      onError: (error) => handler.onError?.(error),
    };
    const newer = {
      onRequestStart: (controller: Controller) => onConnect((reason) => controller.abort(reason)),
      onRequestUpgrade: (_: Controller, status: number, headers: ParsedHeaders, socket: Duplex) =>
        handler.onUpgrade?.(status, rawHeaders(headers), socket),
      onResponseStart(controller: Controller, status: number, headers: ParsedHeaders, text = ''): void {
        if (handler.onHeaders?.(status, rawHeaders(headers), () => controller.resume(), text) === false)
          controller.pause();
      },
      onResponseData(controller: Controller, chunk: Buffer): void {
        if (handler.onData?.(chunk) === false) controller.pause();
      },
      onResponseEnd: (_: Controller, trailers: ParsedHeaders | null) =>
        handler.onComplete?.(rawHeaders(trailers ?? {})),
      onResponseError: (_: Controller, error: Error) => handler.onError?.(error),
    };
    try {
      this.dispatcher.dispatch(request, { ...older, ...newer } as Dispatcher.DispatchHandler);
    } catch (error) {
      handler.onError?.(error as Error);
    }
  }

  release(ending: 'clean' | 'aborted' | 'upgraded'): void {
    if (ending !== 'aborted') return;
    this.aborted = true;
    this.abort?.(new Error('the request was aborted'));
  }
}
