import { RUNTIME } from '../../config/host.ts';
import type { Engine } from '../engine.ts';
import { FetchConnection } from './fetch-connection.ts';
import { nativeFetch } from './native-fetch.ts';
import { refuseSocketOptions } from './socket-options.ts';

/** HTTP on Bun, Deno and workerd. Their `fetch` takes no dispatcher, so it is the back end, and sends one hop at a time. */
export const nativeEngine: Engine = {
  checkGiven: refuseSocketOptions,

  fetch: nativeFetch,

  request(): never {
    throw new TypeError(`request() is undici's, and can't work on ${RUNTIME}; use fetch`);
  },

  dispatcher(): never {
    throw new TypeError(`dispatcher would be ignored on ${RUNTIME}; give the client the dependency's fetch instead`);
  },

  connector: () => ({ take: () => new FetchConnection(), close: () => {} }),

  connectorThrough(name): never {
    throw new TypeError(`${name}: dispatcher would be ignored on ${RUNTIME}; leave it out`);
  },
};
