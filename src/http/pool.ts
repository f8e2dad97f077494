import type { Socket } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import { buildConnector, Client } from 'undici';

/** One keep-alive connection, made on first use and again whenever the upstream has closed it. */
export class Connection {
  readonly client: Client;
  private socket: Socket | undefined;

  constructor(origin: string, connector: buildConnector.connector) {
    // undici's timers tick twice a second and can't fire in under a second, so Switchgear's timers replace them.
    this.client = new Client(origin, {
      headersTimeout: 0,
      bodyTimeout: 0,
      connect: (options, callback) => {
        this.socket = connector(options, callback) as unknown as Socket;
      },
    });
  }

  /** Whether the socket has failed or been closed. */
  get lost(): boolean {
    return this.socket?.destroyed === true;
  }

  /** Whether the socket has backpressure: the upstream has yet to read what was written. */
  get congested(): boolean {
    return this.socket?.writableNeedDrain === true;
  }

  /** Forgets the socket after an upgrade has handed it to the caller, so that `destroy` leaves it open. */
  disown(): void {
    this.socket = undefined;
  }

  /** Closes the connection at once. `client.destroy` alone would leave a socket that is still connecting. */
  destroy(): void {
    this.client.destroy(() => {});
    this.socket?.destroy();
  }
}

/** A request that needs a connection. */
export interface PoolWaiter {
  useConnection(connection: Connection): void;
}

/**
 * One origin's connections, each lent to one request at a time. undici's own `Pool` can neither take a request out of
 * its queue nor stop a connect, so a call that gave up would keep its slot or its socket.
 */
export class Pool {
  readonly origin: string;
  private readonly connector: buildConnector.connector;
  private readonly sizeNow: () => number;
  private readonly idle: Connection[] = [];
  /** Only an operation that makes several requests at once can find every connection lent. */
  private readonly waiting = new Set<PoolWaiter>();
  private lent = 0;

  constructor(origin: string, sizeNow: () => number, tls: ConnectionOptions | undefined) {
    this.origin = origin;
    this.sizeNow = sizeNow;
    this.connector = buildConnector({ ...tls, timeout: 0 } as buildConnector.BuildOptions);
  }

  /** Lends a connection now, or when one comes back. */
  borrow(waiter: PoolWaiter): void {
    if (this.lent >= this.sizeNow()) {
      this.waiting.add(waiter);
      return;
    }
    this.lent++;
    waiter.useConnection(this.idle.pop() ?? new Connection(this.origin, this.connector));
  }

  /** Removes a request from the queue for connections. */
  withdraw(waiter: PoolWaiter): void {
    this.waiting.delete(waiter);
  }

  /** Takes a connection back. If its request didn't end cleanly, the connection is destroyed. */
  giveBack(connection: Connection, clean: boolean): void {
    this.lent--;
    if (clean && this.lent + this.idle.length < this.sizeNow()) this.idle.push(connection);
    else connection.destroy();
    // Deferred, because the waiters may be about to be aborted along with the request that just ended.
    if (this.waiting.size > 0) queueMicrotask(() => this.serveWaiting());
  }

  /** Closes the idle connections. Call it only after every lent connection has come back. */
  close(): void {
    for (const connection of this.idle.splice(0)) connection.destroy();
  }

  private serveWaiting(): void {
    for (const waiter of this.waiting) {
      if (this.lent >= this.sizeNow()) return;
      this.waiting.delete(waiter);
      this.borrow(waiter);
    }
  }
}
