import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { brotliCompressSync, gzipSync } from 'node:zlib';
import axios from 'axios';
import express from 'express';
import { Agent } from 'undici';
import { describe, expect, onTestFinished, test } from 'vitest';
import { dependency, queue, reconcile } from '../src/index.ts';
import { rejection } from './support/calls.ts';
import {
  bothStores,
  execute,
  fill,
  newFile,
  numbers,
  open,
  service,
  settlesTo,
  sorted,
  states,
} from './support/outboxes.ts';
import { eventually } from './support/servers.ts';
import { listen, refusingOrigin } from './support/sockets.ts';

const { stores } = bothStores();
const HTML = { 'content-type': 'text/html; charset=utf-8' };
const PAGE = '<!DOCTYPE html><html><body>Back soon</body></html>';
const JSON_POST = { method: 'POST', headers: { 'content-type': 'application/json' } };

const redirect = (status, location) => (response) => response.writeHead(status, { location }).end();
const refuse = (status) => (response) => response.writeHead(status).end('{}');
const PROXY_ANSWERS = {
  'a 302 to a login page': redirect(302, '/login'),
  'a 307 to a login page': redirect(307, '/login'),
  'a 302 to another origin': redirect(302, 'http://127.0.0.1:1/login'),
  'a maintenance page': (response) => response.writeHead(200, HTML).end(PAGE),
};
const RARER_ANSWERS = {
  'a 303': redirect(303, '/login'),
  'a 301': redirect(301, '/login'),
  'a 308 to a page': redirect(308, '/away'),
  'a page with no label': (response) => response.end(PAGE),
  'a gzipped page': (response) => response.writeHead(200, { ...HTML, 'content-encoding': 'gzip' }).end(gzipSync(PAGE)),
  'a brotli page': (response) =>
    response.writeHead(200, { ...HTML, 'content-encoding': 'br' }).end(brotliCompressSync(PAGE)),
  'a page that comes after its headers': (response) => {
    response.writeHead(200, HTML).flushHeaders();
    setTimeout(() => response.end(PAGE), 50);
  },
};

/** An API that applies each write that reaches it, behind a proxy that answers with `intercept` while that gives an answer. */
async function proxied(intercept) {
  const api = { applied: [], turnedAway: 0, intercept };
  const server = createServer(async (request, response) => {
    const body = await text(request);
    if (request.url !== '/charges') return response.writeHead(200, HTML).end(PAGE);
    const answer = api.intercept?.(JSON.parse(body));
    if (answer) {
      api.turnedAway++;
      return answer(response);
    }
    api.applied.push(JSON.parse(body));
    response.writeHead(201, { 'content-type': 'application/json' }).end('{}');
  });
  return Object.assign(api, { origin: (await listen(server)).origin });
}

/** The usual work: it checks `response.ok`, and nothing else. */
async function checksOk({ fetch }, write) {
  const response = await fetch('/charges', { ...JSON_POST, body: JSON.stringify(write) });
  if (!response.ok) throw new Error(`answered ${response.status}`);
}

