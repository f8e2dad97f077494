import { Client, type Dispatcher } from 'undici';
import { timersAreFake } from '../../runtime/platform/system-clock.ts';
import type { Connection, ConnectionLimits, Connector } from '../engine.ts';
import type { Handler } from '../handler.ts';
import { flattenHeaders } from '../headers.ts';
import type { Dialer, Line, OnDialed } from './dialer.ts';

/** Keeps the idle HTTP/1.1 connections to one origin, and hands out the one that was used last. */
export class Http1Connector implements Connector {
  readonly dialer: Dialer;
  readonly limits: ConnectionLimits;
  private readonly idle: Http1Connection[] = [];
  private closed = false;

  constructor(dialer: Dialer, limits: ConnectionLimits) {
    this.dialer = dialer;
    this.limits = limits;
  }

  take(): Connection {
    // undici waits for `setImmediate` before it uses a connection again, and a fake one may never fire.
    const nowMs = timersAreFake() ? Number.POSITIVE_INFINITY : this.limits.now();
    for (let connection = this.idle.pop(); connection !== undefined; connection = this.idle.pop()) {
      if (nowMs < connection.retireAtMs) return connection;
      connection.destroy();
    }
    return new Http1Connection(this);
  }

  /** Takes back a connection whose request has ended cleanly. */
  keep(connection: Http1Connection): void {
    if (!this.closed && this.limits.mayKeep(this.idle.length)) this.idle.push(connection);
    else connection.destroy();
  }

  close(): void {
    this.closed = true;
    for (const connection of this.idle.splice(0)) connection.destroy();
  }
}

/** One keep-alive connection, made on first use and again whenever the upstream has closed it. */
class Http1Connection implements Connection {
  retireAtMs = Number.POSITIVE_INFINITY;
  private readonly connector: Http1Connector;
  private readonly client: Client;
  private line: Line | undefined;

  constructor(connector: Http1Connector) {
    const { dialer, limits } = connector;
    this.connector = connector;
    // undici's timers tick twice a second and can't fire in under a second, so Switchgear's timers replace them.
    this.client = new Client(dialer.url, {
      headersTimeout: 0,
      bodyTimeout: 0,
      connect: ({ servername }, done) => {
        this.retireAtMs = limits.retireAtMs();
        this.line = dialer.dial('http1', servername, done as OnDialed);
      },
    });
  }

  get lost(): boolean {
    return this.line?.destroyed === true;
  }

  get congested(): boolean {
    return this.line?.writableNeedDrain === true;
  }

  dispatch(request: Dispatcher.DispatchOptions, handler: Handler): void {
    const { url, forwardWith } = this.connector.dialer;
    this.client.dispatch(
      forwardWith === undefined ? request : forProxy(request, url.origin, forwardWith),
      handler as Dispatcher.DispatchHandler,
    );
  }

  release(ending: 'clean' | 'aborted' | 'upgraded'): void {
    // An upgraded socket is the caller's now, so closing the pool must not reach it.
    if (ending === 'upgraded') this.line = undefined;
    if (ending === 'aborted') this.destroy();
    else this.connector.keep(this);
  }

  /** Closes the connection at once. `client.destroy` alone would leave a socket that is still connecting. */
  destroy(): void {
    this.client.destroy(() => {});
    this.line?.destroy();
  }
}

/** A request as a forward proxy takes it: with its whole URL in place of the path. */
function forProxy(
  request: Dispatcher.DispatchOptions,
  origin: string,
  credentials: Readonly<Record<string, string>>,
): Dispatcher.DispatchOptions {
  const { path, headers } = request;
  return {
    ...request,
    path: String(path).startsWith('/') ? origin + path : path,
    headers: [...flattenHeaders(headers), ...flattenHeaders(credentials)],
  };
}
