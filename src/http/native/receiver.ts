import type { Handler } from '../handler.ts';

/** Turns one hop's callbacks into a promise for its headers and a stream of its body, and aborts it with its signal. */
export class Receiver implements Handler {
  /** Resolves when the headers are in. */
  readonly responded: Promise<void>;
  readonly body: ReadableStream<Uint8Array>;
  private readonly signal: AbortSignal | null | undefined;
  private settle!: { resolve(): void; reject(error: unknown): void };
  /** Undefined once the stream has ended or been cancelled. */
  private controller: ReadableStreamDefaultController<Uint8Array> | undefined;
  private abort: ((reason?: Error) => void) | undefined;
  private resume: (() => void) | undefined;
  private readonly onAbort = (): void => this.abort?.(this.signal?.reason);

  constructor(signal: AbortSignal | null | undefined) {
    this.signal = signal;
    this.responded = new Promise((resolve, reject) => {
      this.settle = { resolve, reject };
    });
    this.body = new ReadableStream<Uint8Array>({
      start: (controller): void => {
        this.controller = controller;
      },
      pull: () => this.resume?.(),
      cancel: () => this.drop(),
    });
  }

  /** Gives up the rest of the body. */
  drop(): void {
    this.end();
    this.abort?.();
  }

  onConnect(abort: (reason?: Error) => void): void {
    this.abort = abort;
    this.signal?.addEventListener('abort', this.onAbort);
  }

  onUpgrade(): void {
    this.end();
    this.settle.resolve();
  }

  onHeaders(_status: number, _headers: Buffer[], resume: () => void): boolean {
    this.resume = resume;
    this.settle.resolve();
    return true;
  }

  onData({ buffer, byteOffset, byteLength }: Buffer): boolean {
    this.controller?.enqueue(new Uint8Array(buffer, byteOffset, byteLength));
    return (this.controller?.desiredSize ?? 0) > 0;
  }

  onComplete(): void {
    this.end()?.close();
  }

  onError(error: Error): void {
    this.settle.reject(error);
    this.end()?.error(error);
  }

  private end(): Receiver['controller'] {
    const { controller } = this;
    this.controller = undefined;
    this.signal?.removeEventListener('abort', this.onAbort);
    return controller;
  }
}
