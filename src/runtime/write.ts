import { causesOf } from './default-fallback.ts';

/** One attempt at a write that may be queued: its key, and how far it got. Only HTTP can see its requests. */
export class Write {
  readonly idempotencyKey: string;
  /** The header that carries the key, unless the work sends the key itself. */
  readonly keyHeader: string | false;
  /** Whether the work asked the dependency's own pool for any request. */
  requested = false;
  /** Whether any of those got a connection. */
  connected = false;
  /** How many of those were of a method that writes, and the answer to the latest. */
  writesSent = 0;
  status: number | undefined;
  /** Whether the key is with a request that is under way or was accepted, so that no other may carry it. */
  keyTaken = false;

  constructor(idempotencyKey: string, keyHeader: string | false) {
    this.idempotencyKey = idempotencyKey;
    this.keyHeader = keyHeader;
  }

  /** Whether work that ran, and failed with `cause`, may have reached the upstream. */
  mayBeSent(cause: unknown): boolean {
    return this.requested ? this.connected : !causesOf(cause).some(isFailureToConnect);
  }
}

/** Node names the system call that failed, and gives one error for each address that it tried. */
function isFailureToConnect(error: unknown): boolean {
  const { syscall, code, errors } = (error ?? {}) as { syscall?: unknown; code?: unknown; errors?: unknown };
  if (Array.isArray(errors) && errors.length > 0) return errors.every(isFailureToConnect);
  return syscall === 'connect' || syscall === 'getaddrinfo' || code === 'UND_ERR_CONNECT_TIMEOUT';
}
