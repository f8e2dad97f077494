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
  connected(): void;
  /** The response's headers have arrived, or the request has ended without any. */
  ended(status: number | undefined): void;
}

/** Follows one write through a call, to learn how far it got. A strategy that may send the write again supplies one. */
export interface WriteTracker {
  /** The key that the work is given in its context. */
  readonly idempotencyKey: string;
  /** The latest request with a method that writes, if the work made one that could be seen. */
  readonly lastWrite: { readonly status: number | undefined } | undefined;
  /** Called before each request that a transport can see. If it throws, the request is not sent. */
  trackRequest(request: OutgoingRequest): RequestTracker;
  /** Whether work that failed with `error` may have sent the write. */
  mayHaveSent(error: unknown): boolean;
  /** The work failed with `error`, and will run again from its start. */
  onRetry(error: unknown): void;
  /** The work made another tracked write, whose requests this tracker won't see. */
  onNestedWrite(): void;
}
