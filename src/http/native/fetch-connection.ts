import type { Dispatcher } from 'undici';
import type { Connection } from '../engine.ts';
import { unguardedFetch } from '../global-fetch.ts';
import type { Handler } from '../handler.ts';
import { headerPairs } from '../headers.ts';
import type { Hop, HopOptions } from './hop.ts';

/** workerd sends a stream's length only if it comes through one of these. */
const { FixedLengthStream } = globalThis as { FixedLengthStream?: new (bytes: number) => TransformStream };

/** The back end: one request on the runtime's own `fetch`. */
export class FetchConnection implements Connection {
  lost = true;
  congested = true;
  private readonly controller = new AbortController();
  private reader: ReadableStreamDefaultReader<Uint8Array> | undefined;
  private resume: (() => void) | undefined;

  dispatch(request: Dispatcher.DispatchOptions, handler: Handler): void {
    // `fetch` doesn't say when it has connected. So the read timeout starts now, and a write may have been sent from now.
    handler.onConnect?.(() => {});
    this.send(request as HopOptions, handler).catch((error) => handler.onError?.(error));
  }

  release(ending: 'clean' | 'aborted' | 'upgraded'): void {
    if (ending !== 'aborted') return;
    this.controller.abort();
    this.reader?.cancel().catch(() => {});
    this.resume?.();
  }

  private async send({ hop, headers: given }: HopOptions, handler: Handler): Promise<void> {
    const { signal } = this.controller;
    const headers = new Headers(headerPairs(given) as [string, string][]);
    // `timeout` switches off Bun's own limit of five minutes.
    const init = { timeout: false, ...hop.init, headers, signal, redirect: 'manual' } as RequestInit;
    if (hop.upload === undefined) handler.onRequestSent?.();
    else Object.assign(init, { body: this.watchUpload(hop.upload, headers, handler), duplex: 'half' });

    const response = await unguardedFetch(hop.request, init);
    const { status, statusText, body } = response;
    const raw = [...response.headers].flatMap(([name, value]) => [Buffer.from(name), Buffer.from(value, 'latin1')]);
    hop.response = response;
    // On workerd the response holds a WebSocket, which is the caller's from here on.
    if (status === 101) return handler.onUpgrade?.(status, raw, undefined as never);

    this.reader = body?.getReader();
    let wantsMore = handler.onHeaders?.(status, raw, () => this.resume?.(), statusText);
    while (this.reader !== undefined && !signal.aborted) {
      if (wantsMore === false) await this.resumed();
      const { done, value } = await this.reader.read();
      if (done) break;
      wantsMore = handler.onData?.(Buffer.from(value.buffer, value.byteOffset, value.byteLength));
    }
    handler.onComplete?.(null);
  }

  private resumed(): Promise<void> {
    return new Promise((resolve) => {
      this.resume = resolve;
    });
  }

  /** Passes an upload on, and tells the handler whom it is waiting for, so that a slow sender causes no read timeout. */
  private watchUpload(upload: NonNullable<Hop['upload']>, headers: Headers, handler: Handler): ReadableStream {
    const chunks = upload[Symbol.asyncIterator]();
    const waitForUpstream = (congested: boolean): void => {
      this.congested = congested;
      handler.onBodySent?.(undefined);
    };
    const stream = new ReadableStream<Uint8Array>(
      {
        pull: async (controller): Promise<void> => {
          waitForUpstream(false);
          const { done, value } = await chunks.next().catch((error) => {
            this.lost = false;
            handler.onError?.(error);
            throw error;
          });
          waitForUpstream(true);
          if (done) handler.onRequestSent?.();
          if (done) controller.close();
          else controller.enqueue(typeof value === 'string' ? Buffer.from(value) : value);
        },
        cancel: (): void => void chunks.return?.().catch(() => {}),
      },
      { highWaterMark: 0 },
    );
    const length = headers.get('content-length');
    return FixedLengthStream && length !== null ? stream.pipeThrough(new FixedLengthStream(Number(length))) : stream;
  }
}