describe.each(stores)('a drain on %s', (_, newPlace) => {
  async function draining(writes, intercept, { outboxOptions, ...options } = {}) {
    const place = await newPlace();
    await fill(place, writes, { orderingKey: options.orderingKey ?? false });
    const api = await proxied(intercept);
    const outbox = open(place, outboxOptions);
    const defaultBreaker = { options: { breaker: {} } };
    return { api, place, outbox, ...service(api.origin, outbox, { work: checksOk, ...defaultBreaker, ...options }) };
  }

  test.each(Object.keys(PROXY_ANSWERS))('into %s keeps every write, and delivers them afterwards', async (name) => {
    const { api, outbox, deliveries } = await draining(numbers(60), () => PROXY_ANSWERS[name], { idempotent: true });
    await eventually(() => expect(api.turnedAway).toBeGreaterThan(11));
    expect([(await outbox.backlog())[0].pending, deliveries.includes('delivered')]).toEqual([60, false]);
    api.intercept = undefined;
    await settlesTo(outbox, []);
    expect(sorted(api.applied)).toEqual(numbers(60));
  });

  test.each([
    ['a maintenance page', PROXY_ANSWERS['a maintenance page']],
    ['503s', refuse(503)],
  ])('of two processes into %s puts only a handful of unsafe writes in doubt', async (_, answer) => {
    let isDown = true;
    const { api, place, outbox } = await draining(numbers(60), (n) => n >= 20 && isDown && answer);
    service(api.origin, open(place), { work: checksOk });
    await eventually(() => expect(api.turnedAway).toBeGreaterThan(1));
    await sleep(1500);
    isDown = false;
    await eventually(async () => expect((await outbox.backlog())[0].pending).toBe(0));
    const doubted = (await outbox.list({ state: 'in-doubt' })).map(({ args }) => args[0]);
    expect([doubted.length <= 7, sorted([...api.applied, ...doubted])]).toEqual([true, numbers(60)]);
  });

  test('that is paused by doubts goes on as soon as a live write is accepted', async () => {
    const { api, place, outbox, charge } = await draining(numbers(10), () => refuse(503));
    await eventually(async () => expect((await outbox.backlog())[0].inDoubt).toBe(2));
    await execute(place, 'UPDATE switchgear_outbox_operations SET paused_until = paused_until + 3600000');
    api.intercept = undefined;
    await eventually(async () => {
      await charge(99);
      expect(await states(outbox)).toEqual(['in-doubt', 'in-doubt']);
    });
  });

  test('is not paused for long by the doubts of an outage that is long past', async () => {
    const { api, place, outbox } = await draining(numbers(5), () => refuse(503));
    await eventually(async () => expect((await outbox.backlog())[0].inDoubt).toBe(2));
    await execute(place, 'UPDATE switchgear_outbox_operations SET doubts = 9, paused_until = paused_until - 7200000');
    await eventually(async () => expect((await outbox.backlog())[0].inDoubt).toBe(4));
    api.intercept = undefined;
    await settlesTo(outbox, Array(4).fill('in-doubt'));
  });

  test.each([403, 404, 400])('into a run of %is slows down, and then delivers all with no help', async (status) => {
    let isDown = true;
    const callbacks = { fallback: reconcile, provisional: () => 0, onResult() {}, onRefusal: expect.unreachable };
    const outboxOptions = { backoff: { initial: 100, max: 200 } };
    const intercept = (n) => n >= 50 && isDown && refuse(status);
    const { api, outbox } = await draining(numbers(200), intercept, { outboxOptions, ...callbacks });
    await eventually(() => expect(api.turnedAway).toBeGreaterThan(0));
    await sleep(1500);
    isDown = false;
    expect(api.turnedAway).toBeLessThan(30);
    await settlesTo(outbox, []);
    expect(sorted(api.applied)).toEqual(numbers(200));
  });

  test('loses nothing to a bad deploy on half of the instances', async () => {
    // Every other write meets a bad instance up to six times in a row.
    const tries = numbers(100).map((n) => (n % 2) * (1 + (n % 6)));
    const { api, outbox } = await draining(numbers(100), (n) => tries[n]-- > 0 && refuse(404));
    await settlesTo(outbox, []);
    expect(sorted(api.applied)).toEqual(numbers(100));
  });

  test.each([404, 422])('gives up one write that gets a %i among good ones, and holds none up', async (status) => {
    const { api, outbox } = await draining(numbers(60), (n) => n === 20 && refuse(status), {
      orderingKey: (n) => n % 10,
    });
    await settlesTo(outbox, ['dead']);
    expect([sorted(api.applied), api.turnedAway === 1]).toEqual([numbers(60).toSpliced(20, 1), status === 422]);
  });

  test('gives up a run of bad writes once others are accepted', async () => {
    const { api, outbox } = await draining(numbers(30), (n) => n < 10 && refuse(422));
    await settlesTo(outbox, Array(10).fill('dead'));
    expect(sorted(api.applied)).toEqual(numbers(30).slice(10));
  });
});

