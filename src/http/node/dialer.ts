import { type ClientRequest, request } from 'node:http';
import type { Socket } from 'node:net';
import { unescape as percentDecode } from 'node:querystring';
import * as tls from 'node:tls';
import { buildConnector } from 'undici';
import type { CheckedHttpOptions } from '../../config/http-schema.ts';
import { hostOf, portOf, proxyFor } from './proxy-choice.ts';

/** A socket from the moment that it begins to connect. A `Socket` is one. */
export interface Line {
  readonly destroyed: boolean;
  readonly writableNeedDrain: boolean;
  destroy(): void;
}

/** Hears once how a connect has ended. */
export type OnDialed = (error: Error | null, socket: Socket | null) => void;

type Connect = (options: Omit<buildConnector.Options, 'port'> & { port: number }, done: OnDialed) => Socket;

/** Opens sockets to one origin: directly, at a unix socket or through a proxy. */
export class Dialer {
  readonly url: URL;
  /** Set if plain HTTP/1.1 requests are to be sent to a proxy, with their whole URL and these headers. */
  readonly forwardWith: Readonly<Record<string, string>> | undefined;
  private readonly proxy: { readonly url: URL; readonly connect: Connect } | undefined;
  private readonly options: tls.ConnectionOptions;
  private readonly connectors: { http1?: Connect; http2?: Connect } = {};

  constructor(origin: string, isOwn: boolean, options: CheckedHttpOptions) {
    const path = isOwn ? options.socketPath : undefined;
    this.url = new URL(origin);
    const proxy = path === undefined ? proxyFor(this.url, options) : undefined;
    this.options = { ...(isOwn ? options.tls : trustOnly(options.tls)), ...(path && { path }) };
    this.proxy = proxy && { url: proxy, connect: connector(trustOnly(options.tls), false) };
    // Many proxies allow a tunnel only to port 443.
    this.forwardWith = proxy && this.url.protocol === 'http:' ? credentialsOf(proxy) : undefined;
  }

  /** Begins to connect. `servername` is set if the request has a `Host` header of its own. */
  dial(version: 'http1' | 'http2', servername: string | undefined, done: OnDialed): Line {
    const { url, proxy } = this;
    this.connectors[version] ??= connector(this.options, version === 'http2');
    const connect = this.connectors[version];
    const target = { ...endpointOf(url), ...(servername && { servername }) };
    if (proxy === undefined) return connect(target, done);
    const toProxy = (then: OnDialed): Socket => proxy.connect(endpointOf(proxy.url), then);
    if (this.forwardWith !== undefined && version === 'http1') return toProxy(done);
    const secure = (httpSocket: Socket): Socket => connect({ ...target, httpSocket }, done);
    return new Tunnel(url, credentialsOf(proxy.url), toProxy, url.protocol === 'https:' ? secure : undefined, done);
  }
}

/** A connection through a proxy, made with `CONNECT`. It stands for whichever socket is the outermost so far. */
class Tunnel implements Line {
  private socket: Socket;

  constructor(
    target: URL,
    credentials: Readonly<Record<string, string>>,
    toProxy: (then: OnDialed) => Socket,
    secure: ((socket: Socket) => Socket) | undefined,
    done: OnDialed,
  ) {
    const fail = (error: Error): void => {
      this.socket.destroy();
      done(error, null);
    };
    this.socket = toProxy((error, socket) => {
      if (socket === null || error !== null) return fail(error as Error);
      const path = `${target.hostname}:${portOf(target)}`;
      const headers = { host: path, ...credentials };
      const asking: ClientRequest = request({ method: 'CONNECT', path, headers, createConnection: () => socket });
      asking.on('error', fail).on('connect', ({ statusCode = 0 }, _, early: Buffer) => {
        if (statusCode >= 300) return fail(tunnelRefused(path, statusCode));
        if (early.length > 0) socket.unshift(early);
        if (secure === undefined) done(null, socket);
        else this.socket = secure(socket);
      });
      asking.end();
    });
  }

  get destroyed(): boolean {
    return this.socket.destroyed;
  }

  get writableNeedDrain(): boolean {
    return this.socket.writableNeedDrain;
  }

  destroy(): void {
    this.socket.destroy();
  }
}

function tunnelRefused(target: string, status: number): Error {
  const hint = status === 407 ? "; put its user and password in the proxy's URL" : '';
  const message = `the proxy answered ${status} when asked to connect to ${target}${hint}`;
  return Object.assign(new Error(message), { code: 'ERR_PROXY_TUNNEL' });
}

/** undici's own connect timeout stays off. Its timers tick twice a second, and can't fire in under a second. */
function connector(options: tls.ConnectionOptions, allowH2: boolean): Connect {
  return buildConnector({ ...options, allowH2, timeout: 0 } as buildConnector.BuildOptions) as unknown as Connect;
}

function endpointOf(url: URL): Parameters<Connect>[0] {
  return { protocol: url.protocol, host: url.host, hostname: hostOf(url), port: portOf(url) };
}

function credentialsOf({ username, password }: URL): Record<string, string> {
  if (username === '' && password === '') return {};
  const secret = Buffer.from(`${percentDecode(username)}:${percentDecode(password)}`).toString('base64');
  return { 'proxy-authorization': `Basic ${secret}` };
}

/** Loading the public CAs takes tens of milliseconds, so it is done once for each `tls` option. */
const widerTrust = new WeakMap<tls.ConnectionOptions, tls.ConnectionOptions>();

/**
 * The TLS options for a server that isn't the dependency: a proxy, or where a redirect led. It is never shown the client
 * certificate. Its own certificate may come from the private CA or from a public one.
 */
function trustOnly(own: tls.ConnectionOptions | undefined): tls.ConnectionOptions {
  if (own?.ca === undefined) return {};
  if (!widerTrust.has(own)) {
    // Only the newer call includes NODE_EXTRA_CA_CERTS and the system's store.
    const usual = (tls as { getCACertificates?(): string[] }).getCACertificates?.() ?? tls.rootCertificates;
    widerTrust.set(own, { secureContext: tls.createSecureContext({ ca: [own.ca, usual].flat() }) });
  }
  return widerTrust.get(own) as tls.ConnectionOptions;
}
