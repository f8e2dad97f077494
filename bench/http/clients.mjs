import { IN_FLIGHT } from './suite.mjs';

// Each is imported on demand: loading undici would replace the dispatcher of the built-in `fetch` with its own.

async function guarded(origin) {
  const { httpDependency } = await import('../../dist/http.mjs');
  const timeout = { connect: '5s', read: '5s', total: '10s' };
  return httpDependency('bench', { origin, timeout, bulkhead: { max: IN_FLIGHT } });
}

/** By case and contender, what makes a client: `send(path)`, `close()` and, if it is guarded, `stats()`. */
export const CLIENTS = {
  request: {
    async switchgear(origin) {
      const dependency = await guarded(origin);
      const send = (path) => dependency.request({ method: 'GET', path });
      return { send, stats: () => dependency.stats(), close: () => dependency.close() };
    },
    async bare(origin) {
      const { Pool } = await import('undici');
      const pool = new Pool(origin, { connections: IN_FLIGHT });
      return { send: (path) => pool.request({ method: 'GET', path }), close: () => pool.close() };
    },
  },
  fetch: {
    async switchgear(origin) {
      const dependency = await guarded(origin);
      const send = (path) => dependency.fetch(origin + path);
      return { send, stats: () => dependency.stats(), close: () => dependency.close() };
    },
    bare: (origin) => ({ send: (path) => fetch(origin + path), close: () => {} }),
  },
};

/** By case, how to read a response. */
export const READERS = {
  request: { status: (response) => response.statusCode, text: (response) => response.body.text() },
  fetch: { status: (response) => response.status, text: (response) => response.text() },
};
