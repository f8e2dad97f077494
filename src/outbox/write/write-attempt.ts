import type { Fault } from '../../clients/fault.ts';
import { verdictOfStatus } from '../../core/verdict.ts';
import type { OutgoingRequest, RequestTracker, WriteTracker } from '../../runtime/call/write-tracker.ts';
import type { Classification } from '../../runtime/classify/classification.ts';
import { isRead } from '../../runtime/classify/http-method.ts';
import { causesOf } from '../../runtime/errors/causes.ts';
import { saysNotSent } from '../../runtime/errors/not-sent.ts';
import { SecondWriteError } from '../errors.ts';
import { isProxyAnswer, watchOtherClients } from './other-clients.ts';
import { findMissingProof, isMoved, isTurnedAway, type MissingProof } from './proof.ts';
import { isHtmlType } from './web-page.ts';
import { WriteRequest } from './write-request.ts';

/** AWS's JSON protocols send reads as POSTs too, and name the action in a header. */
const AWS_READ = /\.(?:Batch|Transact)?(?:Get|List|Describe|Query|Scan)/;

/** Follows one attempt to send a write, live or from the outbox: how far it got, and whether the answer proves anything. */
export class WriteAttempt implements WriteTracker {
  readonly idempotencyKey: string;
  /** Set when the work has ended, if a redirect or a web page came in place of the upstream's own answer. */
  missingProof: MissingProof | undefined;
  /** Set if the work returned as if all was well, although another client's last write was answered with an error. */
  overlookedError = false;
  private readonly dependency: string;
  /** The header that carries the key, or false if the work sends the key itself. */
  private readonly keyHeader: string | false;
  /** The write requests made through the dependency's pool, and those made through any HTTP client. */
  private poolWrites: WriteRequest[] = [];
  private allWrites: WriteRequest[] = [];
  /** Whether the work asked the pool for any request, reads included, and whether any of them got a connection. */
  private requested = false;
  private connected = false;
  /** Whether the write may have been sent by a run of the work that was retried, or where it couldn't be seen. */
  private sentUnseen = false;

  constructor(dependency: string, idempotencyKey: string, keyHeader: string | false) {
    this.dependency = dependency;
    this.idempotencyKey = idempotencyKey;
    this.keyHeader = keyHeader;
  }

  /** The latest write request through the dependency's pool. Its status is the write's, whatever else the work did. */
  get lastWrite(): WriteRequest | undefined {
    return this.poolWrites.at(-1);
  }

  /** Whether the work made any request through the dependency's own pool. */
  get usedPool(): boolean {
    return this.requested;
  }

  /** Whether any write request was seen, from any HTTP client. A database's statements never are. */
  get sawRequests(): boolean {
    return this.allWrites.length > 0;
  }

  /** Whether something before `lastWrite` may have applied the write. The last answer then says nothing about that. */
  get sentEarlier(): boolean {
    return this.sentUnseen || this.poolWrites.slice(0, -1).some(mayHaveArrived);
  }

  async trackWork(work: () => unknown): Promise<unknown> {
    const { poolWrites, allWrites } = this;
    const meanwhile: WriteRequest[] = [];
    try {
      return await watchOtherClients(allWrites, meanwhile, work);
    } finally {
      // Work that looks only at `response.ok` returns before the body has shown whether it is a web page.
      for (const { sniffed } of decisive(poolWrites, allWrites)) await sniffed;
      // No write was seen, but it may have been one that undici announced in the wrong context.
      for (const request of allWrites.length === 0 ? meanwhile : []) {
        if (isHtmlType(request.contentType)) await request.sniffed;
        if (isProxyAnswer(request)) allWrites.push(request);
      }
    }
  }

  trackRequest(outgoing: OutgoingRequest): RequestTracker {
    this.requested = true;
    const request = isRead(outgoing.method) ? undefined : this.addWrite(outgoing);
    return {
      headers: request?.headers,
      onConnect: () => {
        this.connected = true;
        request?.onConnect();
      },
      onResponse: (status, header) => request?.onResponse(status, header),
      onData: (chunk) => request?.onData(chunk),
      onEnd: (complete) => request?.onEnd(complete),
    };
  }

  review(classification: Classification): Classification {
    this.missingProof = findMissingProof(decisive(this.poolWrites, this.allWrites));
    if (this.missingProof) return { status: this.missingProof.status, verdict: 'failure' };
    const last = this.poolWrites.length === 0 ? this.allWrites.at(-1) : undefined;
    if (last?.status === undefined || classification.verdict !== 'success' || mayMeanDone(last)) return classification;
    this.overlookedError = true;
    return { status: last.status, verdict: verdictOfStatus(last.status) };
  }

