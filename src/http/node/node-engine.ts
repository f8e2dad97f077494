import { type ConnectionOptions, createSecureContext } from 'node:tls';
import { Dispatcher } from 'undici';
import { ConfigError } from '../../config/error.ts';
import type { Connector, Dispatch, Engine, GuardedDispatcher } from '../engine.ts';
import { CallersDispatcher } from './callers-dispatcher.ts';
import { Dialer } from './dialer.ts';
import { chosenGlobalDispatcher } from './global-dispatcher.ts';
import { Http1Connector } from './http1.ts';
import { Http2Connector } from './http2-connector.ts';
import { nodeFetch } from './node-fetch.ts';
import { checkProxyVariables } from './proxy-choice.ts';
import { Route } from './route.ts';

// It calls nothing of a dispatcher but `dispatch`, and neither does `fetch`.
const request: (this: Dispatch, options: Dispatcher.RequestOptions) => Promise<Dispatcher.ResponseData> =
  Dispatcher.prototype.request;

/** HTTP on Node.js: the built-in `fetch` and undici at the front, and Switchgear's own sockets at the back. */
export const nodeEngine: Engine = {
  hasFetchInFront: true,

  globalDispatcher: chosenGlobalDispatcher,

  check(name, options): void {
    if (options.tls !== undefined) checkTls(name, options.tls);
    checkProxyVariables(name, options);
  },

  fetch: nodeFetch,

  request: (options, via) => request.call(via, options),

  dispatcher: (via) => new Route(via) as Dispatcher as GuardedDispatcher,

  connector(origin, isOwn, options, limits): Connector {
    const dialer = new Dialer(origin, isOwn, options);
    const http1 = new Http1Connector(dialer, limits);
    return options.http2 ? new Http2Connector(dialer, limits, http1) : http1;
  },

  connectorThrough: (name, dispatcher) => new CallersDispatcher(name, dispatcher),
};

/** A bad key or certificate would otherwise fail every call, and a fallback would hide why. */
function checkTls(name: string, tls: ConnectionOptions): void {
  try {
    createSecureContext(tls);
  } catch (error) {
    const problem = `can't be used (${(error as Error).message}); give each key and certificate as PEM content, not a path`;
    throw new ConfigError(`${name}: tls ${problem}`, ['tls']);
  }
}
