import { createServer } from 'node:http';
import { connect, createServer as createTcpServer } from 'node:net';
import axios from 'axios';
import * as ioredis from 'ioredis';
import pg from 'pg';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import * as http from '../src/http/index.ts';
import * as switchgear from '../src/index.ts';
import { examplesOf, exampleWith, runExample } from './support/doc-code.ts';
import { redisServer } from './support/fleets.ts';
import { eventually, postgres, sql } from './support/servers.ts';
import { listen } from './support/sockets.ts';

const PAGE = 'docs/recipes.md';
const MODULES = { axios, ioredis, pg, switchgear, 'switchgear/http': http };
const MIN_CALLS = 10;

/** A vendor's client in miniature. axios sends its requests through the given `fetch`, and its errors keep no status. */
class BillingSdk {
  constructor({ baseUrl, fetch }) {
    this.client = axios.create({ baseURL: baseUrl, adapter: 'fetch', env: { fetch } });
  }

  async invoice(id) {
    const { data } = await this.client.get(`/invoices/${id}`).catch(({ message }) => {
      throw new Error(`Billing: ${message}`);
    });
    return data;
  }
}

/** Runs the recipe that reads this environment variable, as it stands, and gives its exports. */
function recipe(variable, url) {
  const code = exampleWith(PAGE, `process.env.${variable}`);
  return runExample(code, { modules: MODULES, env: { [variable]: url }, declared: { BillingSdk } });
}

// axios would send even a request for loopback to a proxy that the environment names.
beforeAll(() => {
  for (const name of ['no_proxy', 'NO_PROXY', 'npm_config_no_proxy']) vi.stubEnv(name, '*');
  return () => vi.unstubAllEnvs();
});

test('the page has no recipe that is not run, here or in clients/sdk-recipes.test.ts', () => {
  const variables = examplesOf(PAGE).map(({ code }) => /process\.env\.(\w+)/.exec(code)?.[1]);
  expect(variables).toEqual([
    'S3_BUCKET',
    'OPENAI_URL',
    'STRIPE_URL',
    'REDIS_URL',
    'DATABASE_URL',
    'CATALOG_URL',
    'BILLING_URL',
  ]);
});

/** A recipe's lines, without imports, comments, and each paragraph that starts with `// Your`, which is the user's own. */
const glueOf = (code) =>
  code
    .split('\n\n')
    .filter((paragraph) => !paragraph.startsWith('// Your'))
    .flatMap((paragraph) => paragraph.split('\n'))
    .filter((line) => !/^\s*(?:$|\/\/|import )/.test(line));

test.each([PAGE, 'docs/frameworks.md'])('each recipe in %s has at most 10 lines of glue, of 120 columns', (page) => {
  for (const glue of examplesOf(page).map(({ code }) => glueOf(code))) {
    expect(glue.length, glue.join('\n')).toBeLessThanOrEqual(10);
    expect(glue.length).toBeGreaterThan(1);
    expect(glue.filter((line) => line.length > 120)).toEqual([]);
  }
});

/** An upstream that answers with the status that ends the path, or hangs. */
function statusUpstream() {
  return listen(
    createServer(({ url }, response) => {
      const last = url.split('/').at(-1);
      if (last === 'hang') return;
      response.writeHead(Number(last), { 'content-type': 'application/json' }).end(JSON.stringify({ url }));
    }),
  );
}

describe.each([
  { title: 'axios', variable: 'CATALOG_URL', name: 'catalog', operation: 'getItem', path: '/items', phase: 'total' },
  { title: 'SDK', variable: 'BILLING_URL', name: 'billing', operation: 'getInvoice', path: '/invoices', phase: 'read' },
])('the $title recipe', ({ variable, name, operation, path, phase }) => {
  async function started() {
    const upstream = await statusUpstream();
    const { [name]: dep, [operation]: get } = await recipe(variable, upstream.origin);
    onTestFinished(() => dep.close());
    return { upstream, dep, get };
  }

  test('gives the parsed answer, as one call', async () => {
    const { dep, get } = await started();
    expect(await get('200')).toEqual({ url: `${path}/200` });
    expect(dep.stats()).toMatchObject({ calls: 1, successes: 1 });
  });

  test('a timeout falls back, closes the socket and frees the slot', async () => {
    const { upstream, dep, get } = await started();
    expect(await get.sourced('hang')).toMatchObject({ value: null, cause: { code: 'TIMEOUT', phase } });
    expect(upstream.requests).toEqual([`${path}/hang`]);
    await eventually(() => expect([upstream.sockets.size, dep.stats().bulkhead.active]).toEqual([0, 0]), 5000);
    expect(dep.stats().failures).toBe(1);
  });

  test('a 404 reaches the caller and never trips', async () => {
    const { dep, get } = await started();
    for (let i = 0; i < MIN_CALLS; i++) await expect(get('404')).rejects.toThrow('404');
    expect(dep.stats()).toMatchObject({ state: 'closed', ignored: MIN_CALLS, fallbacks: 0 });
  });

  test('503s trip it, and then nothing is sent', async () => {
    const { upstream, get } = await started();
    for (let i = 0; i < MIN_CALLS; i++) expect(await get('503')).toBe(null);
    expect(await get.sourced('200')).toMatchObject({ value: null, cause: { code: 'CIRCUIT_OPEN' } });
    expect(upstream.requests).toHaveLength(MIN_CALLS);
  });
});

