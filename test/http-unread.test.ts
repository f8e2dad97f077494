import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { fakeClock } from '../src/testing/index.ts';
import { rejection } from './support/calls.ts';
import { eventually } from './support/servers.ts';
import { BIG, causeOf, client, listen, routedUpstream, WAYS } from './support/sockets.ts';

/** Answers /N with N bytes, and /N/open with N bytes of a body that never ends. */
function sizedUpstream() {
  return listen(
    createServer(({ url }, response) => {
      const [, bytes, open] = url.split('/');
      response[open ? 'write' : 'end'](BIG.subarray(0, Number(bytes)));
    }),
  );
}

describe.each(WAYS)('%s', (_, send) => {
  test.each([16_000, 100_000])(
    'unread bodies of %i bytes hold no slot or connection, and stay readable',
    async (bytes) => {
      const upstream = await sizedUpstream();
      const dep = client(upstream.origin, { bulkhead: { max: 5, queue: 5 } });
      const responses = [];
      for (let i = 0; i < 120; i++) responses.push(await send(dep, `/${bytes}`));
      await eventually(() => expect(dep.stats()).toMatchObject({ successes: 120, bulkhead: { active: 0 } }), 2000);
      expect(upstream.connections).toBeLessThanOrEqual(5);
      expect(await responses[0].text()).toHaveLength(bytes);
    },
  );

  test('large bodies that are read only after all have been asked for arrive whole', async () => {
    const dep = client((await sizedUpstream()).origin, { bulkhead: { max: 5, queue: 20 } });
    const responses = await Promise.all(Array.from({ length: 20 }, () => send(dep, '/1000000')));
    await eventually(() => expect(dep.stats().bulkhead.active).toBe(0), 2000);
    for (const { text } of responses) expect(await text()).toHaveLength(1_000_000);
    expect(dep.stats()).toMatchObject({ state: 'closed', calls: 20, successes: 20, bulkhead: { active: 0 } });
  });

  test('a large body that has given up its slot is still under the read timeout once it is read', async () => {
    const dep = client((await sizedUpstream()).origin, { timeout: { read: '400ms' } });
    const response = await send(dep, '/1000000/open');
    await eventually(() => expect(dep.stats().bulkhead.active).toBe(0));
    await sleep(500);
    expect(causeOf(await rejection(response.text())).phase).toBe('read');
    expect(dep.stats()).toMatchObject({ calls: 1, failures: 1, bulkhead: { active: 0 } });
  });
});

test.each([0, 300])(
  'an operation that looks only at the status, and works on for %i ms, frees its slot',
  async (ms) => {
    const upstream = await sizedUpstream();
    const dep = client(upstream.origin, { bulkhead: { max: 2, queue: 10 } });
    const ping = dep.operation('ping', async ({ fetch }) => (await sleep(ms, await fetch('/1000000'))).status);
    expect(await Promise.all(Array.from({ length: 6 }, () => ping()))).toEqual(Array(6).fill(200));
    await eventually(() => expect(dep.stats().bulkhead.active).toBe(0), 2000);
  },
);

test('unread bodies pass a probe, and never look like a hang', async () => {
  const upstream = await sizedUpstream();
  const clock = fakeClock();
  const dep = client(upstream.origin, { clock });
  for (let i = 0; i < 10; i++) await dep.call(() => Promise.reject(new Error('down')), { fallback: null });
  await clock.advance(dep.stats().retryAfterMs);
  for (let i = 0; i < 40; i++) {
    await dep.fetch('/1000000');
    await eventually(() => expect(dep.stats().bulkhead.active).toBe(0));
    await clock.advance(200);
  }
  await clock.advance('10s');
  expect(dep.stats()).toMatchObject({ state: 'closed', trips: 1, successes: 40, refused: 0 });
  await eventually(() => expect(upstream.sockets.size).toBe(0));
});

test('past a thousand unread bodies, the oldest is cut off and its socket closed', async () => {
  const upstream = await sizedUpstream();
  const clock = fakeClock();
  const dep = client(upstream.origin, { clock });
  const responses = [];
  for (let i = 0; i < 1005; i++) responses.push(await dep.request({ path: '/200000/open' }));
  await eventually(() => expect(upstream.sockets.size).toBe(1000));
  await expect(responses[0].body.text()).rejects.toThrow('read or cancel each body');
  await clock.advance('10s');
  expect(dep.stats()).toMatchObject({ successes: 1005, failures: 0 });
});

test('an unread body that drips holds no slot', async () => {
  const upstream = await routedUpstream();
  const dep = client(upstream.origin, { bulkhead: { max: 2, queue: 4 } });
  await Promise.all(Array.from({ length: 6 }, () => dep.fetch('/drip')));
  await eventually(() => expect(dep.stats().bulkhead.active).toBe(0), 2000);
});

test("close() doesn't wait for a body that nobody reads, but does for one that is being read", async () => {
  const dep = client((await sizedUpstream()).origin, { timeout: { read: '500ms', total: '1h' } });
  const [, read] = [await dep.fetch('/1000000/open'), await dep.fetch('/1000000/open')];
  await eventually(() => expect(dep.stats().bulkhead.active).toBe(0));
  const reading = rejection(read.text());
  await sleep(100);
  await dep.close();
  expect(dep.stats().timeouts.read).toBe(1);
  await reading;
});
