import { LRUCache } from 'lru-cache';
import type { Dispatcher } from 'undici';
import type { Connection, Connector } from './engine.ts';

/** A request that needs a connection. */
export interface PoolWaiter {
  readonly options: Dispatcher.DispatchOptions;
  /** Set if it doesn't use the connections to the dependency's own origin. */
  readonly connector: Connector | undefined;
  useConnection(connection: Connection): void;
}

/** A response whose body is waiting for a reader. It has a connection, but no longer counts against the pool's size. */
export interface Parked {
  /** Closes its connection. */
  evict(): void;
}

/** Past this many parked bodies, the one that has waited longest is cut off. Each holds a socket and its buffers. */
const MAX_PARKED = 1000;
/** Connections are kept to this many of the origins that redirects lead to. */
const MAX_OTHER_ORIGINS = 10;

/**
 * One dependency's connections, each lent to one request at a time. undici's own `Pool` can neither take a request out
 * of its queue nor stop a connect, so a call that gave up would keep its slot or its socket.
 */
export class Pool {
  private readonly sizeNow: () => number;
  private readonly connectorTo: (otherOrigin?: string) => Connector;
  private own: Connector | undefined;
  private others: LRUCache<string, Connector> | undefined;
  /** Only an operation that makes several requests at once can find every connection lent. */
  private readonly waiting = new Set<PoolWaiter>();
  private readonly parked = new Set<Parked>();
  private lent = 0;

  constructor(sizeNow: () => number, connectorTo: (otherOrigin?: string) => Connector) {
    this.sizeNow = sizeNow;
    this.connectorTo = connectorTo;
  }

  /** How many more connections may be lent. */
  get room(): number {
    return this.sizeNow() - this.lent;
  }

  /** The connector for an origin that a redirect has led to. */
  connectorToOther(origin: string): Connector {
    this.others ??= new LRUCache({ max: MAX_OTHER_ORIGINS, dispose: (connector) => connector.close() });
    const connector = this.others.get(origin) ?? this.connectorTo(origin);
    this.others.set(origin, connector);
    return connector;
  }

  /** Lends a connection now, or when one comes back. */
  borrow(waiter: PoolWaiter): void {
    if (this.room <= 0) {
      this.waiting.add(waiter);
      return;
    }
    this.lent++;
    this.own ??= this.connectorTo();
    waiter.useConnection((waiter.connector ?? this.own).take(waiter.options));
  }

  /** Removes a request from the queue for connections. */
  withdraw(waiter: PoolWaiter): void {
    this.waiting.delete(waiter);
  }

  /** Notes that a connection is no longer lent. */
  giveBack(): void {
    this.lent--;
    // Deferred, because the waiters may be about to be aborted along with the request that just ended.
    if (this.waiting.size > 0) queueMicrotask(() => this.serveWaiting());
  }

  park(response: Parked): void {
    const { parked } = this;
    parked.add(response);
    const [oldest] = parked;
    if (parked.size > MAX_PARKED) oldest?.evict();
  }

  /** Notes that a parked body is being read, or has ended. */
  unpark(response: Parked): void {
    this.parked.delete(response);
  }

  /** Closes the connections. */
  close(): void {
    this.own?.close();
    this.others?.clear();
  }

  private serveWaiting(): void {
    for (const waiter of this.waiting) {
      if (this.room <= 0) return;
      this.waiting.delete(waiter);
      this.borrow(waiter);
    }
  }
}