test('the SDK is guarded outside an operation too', async () => {
  const upstream = await statusUpstream();
  const { billing, sdk } = await recipe('BILLING_URL', upstream.origin);
  onTestFinished(() => billing.close());
  for (let i = 0; i < MIN_CALLS; i++) await expect(sdk.invoice('503')).rejects.toThrow('503');
  await eventually(() => expect(billing.state).toBe('open'), 5000);
  await expect(sdk.invoice('200')).rejects.toThrow('Billing');
  expect(upstream.requests).toHaveLength(MIN_CALLS);
});

describe('the pg recipe', () => {
  // No rollback undoes a sequence's step, so it shows that the query began.
  const SLEEP = "SELECT nextval('sleeps'), pg_sleep(60)";
  let server;
  beforeAll(async () => {
    server = await postgres('fsync=off');
  });
  afterAll(() => server?.remove());

  async function started() {
    const url = await server.newDatabase();
    await sql(url, 'CREATE TABLE orders (id integer PRIMARY KEY); CREATE SEQUENCE sleeps');
    const { pool, orders, query, withClient } = await recipe('DATABASE_URL', url);
    onTestFinished(() => pool.end());
    const sleepers = () =>
      sql(url, `SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'`);
    return { url, pool, orders, query, withClient, sleepers };
  }

  test('gives the rows, and keeps its connection', async () => {
    const { pool, orders, query } = await started();
    expect(await query('INSERT INTO orders VALUES ($1) RETURNING id', [7])).toEqual([{ id: 7 }]);
    expect([orders.stats().successes, pool.idleCount]).toEqual([1, 1]);
  });

  test('a timeout stops the query on the server, and the next query works', async () => {
    const { url, orders, query, sleepers } = await started();
    await query('SELECT 1');
    await expect(query(SLEEP)).rejects.toMatchObject({ code: 'TIMEOUT' });
    expect(await sql(url, 'SELECT is_called FROM sleeps')).toEqual([{ is_called: true }]);
    // A backend that only `statement_timeout` had stopped would outlast this wait.
    await eventually(async () => expect(await sleepers()).toEqual([]), 5000);
    expect(orders.stats()).toMatchObject({ failures: 1, bulkhead: { active: 0 } });
    expect(await query('SELECT 1 AS one')).toEqual([{ one: 1 }]);
  });

  test('violated constraints and bad data reach the caller and never trip', async () => {
    const { orders, query } = await started();
    const insert = (id) => query('INSERT INTO orders VALUES ($1)', [id]);
    await insert(1);
    for (let i = 0; i < MIN_CALLS; i++) await expect(insert(1)).rejects.toMatchObject({ code: '23505' });
    await expect(insert('one')).rejects.toMatchObject({ code: '22P02' });
    expect(orders.stats()).toMatchObject({ state: 'closed', failures: 0, ignored: MIN_CALLS + 1 });
  });

  test('a connection that the server ends fails its query and nothing else', async () => {
    const { orders, query } = await started();
    await expect(query('SELECT pg_terminate_backend(pg_backend_pid())')).rejects.toMatchObject({ code: '57P01' });
    expect(orders.stats().failures).toBe(1);
    expect(await query('SELECT 1 AS one')).toEqual([{ one: 1 }]);
  });

  test('a transaction that throws is rolled back, and no later call finds itself inside it', async () => {
    const { orders, query, withClient } = await started();
    const work = withClient(async (client) => {
      await client.query('BEGIN; INSERT INTO orders VALUES (1)');
      throw new Error('changed my mind');
    });
    await expect(orders.call(work)).rejects.toThrow('changed my mind');
    expect(await query('SELECT id FROM orders')).toEqual([]);
  });

  test('a call that is cancelled while it waits for a connection runs nothing, and gives the connection up', async () => {
    const { pool, orders, withClient } = await started();
    const [controller, use] = [new AbortController(), vi.fn()];
    const call = orders.call(withClient(use), { signal: controller.signal });
    expect(pool.totalCount).toBe(1);
    controller.abort();
    await expect(call).rejects.toThrow('aborted');
    await eventually(() => expect([pool.totalCount, orders.stats().bulkhead.active]).toEqual([0, 0]));
    expect(use).not.toHaveBeenCalled();
  });

  test('timeouts trip it, and then nothing is sent', async () => {
    const { url, query } = await started();
    await Promise.allSettled(Array.from({ length: MIN_CALLS }, () => query(SLEEP)));
    await expect(query('INSERT INTO orders VALUES (1)')).rejects.toMatchObject({ code: 'CIRCUIT_OPEN' });
    expect(await sql(url, 'SELECT id FROM orders')).toEqual([]);
  });
});

