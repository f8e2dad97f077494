import { createServer } from 'node:http';
import axios from 'axios';
import pg from 'pg';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import * as http from '../src/http/index.ts';
import * as switchgear from '../src/index.ts';
import { examplesOf, exampleWith, runExample } from './support/doc-code.ts';
import { eventually, postgres, sql } from './support/servers.ts';
import { listen } from './support/sockets.ts';

const PAGE = 'docs/recipes.md';
const MODULES = { axios, pg, switchgear, 'switchgear/http': http };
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

test('the page has no recipe that is not run here', () => {
  const variables = examplesOf(PAGE).map(({ code }) => /process\.env\.(\w+)/.exec(code)?.[1]);
  expect(variables).toEqual(['CATALOG_URL', 'DATABASE_URL', 'BILLING_URL']);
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
    const { pool, orders, query } = await recipe('DATABASE_URL', url);
    onTestFinished(() => pool.end());
    const sleepers = () =>
      sql(url, `SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'`);
    return { url, pool, orders, query, sleepers };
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

  test('timeouts trip it, and then nothing is sent', async () => {
    const { url, query } = await started();
    await Promise.allSettled(Array.from({ length: MIN_CALLS }, () => query(SLEEP)));
    await expect(query('INSERT INTO orders VALUES (1)')).rejects.toMatchObject({ code: 'CIRCUIT_OPEN' });
    expect(await sql(url, 'SELECT id FROM orders')).toEqual([]);
  });
});
