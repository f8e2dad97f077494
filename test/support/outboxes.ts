import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { httpDependency } from '../../src/http/index.ts';
import { queue } from '../../src/index.ts';
import { postgresOutbox } from '../../src/outbox/postgres.ts';
import { sqliteOutbox } from '../../src/outbox/sqlite.ts';
import { faultyUpstream } from '../../src/testing/index.ts';
import { scratchFolder } from './scratch.ts';
import { eventually, postgres, sql } from './servers.ts';

export const newFile = () => join(scratchFolder(), 'outbox.db');

/** Both kinds of store, each with a function that gives a new, empty place for one. `server()` is the PostgreSQL behind it. */
export function bothStores(...settings) {
  let server;
  beforeAll(async () => {
    server = await postgres(...settings);
  });
  afterAll(() => server?.remove());
  const stores = [
    ['SQLite', async () => newFile()],
    ['PostgreSQL', () => server.newDatabase()],
  ];
  return { stores, server: () => server };
}

/** An outbox that is quick to try again, and is closed when the test ends. */
export function open(place, options = {}) {
  const make = place.startsWith('postgres:') ? postgresOutbox : sqliteOutbox;
  const outbox = make(place, { rate: 1000, backoff: { initial: 10, max: 40 }, ...options });
  onTestFinished(() => outbox.close());
  return outbox;
}

export async function upstreamOf(handler) {
  const upstream = await faultyUpstream(handler);
  onTestFinished(() => upstream.close());
  return Object.assign(upstream, {
    bodies: () => upstream.requests.map(({ body }) => JSON.parse(body)),
    keys: () => upstream.requests.map(({ headers }) => headers['idempotency-key']),
  });
}

export const post = async ({ fetch }, body) =>
  (await fetch('/charges', { method: 'POST', body: JSON.stringify(body) })).json();

/** A service with one write operation. Its breaker stays closed unless told otherwise. */
export function service(origin, outbox, { work = post, idempotent, fallback = queue, options, ...rest } = {}) {
  const payments = httpDependency('payments', {
    origin,
    timeout: { read: '2s', total: '2s' },
    breaker: { minCalls: 1_000_000 },
    ...options,
  });
  onTestFinished(() => payments.close());
  const charge = payments.operation('charge', work, {
    idempotent,
    fallback: fallback({ outbox, orderingKey: false, ...rest }),
  });
  const deliveries = [];
  payments.on('delivery', ({ outcome }) => deliveries.push(outcome));
  return { payments, charge, deliveries };
}

export const states = async (outbox) => (await outbox.list()).map(({ state }) => state);

/** Waits until the outbox holds entries in just these states. */
export const settlesTo = (outbox, expected) => eventually(async () => expect(await states(outbox)).toEqual(expected));

/** Runs SQL on a store, behind the outbox's back. */
export const execute = (place, text) =>
  place.startsWith('postgres:') ? sql(place, text) : new Sqlite(place).exec(text).close();

/** Moves every stored time, which to the outbox is the same as moving the clock the other way. */
export const shiftTimes = (place, ms) =>
  execute(
    place,
    `UPDATE switchgear_outbox SET queued_at = queued_at + ${ms}, due_at = due_at + ${ms},
       changed_at = changed_at + ${ms} * sign(changed_at), held_until = held_until + ${ms} * sign(held_until);
     UPDATE switchgear_outbox_operations SET seen_at = seen_at + ${ms}, paused_until = paused_until + ${ms} * sign(paused_until)`,
  );

/** Stores these writes of payments' `charge`, untried, and leaves no process to send them. */
export async function fill(place, writes, options = {}) {
  const outbox = open(place);
  const { payments, charge } = service('http://127.0.0.1:1', outbox, { options: { force: 'open' }, ...options });
  await Promise.all(writes.map((write) => charge(write)));
  await payments.close();
  await outbox.close();
}

export const numbers = (count) => Array.from({ length: count }, (_, n) => n);
export const sorted = (values) => values.toSorted((a, b) => a - b);