describe('the ioredis recipe', () => {
  async function started(url) {
    const { redis, cache, increment } = await recipe('REDIS_URL', url);
    onTestFinished(() => redis.disconnect());
    return { redis, cache, increment };
  }

  /** A client with its defaults, under the same timeout. */
  function withoutRecipe(url) {
    const redis = new ioredis.Redis(url).on('error', () => {});
    onTestFinished(() => redis.disconnect());
    const cache = switchgear.dependency('redis', { timeout: { total: '500ms' } });
    return { redis, increment: (key) => cache.call(() => redis.incr(key)) };
  }

  /** A way to the server that can swallow all that clients send, as a network does when it fails. */
  async function lossyWay({ port }) {
    const way = { losing: false };
    const relay = await listen(
      createTcpServer((socket) => {
        const onward = connect(port, '127.0.0.1').on('error', () => {});
        socket.on('data', (chunk) => way.losing || onward.write(chunk)).on('close', () => onward.destroy());
        onward.pipe(socket);
      }),
      'redis',
    );
    const reset = () => {
      for (const socket of relay.sockets) socket.destroy();
    };
    return Object.assign(way, { url: relay.origin, reset });
  }

  const ready = ({ redis }) => eventually(() => expect(redis.status).toBe('ready'));

  test('commands that are made before the first connect wait for it, with no warning', async () => {
    const warned = vi.spyOn(process, 'emitWarning');
    onTestFinished(() => warned.mockRestore());
    const { redis, cache, increment } = await started((await redisServer()).url);
    cache.configure({ timeout: { total: '10s' } });
    expect(redis.status).not.toBe('ready');
    const counts = await Promise.all(Array.from({ length: 30 }, () => increment('n')));
    expect([Math.max(...counts), warned.mock.calls]).toEqual([30, []]);
  });

  describe.each([
    ['with the recipe, never runs', started, null],
    ['without the recipe, runs on reconnect', withoutRecipe, '1'],
  ])('%s:', (_, start, applied) => {
    test('a write that failed while the server was down', async () => {
      const server = await redisServer();
      const client = await start(server.url);
      await ready(client);
      await server.kill();
      await eventually(() => expect(client.redis.status).not.toBe('ready'));
      await expect(client.increment('n')).rejects.toThrow();
      await server.start();
      await ready(client);
      expect(await client.redis.get('n')).toBe(applied);
    });

    test('a write that timed out before the first connect', async () => {
      const server = await redisServer();
      server.signal('SIGSTOP');
      const client = await start(server.url);
      await expect(client.increment('n')).rejects.toMatchObject({ code: 'TIMEOUT' });
      server.signal('SIGCONT');
      await ready(client);
      expect(await client.redis.get('n')).toBe(applied);
    });

    test('a write that timed out because the network lost it', async () => {
      const way = await lossyWay(await redisServer());
      const client = await start(way.url);
      await ready(client);
      way.losing = true;
      await expect(client.increment('n')).rejects.toMatchObject({ code: 'TIMEOUT' });
      way.losing = false;
      way.reset();
      await new Promise((resolve) => client.redis.once('ready', resolve));
      expect(await client.redis.get('n')).toBe(applied);
    });
  });

  test('a connection that has gone silent is replaced, and its call gives up its slot', async () => {
    const way = await lossyWay(await redisServer());
    const client = await started(way.url);
    await ready(client);
    way.losing = true;
    await expect(client.increment('n')).rejects.toMatchObject({ code: 'TIMEOUT' });
    await eventually(() => expect(client.cache.stats().bulkhead.active).toBe(0));
    way.losing = false;
    await ready(client);
    expect(await client.redis.get('n')).toBe(null);
  });
});