describe('a drain', () => {
  async function draining(writes, intercept, outboxOptions) {
    const place = newFile();
    await fill(place, writes);
    return { api: await proxied(intercept), outbox: open(place, outboxOptions) };
  }

  test('reaches good writes behind a long block of bad ones without working through it', async () => {
    const { api, outbox } = await draining(numbers(120), (n) => n < 100 && refuse(422), { backoff: { initial: 100 } });
    service(api.origin, outbox, { work: checksOk });
    await eventually(() => expect(api.applied.length).toBeGreaterThan(0));
    expect(api.turnedAway).toBeLessThan(20);
  });

  test('into 421s, which fetch sends twice, puts no write in doubt', async () => {
    const { api, outbox } = await draining(numbers(5), () => refuse(421));
    service(api.origin, outbox, { work: checksOk });
    await eventually(() => expect(api.turnedAway).toBeGreaterThan(10));
    api.intercept = undefined;
    await settlesTo(outbox, []);
  });

  test.each(['a 302 to a login page', 'a maintenance page'])(
    "through a busy pool of the user's own sees %s",
    async (name) => {
      const { api, outbox } = await draining(numbers(10), () => PROXY_ANSWERS[name]);
      const dispatcher = new Agent({ connections: 1 });
      let busy = true;
      const readers = numbers(3).map(async () => {
        while (busy) await (await fetch(`${api.origin}/other`, { dispatcher })).text();
      });
      const payments = dependency('payments', { timeout: { total: '5s' } });
      onTestFinished(() => payments.close());
      const work = (_, n) => checksOk({ fetch: (path, init) => fetch(api.origin + path, { ...init, dispatcher }) }, n);
      payments.operation('charge', work, { idempotent: true, fallback: queue({ outbox, orderingKey: false }) });
      await eventually(() => expect(api.turnedAway).toBeGreaterThan(5));
      busy = false;
      api.intercept = undefined;
      await Promise.all([...readers, settlesTo(outbox, [])]);
      expect(sorted(api.applied)).toEqual(numbers(10));
    },
  );
});

describe('a live write', () => {
  const ANSWERS = { ...PROXY_ANSWERS, ...RARER_ANSWERS };

  test.each(Object.keys(ANSWERS))('that gets %s is queued if idempotent, and else never called done', async (name) => {
    const api = await proxied(() => ANSWERS[name]);
    const outbox = open(newFile());
    expect((await service(api.origin, outbox, { work: checksOk, idempotent: true }).charge(1)).queued).toBe(true);
    const other = open(newFile());
    const heard = await service(api.origin, other, { work: checksOk })
      .charge.sourced(2)
      .catch((error) => error);
    const certainlyUnapplied = /307|301/.test(name);
    expect(heard.source ?? heard.code).toBe(certainlyUnapplied ? 'queued' : 'WRITE_IN_DOUBT');

    api.intercept = undefined;
    await Promise.all([settlesTo(outbox, []), settlesTo(other, [])]);
    expect(sorted(api.applied)).toEqual(certainlyUnapplied ? [1, 2] : [1]);
  });

  test('that times out, and whose retry finds its key in progress, is queued and applied once', async () => {
    const api = { started: 0, done: false };
    const server = createServer((_, response) => {
      if (api.started++ > 0) return response.writeHead(api.done ? 200 : 409).end('{}');
      setTimeout(() => Object.assign(api, { done: true }), 400);
    });
    const options = { timeout: { read: 100, total: '2s' }, retry: { backoff: { initial: 5 } } };
    const outbox = open(newFile(), { backoff: { initial: 100 } });
    const { charge } = service((await listen(server)).origin, outbox, { work: checksOk, idempotent: true, options });
    expect(await charge.sourced(1)).toMatchObject({ source: 'queued', cause: { code: 'TIMEOUT' } });
    await settlesTo(outbox, []);
    expect(api.done).toBe(true);
  });

  test("that repeats a queued write's key, and finds it in progress, hears that it is queued", async () => {
    const api = await proxied(() => refuse(503));
    const outbox = open(newFile(), { backoff: { initial: '1m' } });
    const { charge } = service(api.origin, outbox, { work: checksOk, idempotent: true, idempotencyKey: (n) => n });
    await charge(1);
    await eventually(async () => expect(await outbox.list()).toMatchObject([{ state: 'waiting', attempts: 1 }]));
    api.intercept = () => refuse(409);
    expect((await charge(1)).queued).toBe(true);
    await expect(charge(2)).rejects.toThrow('answered 409');
  });
});