  mayHaveSent(error: unknown): boolean {
    if (this.sentUnseen) return true;
    if (this.poolWrites.length > 0 && this.missingProof?.mayBeApplied === false) return this.sentEarlier;
    if (this.poolWrites.some(mayHaveArrived)) return true;
    // A connection error from a client that we can't see into proves nothing. Its POST may have been applied and
    // answered with a 303, and the error may come from the GET that followed.
    const sawEverything = this.poolWrites.length > 0 || this.allWrites.length === 0;
    return !saysNotSent(error) && !(this.requested && !this.connected && sawEverything);
  }

  /**
   * Whether something took effect although the work ended with a client's refusal: a part of that call, an earlier try
   * by the client itself, or another request that the work had made before.
   */
  mayBeAppliedDespite({ kind, partial = false, tries = 1 }: Fault): boolean {
    // These strike any statement, also one that follows others that were committed. We can't see a database's statements.
    if ((kind === 'contention' || kind === 'throttled') && !this.sawRequests) return true;
    const writes = this.allWrites.filter((request) => !AWS_READ.test(request.header('x-amz-target') ?? ''));
    // S3 throttles with a 503, but only the last answer is known to have been that.
    const wasRefused = ({ status = 0 }: WriteRequest, index: number): boolean =>
      (status >= 400 && status < 500 && status !== 408) ||
      (status === 503 && kind === 'throttled' && index === writes.length - 1);
    return partial || (tries > 1 && writes.length < tries) || !writes.every(wasRefused);
  }

  /** Whether the attempt seems to have failed for want of a connection, which is no fault of this write in particular. */
  couldNotConnect(error: unknown): boolean {
    return this.requested ? !this.connected : causesOf(error).some(isFailureToConnect);
  }

  onRetry(error: unknown): void {
    this.sentUnseen = this.mayHaveSent(error);
    this.poolWrites = [];
    this.allWrites = [];
    this.missingProof = undefined;
    this.overlookedError = false;
  }

  onLostTrack(): void {
    this.sentUnseen = true;
  }

  /** Adds the idempotency key, unless the work has set that header itself. */
  private addWrite(outgoing: OutgoingRequest): WriteRequest {
    const { keyHeader } = this;
    const request = new WriteRequest(outgoing);
    if (keyHeader !== false && request.header(keyHeader.toLowerCase()) === undefined) {
      const previous = this.poolWrites.findLast(({ headers }) => headers !== undefined);
      if (previous && !continues(request, previous)) throw new SecondWriteError(this.dependency, keyHeader);
      request.headers = [...outgoing.headers, keyHeader, this.idempotencyKey];
    }
    this.poolWrites.push(request);
    return request;
  }
}

/**
 * The requests whose responses show whether the write was applied: all those made through the pool, or if there are
 * none, another client's last write request and the redirects that led to it.
 */
function decisive(poolWrites: readonly WriteRequest[], allWrites: readonly WriteRequest[]): readonly WriteRequest[] {
  if (poolWrites.length > 0) return poolWrites;
  const earlier = allWrites.slice(0, -1).findLastIndex((request) => !isRedirect(request));
  return allWrites.slice(earlier + 1);
}

/** Whether a request is the same write as the previous one: it follows its redirect, or retries it after a failure. */
function continues(request: WriteRequest, previous: WriteRequest): boolean {
  const failed = previous.status === undefined ? previous.ended : previous.status >= 400;
  return isRedirect(previous) || (failed && request.target === previous.target);
}

/** Whether the work may rightly take this answer to mean that the write is done, or was done already. */
function mayMeanDone({ status = 0, request }: WriteRequest): boolean {
  return (
    status < 400 ||
    status === 409 ||
    status === 412 ||
    (request.method === 'DELETE' && (status === 404 || status === 410))
  );
}

function isRedirect({ status = 0 }: WriteRequest): boolean {
  return status >= 300 && status < 400;
}

function mayHaveArrived({ connected, status }: WriteRequest): boolean {
  return connected && !isMoved(status) && !isTurnedAway(status);
}

/** Node names the system call that failed, and gives one error for each address that it tried. */
function isFailureToConnect(error: unknown): boolean {
  const { syscall, code, errors } = (error ?? {}) as { syscall?: unknown; code?: unknown; errors?: unknown };
  if (Array.isArray(errors) && errors.length > 0) return errors.every(isFailureToConnect);
  return syscall === 'connect' || syscall === 'getaddrinfo' || code === 'UND_ERR_CONNECT_TIMEOUT';
}
