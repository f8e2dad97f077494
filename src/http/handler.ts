import type { Duplex } from 'node:stream';
import type { Dispatcher } from 'undici';
import { parseHeaders } from './headers.ts';

/** undici's older handler interface. undici 7 uses it internally, as do `request` and the `fetch` of Node 20 to 24. */
export interface Handler {
  onConnect?(abort: (reason?: Error) => void): void;
  onBodySent?(chunk: unknown): void;
  onRequestSent?(): void;
  onResponseStarted?(): void;
  onUpgrade?(status: number, headers: Buffer[], socket: Duplex): void;
  onHeaders?(status: number, headers: Buffer[], resume: () => void, statusText: string): boolean | undefined;
  onData?(chunk: Buffer): boolean | undefined;
  onComplete?(trailers: Buffer[] | null): void;
  onError?(error: Error): void;
}

/**
 * Adapts either of undici's handler interfaces to `Handler`. Interceptors and later versions of `fetch` use the newer,
 * controller-based interface.
 */
export function asHandler(handler: Dispatcher.DispatchHandler): Handler {
  return handler.onRequestStart === undefined ? (handler as Handler) : new ControllerAdapter(handler);
}

/** Adapts a controller-based handler to `Handler`, and acts as that handler's controller. */
class ControllerAdapter implements Handler, Dispatcher.DispatchController {
  aborted = false;
  paused = false;
  reason: Error | null = null;
  rawHeaders: Buffer[] | null = null;
  rawTrailers: Buffer[] | null = null;
  private readonly handler: Dispatcher.DispatchHandler;
  private abortRequest: ((reason: Error) => void) | undefined;
  private resumeBody: (() => void) | undefined;

  constructor(handler: Dispatcher.DispatchHandler) {
    this.handler = handler;
  }

  abort(reason: Error): void {
    if (this.aborted) return;
    this.aborted = true;
    this.reason = reason;
    this.abortRequest?.(reason);
  }

  pause(): void {
    this.paused = true;
  }

  resume(): void {
    if (!this.paused) return;
    this.paused = false;
    this.resumeBody?.();
  }

  onConnect(abort: (reason: Error) => void): void {
    this.abortRequest = abort;
    this.handler.onRequestStart?.(this, undefined);
  }

  onResponseStarted(): void {
    this.handler.onResponseStarted?.();
  }

  onUpgrade(status: number, headers: Buffer[], socket: Duplex): void {
    this.rawHeaders = headers;
    this.handler.onRequestUpgrade?.(this, status, parseHeaders(headers), socket);
  }

  onHeaders(status: number, headers: Buffer[], resume: () => void, statusText: string): boolean {
    this.rawHeaders = headers;
    this.resumeBody = resume;
    this.handler.onResponseStart?.(this, status, parseHeaders(headers), statusText);
    return !this.paused;
  }

  onData(chunk: Buffer): boolean {
    this.handler.onResponseData?.(this, chunk);
    return !this.paused;
  }

  onComplete(trailers: Buffer[] | null): void {
    this.rawTrailers = trailers;
    this.handler.onResponseEnd?.(this, parseHeaders(trailers ?? []));
  }

  onError(error: Error): void {
    this.handler.onResponseError?.(this, error);
  }
}