describe('an Express API', () => {
  async function drainInto(answer, options) {
    const applied = [];
    const app = express().use(express.json({ strict: false }));
    app.post('/charges', (request, response) => answer(response, applied.push(request.body)));
    app.post('/v2/charges', (request, response) => response.json(applied.push(request.body)));
    app.get('/receipt', (_, response) => response.send(PAGE));
    const place = newFile();
    await fill(place, [1]);
    const outbox = open(place);
    service((await listen(createServer(app))).origin, outbox, { work: checksOk, ...options });
    return { outbox, applied };
  }

  test.each([
    ['a plain ok', (response) => response.send('ok')],
    ['a sentence', (response) => response.send('Thank you, 2 < 3 charges were made')],
    ['JSON that is labelled as HTML', (response) => response.send('{"receipt":"<p>paid</p>"}')],
    ['no body', (response) => response.type('html').end()],
  ])('that answers with %s has applied the write', async (_, answer) => {
    const { outbox, applied } = await drainInto(answer);
    await settlesTo(outbox, []);
    expect(applied).toEqual([1]);
  });

  test('that has moved is followed, and its JSON is proof', async () => {
    const { outbox } = await drainInto((response) => response.redirect(307, '/v2/charges'));
    await settlesTo(outbox, []);
  });

  test('that answers a form with a page has applied it', async () => {
    const work = ({ fetch }) => fetch('/charges', { method: 'POST', body: new URLSearchParams({ n: '1' }) });
    const { outbox } = await drainInto((response) => response.send(PAGE), { work });
    await settlesTo(outbox, []);
  });

  test('that answers 303 is believed if classify says so, and is never sent the write twice', async () => {
    const seeOther = (response) => response.redirect(303, '/receipt');
    const classify = ({ status }) => (status === 303 ? 'success' : undefined);
    const [told, untold] = [await drainInto(seeOther, { options: { classify } }), await drainInto(seeOther)];
    await Promise.all([settlesTo(told.outbox, []), settlesTo(untold.outbox, ['in-doubt'])]);
    expect([told.applied, untold.applied]).toEqual([[1], [1]]);
    expect((await untold.outbox.list())[0].problem).toMatch(/answered 303.*redirect/);
  });
});

describe.each([
  ['fetch', async (url, n) => void (await fetch(url, { ...JSON_POST, body: String(n) })).ok],
  [
    'axios',
    async (url, n) => void (await axios.post(url, String(n), { ...JSON_POST, proxy: false, validateStatus: null })),
  ],
])('a plain dependency that writes with %s, and returns nothing', (_, send) => {
  function writer(origin, place, idempotent) {
    const payments = dependency('payments', { timeout: { total: '2s' } });
    onTestFinished(() => payments.close());
    const outbox = open(place);
    const fallback = queue({ outbox, orderingKey: false });
    return {
      outbox,
      charge: payments.operation('charge', (_, n) => send(`${origin}/charges`, n), { idempotent, fallback }),
    };
  }

  test.each([
    ...Object.entries(PROXY_ANSWERS),
    ['a gzipped page', RARER_ANSWERS['a gzipped page']],
    ['a 503', refuse(503)],
    ['a 404', refuse(404)],
  ])('keeps its writes when they get %s', async (_, answer) => {
    const place = newFile();
    await fill(place, numbers(10));
    const api = await proxied(() => answer);
    const { outbox } = writer(api.origin, place, true);
    await eventually(() => expect(api.turnedAway).toBeGreaterThan(3));
    api.intercept = undefined;
    await settlesTo(outbox, []);
    expect(sorted(api.applied)).toEqual(numbers(10));
  });

  test('takes a plain ok that is labelled as HTML for a success', async () => {
    const api = await proxied(() => (response) => response.writeHead(200, HTML).end('ok'));
    expect((await writer(api.origin, newFile(), false).charge.sourced(1)).source).toBe('live');
  });

  test("never repeats a write whose 303 leads to an address that can't be reached", async () => {
    const nowhere = await refusingOrigin();
    const api = await proxied(() => redirect(303, `${nowhere}/receipt`));
    const place = newFile();
    await fill(place, [1]);
    const { outbox, charge } = writer(api.origin, place, false);
    expect((await rejection(charge(2))).code).toBe('WRITE_IN_DOUBT');
    await settlesTo(outbox, ['in-doubt']);
    expect(api.turnedAway).toBe(2);
  });
});
