import { causesOf } from '../errors/causes.ts';

/** One attempt at a write that may be queued: its key, and how far it got. Only HTTP can see its requests. */
export class Write {
  readonly idempotencyKey: string;
  /** The header that carries the key, unless the work sends the key itself. */
  readonly keyHeader: string | false;
  /** Whether the work asked the dependency's own pool for any request, and whether any of those got a connection. */
  requested = false;
  connected = false;
  /** How many requests of a method that writes got a connection. */
  writesSent = 0;
  /** The latest request of such a method, with its answer if one came. Whatever else the work does, this speaks for the write. */
  latest: { status: number | undefined } | undefined;
  /** The request that may carry the key next: any, one with this method and path, or none. */
  keyFor: 'any' | { readonly target: string } | 'none' = 'any';
  /** Set when the work makes another write that may be queued, whose requests are not seen here. */
  nests = false;
  /** Whether an attempt that was retried may have reached the upstream. */
  private sentEarlier = false;

  constructor(idempotencyKey: string, keyHeader: string | false) {
    this.idempotencyKey = idempotencyKey;
    this.keyHeader = keyHeader;
  }

  /** Whether work that ran, and failed with `cause`, may have reached the upstream. */
  mayBeSent(cause: unknown): boolean {
    if (this.nests || this.sentEarlier || this.writesSent > 0) return true;
    return !saysNotSent(cause) && !this.couldNotConnect(cause);
  }

  /** The work failed with `cause`, and will be run again from its start. */
  tryAgain(cause: unknown): void {
    this.sentEarlier = this.mayBeSent(cause);
    this.keyFor = 'any';
    this.latest = undefined;
  }

  /** Whether the attempt failed for want of a connection, which says nothing about this write in particular. */
  couldNotConnect(cause: unknown): boolean {
    return this.requested ? !this.connected : causesOf(cause).some(isFailureToConnect);
  }
}

/** Whether the work threw a `NotSentError`. */
export function saysNotSent(cause: unknown): boolean {
  return causesOf(cause).some((link) => 'code' in link && link.code === 'NOT_SENT');
}

/** Node names the system call that failed, and gives one error for each address that it tried. */
function isFailureToConnect(error: unknown): boolean {
  const { syscall, code, errors } = (error ?? {}) as { syscall?: unknown; code?: unknown; errors?: unknown };
  if (Array.isArray(errors) && errors.length > 0) return errors.every(isFailureToConnect);
  return syscall === 'connect' || syscall === 'getaddrinfo' || code === 'UND_ERR_CONNECT_TIMEOUT';
}
