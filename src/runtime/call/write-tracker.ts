import type { Classification } from '../classify/classification.ts';
import type { HeaderReader } from '../classify/retry-after.ts';

/** An HTTP request that the work is about to send. */
export interface OutgoingRequest {
  readonly method: string;
  readonly path: string;
  /** Names and values in turn. */
  readonly headers: readonly string[];
}

/** Follows one request of a tracked write. */
export interface RequestTracker {
  /** The headers to send in place of the request's own, if any. */
  readonly headers: string[] | undefined;
  /** The request's first byte is about to leave. */
  onConnect(): void;
  onResponse(status: number, header: HeaderReader): void;
  onData(chunk: Uint8Array): void;
  /** The request is over. `complete` is whether all of its response arrived. */
  onEnd(complete: boolean): void;
}

/** Follows one write through a call, to learn how far it got. A strategy that may send the write again supplies one. */
export interface WriteTracker {
  /** The key that the work is given in its context. */
  readonly idempotencyKey: string;
  /** The latest request with a method that writes, if the transport saw one. */
  readonly lastWrite: { readonly status: number | undefined } | undefined;
  /** Runs the work of one attempt. The attempt ends when the returned promise settles. */
  trackWork(work: () => unknown): Promise<unknown>;
  /** Called before each request that a transport can see. If it throws, the request is not sent. */
  trackRequest(request: OutgoingRequest): RequestTracker;
  /** Corrects the transport's verdict by what the tracker saw. The user's `classify` comes after it. */
  review(classification: Classification): Classification;
  /** Whether work that failed with `error` may have sent the write. */
  mayHaveSent(error: unknown): boolean;
  /** The work failed with `error`, and will run again from its start. */
  onRetry(error: unknown): void;
  /** The work has started something that may send the write later, or where this tracker can't see it. */
  onLostTrack(): void;
}
