import type { OutgoingRequest, RequestTracker, WriteTracker } from '../runtime/call/write-tracker.ts';
import { causesOf } from '../runtime/errors/causes.ts';
import { saysNotSent } from '../runtime/errors/not-sent.ts';
import { WriteRequest } from './write-request.ts';

/** One attempt at a write that may be queued: its key, and how far it got. Only HTTP can see its requests. */
export class Write implements WriteTracker {
  readonly dependency: string;
  readonly idempotencyKey: string;
  /** The header that carries the key, unless the work sends the key itself. */
  readonly keyHeader: string | false;
  /** Whether the work asked the dependency's own pool for any request, and whether any of those got a connection. */
  requested = false;
  connected = false;
  /** How many requests of a method that writes got a connection. */
  writesSent = 0;
  /** The latest request of such a method, with its answer if one came. Whatever else the work does, this speaks for the write. */
  lastWrite: { status: number | undefined } | undefined;
  /** The request that may carry the key next: any, one with this method and path, or none. */
  keyFor: 'any' | { readonly target: string } | 'none' = 'any';
  /** Set when the work makes another write that may be queued, whose requests are not seen here. */
  nests = false;
  /** Whether an attempt that was retried may have reached the upstream. */
  private sentEarlier = false;

  constructor(dependency: string, idempotencyKey: string, keyHeader: string | false) {
    this.dependency = dependency;
    this.idempotencyKey = idempotencyKey;
    this.keyHeader = keyHeader;
  }

  trackRequest(request: OutgoingRequest): RequestTracker {
    return new WriteRequest(this, request).begin();
  }

  onNestedWrite(): void {
    this.nests = true;
  }

  /** Whether work that ran, and failed with `cause`, may have reached the upstream. */
  mayHaveSent(cause: unknown): boolean {
    if (this.nests || this.sentEarlier || this.writesSent > 0) return true;
    return !saysNotSent(cause) && !this.couldNotConnect(cause);
  }

  /** The work failed with `cause`, and will be run again from its start. */
  onRetry(cause: unknown): void {
    this.sentEarlier = this.mayHaveSent(cause);
    this.keyFor = 'any';
    this.lastWrite = undefined;
  }

  /** Whether the attempt failed for want of a connection, which says nothing about this write in particular. */
  couldNotConnect(cause: unknown): boolean {
    return this.requested ? !this.connected : causesOf(cause).some(isFailureToConnect);
  }
}

/** Node names the system call that failed, and gives one error for each address that it tried. */
function isFailureToConnect(error: unknown): boolean {
  const { syscall, code, errors } = (error ?? {}) as { syscall?: unknown; code?: unknown; errors?: unknown };
  if (Array.isArray(errors) && errors.length > 0) return errors.every(isFailureToConnect);
  return syscall === 'connect' || syscall === 'getaddrinfo' || code === 'UND_ERR_CONNECT_TIMEOUT';
}
