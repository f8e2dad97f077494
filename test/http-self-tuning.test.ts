import { createServer } from 'node:http';
import { describe, expect, test } from 'vitest';
import { fakeClock } from '../src/testing/index.ts';
import { BOTH_MODES, rejection } from './support/calls.ts';
import { eventually } from './support/servers.ts';
import { causeOf, client, listen, routedUpstream, WAYS } from './support/sockets.ts';

const text = async (response) => (await response).text();

async function trip(dep, path = '/status/500', send = WAYS[0][1]) {
  for (let i = 0; i < 50 && dep.state === 'closed'; i++) await text(send(dep, path));
  expect(dep.state).toBe('open');
}

/** A real upstream whose /stream sends a chunk when it is told to, and a dependency on a fake clock. */
async function streaming(options) {
  const responses = [];
  const { origin } = await listen(
    createServer(({ url }, response) => {
      if (url !== '/stream') return void response.writeHead(Number(url.split('/')[2])).end();
      responses.push(response);
      response.flushHeaders();
    }),
  );
  const clock = fakeClock();
  const dep = client(origin, { ...options, clock, timeout: { read: '5s', total: '70s' } });
  const open = async (count, signal) =>
    (await Promise.all(Array.from({ length: count }, () => dep.fetch('/stream', { signal })))).map(({ body }) =>
      body.getReader(),
    );
  /** Sends each stream a chunk every second. */
  const flow = async (readers, seconds) => {
    for (let second = 0; second < seconds; second++) {
      await clock.advance('1s');
      for (const response of responses) response.write('.');
      await Promise.all(readers.map((reader) => reader.read()));
    }
  };
  return { dep, clock, open, flow, responses };
}

test.each([
  ['cold', 0],
  ['warm', 30],
])('Promise.all of 500 on the defaults gives 500 results: %s', async (_, before) => {
  const upstream = await routedUpstream();
  const dep = client(upstream.origin, { timeout: { connect: '30s', read: '30s', total: '30s' } });
  for (let i = 0; i < before; i++) await text(dep.fetch('/slow/20'));
  const bodies = await Promise.all(Array.from({ length: 500 }, () => text(dep.fetch('/slow/20'))));
  expect(bodies).toEqual(Array(500).fill('ok'));
  expect(upstream.connections).toBeLessThanOrEqual(100);
});

describe.each(WAYS)('Retry-After through %s', (_, send) => {
  async function told(retryAfter, options) {
    const upstream = await listen(
      createServer((_, response) => {
        const date = 'Wed, 01 Jan 2020 00:00:00 GMT';
        response.writeHead(503, { date, 'retry-after': retryAfter }).end();
      }),
    );
    const clock = fakeClock();
    const dep = client(upstream.origin, { clock, ...options });
    await trip(dep, '/', send);
    return { dep, clock, upstream };
  }

  test.each([
    ['2', 2000],
    ['300', 300_000],
    ['Wed, 01 Jan 2020 00:01:30 GMT', 90_000],
    ['86400', 600_000],
  ])('of %s keeps the breaker open for %i ms', async (retryAfter, waitMs) => {
    const { dep, clock, upstream } = await told(retryAfter);
    await clock.advance(waitMs - 1);
    expect(causeOf(await rejection(send(dep, '/')))).toMatchObject({ code: 'CIRCUIT_OPEN', retryAfterMs: 1 });
    await clock.advance(1);
    expect([dep.state, upstream.requests.length]).toEqual(['half-open', 10]);
  });

  test('is obeyed only up to cooldown.max', async () => {
    const { dep } = await told('300', { breaker: { mode: 'auto', cooldown: { max: '20s' } } });
    expect(dep.stats().retryAfterMs).toBe(20_000);
  });
});

describe.each(BOTH_MODES)('the %s breaker', (_, mode) => {
  test('closes when the upstream is back and answers only 404', async () => {
    const { dep, clock } = await streaming(mode);
    await trip(dep);
    await clock.advance(dep.stats().retryAfterMs);
    for (let i = 0; i < 3; i++) await text(dep.fetch('/status/404'));
    expect(dep.state).toBe('closed');
  });

  test.each([3, 40])('stays closed when callers press Stop on streams that have flowed for %i s', async (seconds) => {
    const { dep, open, flow } = await streaming(mode);
    await text(dep.fetch('/status/200'));
    const stop = new AbortController();
    await flow(await open(20, stop.signal), seconds);
    stop.abort();
    await eventually(() => expect(dep.stats().bulkhead.active).toBe(0));
    expect(dep.stats()).toMatchObject({ state: 'closed', cancelled: 20, failures: 0 });
  });

  test('opens when callers press Stop on streams that have stalled', async () => {
    const { dep, clock, open, flow } = await streaming(mode);
    const stop = new AbortController();
    await flow(await open(20, stop.signal), 3);
    await clock.advance('4s');
    stop.abort();
    expect(dep.stats()).toMatchObject({ trips: 1, failures: 20 });
  });

  test('closes on probes that are streams once data flows, and counts each once', async () => {
    const { dep, clock, open, flow, responses } = await streaming(mode);
    await trip(dep);
    await clock.advance(dep.stats().retryAfterMs);
    const readers = [];
    for (let probe = 0; probe < 3; probe++) {
      readers.push(...(await open(1)));
      expect(dep.state).toBe('half-open');
      await flow(readers, 1);
    }
    expect(dep.stats()).toMatchObject({ state: 'closed', bulkhead: { active: 3 } });
    await flow(readers, 60);
    expect((await dep.fetch('/status/200')).status).toBe(200);
    for (const response of responses) response.end();
    await eventually(() => expect(dep.stats()).toMatchObject({ state: 'closed', successes: 4, window: { calls: 1 } }));
  });

  test('reopens on a probe that sends headers and then no data', async () => {
    const { dep, clock, open } = await streaming(mode);
    await trip(dep);
    await clock.advance(dep.stats().retryAfterMs);
    await open(1);
    await clock.advance('5s');
    expect(dep.state).toBe('open');
  });
});

test('a POST probes only if no GET has come for a while', async () => {
  const { dep, clock } = await streaming();
  await trip(dep);
  await clock.advance(dep.stats().retryAfterMs);
  const post = () => text(dep.fetch('/status/500', { method: 'POST', operation: 'GET' }));
  await expect(post()).rejects.toMatchObject({ code: 'CIRCUIT_OPEN' });
  await text(dep.fetch('/status/500'));
  await clock.advance(2 * dep.stats().retryAfterMs);
  await post();
  expect(dep.stats().failures).toBe(12);
});
