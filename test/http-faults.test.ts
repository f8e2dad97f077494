import { createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { rejection } from './support/calls.ts';
import {
  BIG,
  causeOf,
  client,
  hangingOrigin,
  listen,
  refusingOrigin,
  routedUpstream,
  WAYS,
} from './support/sockets.ts';

/** Expects a timeout of 200 ms in this phase. undici's own timers could not fire before about a second. */
async function expectTimeout(dep, phase, action) {
  const beganMs = performance.now();
  const error = causeOf(await rejection(action()));
  const tookMs = performance.now() - beganMs;
  expect(error).toMatchObject({ code: 'TIMEOUT', phase, dependency: 'catalog' });
  expect(tookMs).toBeGreaterThanOrEqual(199);
  expect(tookMs).toBeLessThan(700);
  expect(dep.stats()).toMatchObject({ calls: 1, failures: 1, timeouts: { [phase]: 1 }, bulkhead: { active: 0 } });
}

const expectNoSockets = (upstream) => expect.poll(() => upstream.sockets.size).toBe(0);

describe.each(WAYS)('%s', (_, send) => {
  const text = async (...args) => (await send(...args)).text();

  test('a healthy upstream answers, over a kept connection', async () => {
    const upstream = await routedUpstream();
    const dep = client(upstream.origin);
    for (let i = 0; i < 5; i++) expect(await text(dep, '/ok')).toBe('ok');
    expect(await text(dep, '/echo', { method: 'POST', body: 'hello' })).toBe('hello');
    expect(dep.stats()).toMatchObject({ calls: 6, successes: 6, bulkhead: { active: 0 } });
    expect(upstream.connections).toBe(1);
    await dep.close();
    await expectNoSockets(upstream);
  });

  test('every status is returned; 5xx, 408 and 429 are failures, and other 4xx are nothing', async () => {
    const dep = client((await routedUpstream()).origin);
    for (const status of [200, 400, 404, 408, 429, 500, 503]) {
      const response = await send(dep, `/status/${status}`);
      expect([response.status, await response.text()]).toEqual([status, `{"status":"${status}"}`]);
    }
    expect(dep.stats()).toMatchObject({ successes: 1, ignored: 2, failures: 4 });
  });

  test('refused connections are failures, and an open breaker then refuses the call', async () => {
    const dep = client(await refusingOrigin(), { breaker: { minCalls: 2 } });
    const codes = [];
    for (let i = 0; i < 3; i++) codes.push(causeOf(await rejection(send(dep, '/ok'))).code);
    expect(codes).toEqual(['ECONNREFUSED', 'ECONNREFUSED', 'CIRCUIT_OPEN']);
  });

  test('a connect that hangs times out, and its socket is closed', async () => {
    const dep = client(await hangingOrigin(), { timeout: { connect: 200 } });
    const connecting = () => process.getActiveResourcesInfo().filter((kind) => kind === 'ConnectWrap').length;
    const before = connecting();
    await expectTimeout(dep, 'connect', () => send(dep, '/ok'));
    await expect.poll(connecting).toBeLessThanOrEqual(before);
  });

  test.each(['connect', 'total'])('a stalled TLS handshake ends at the %s timeout', async (phase) => {
    const upstream = await listen(
      createServer((socket) => socket.resume()),
      'https',
    );
    const dep = client(upstream.origin, { timeout: { [phase]: 200 } });
    await expectTimeout(dep, phase, () => send(dep, '/ok'));
    await expectNoSockets(upstream);
  });

  test.each([
    ['no headers', '/silent', 'read'],
    ['nothing but interim responses', '/hints', 'read'],
    ['a body that stalls', '/stall', 'read'],
    ['a dripping body', '/drip', 'total'],
  ])('%s ends at its timeout, and the connection is closed', async (_, path, phase) => {
    const upstream = await routedUpstream();
    const dep = client(upstream.origin, { timeout: { [phase]: 200 } });
    await expectTimeout(dep, phase, () => text(dep, path));
    await expectNoSockets(upstream);
    expect(upstream.connections).toBe(1);
  });

  test('each chunk of a body restarts the read timeout', async () => {
    const dep = client((await routedUpstream()).origin, { timeout: { read: 200, total: 600 } });
    expect(causeOf(await rejection(text(dep, '/drip'))).phase).toBe('total');
  });

  test('a reset mid-body is one failure, although the status was 200', async () => {
    const dep = client((await routedUpstream()).origin);
    const response = await send(dep, '/reset');
    expect(response.status).toBe(200);
    expect(causeOf(await rejection(response.text())).code).toMatch(/ECONNRESET|UND_ERR_SOCKET/);
    expect(dep.stats()).toMatchObject({ calls: 1, failures: 1, bulkhead: { active: 0 } });
  });

  test('a body that is never read counts by its status, is not slow, and frees all at the total timeout', async () => {
    const upstream = await routedUpstream();
    const dep = client(upstream.origin, { timeout: { read: 300, total: 800 }, breaker: { slow: { after: 500 } } });
    const response = await send(dep, '/big');
    expect(dep.stats().bulkhead.active).toBe(1);
    await expect.poll(() => dep.stats().bulkhead.active, { timeout: 3000 }).toBe(0);
    expect(dep.stats()).toMatchObject({ calls: 1, successes: 1, window: { failures: 0, slow: 0 } });
    await expectNoSockets(upstream);
    expect(causeOf(await rejection(response.text())).code).toBe('TIMEOUT');
  });

  test('a large body that is read late arrives whole, with no read timeout', async () => {
    const dep = client((await routedUpstream()).origin, { timeout: { read: 300 } });
    const response = await send(dep, '/big');
    await sleep(500);
    expect((await response.text()).length).toBe(BIG.length);
    expect(dep.stats().successes).toBe(1);
  });

  test.each([20_000, 70_000, 200_000])('an unread body of %i bytes survives the upstream closing', async (bytes) => {
    const dep = client((await routedUpstream()).origin);
    const response = await send(dep, `/last/${bytes}`);
    await sleep(100);
    expect((await response.text()).length).toBe(bytes);
    expect(await text(dep, '/ok')).toBe('ok');
  });

  test('a body that the caller drops counts by its status, and frees its slot', async () => {
    const dep = client((await routedUpstream()).origin);
    await (await send(dep, '/drip')).drop();
    await expect.poll(() => dep.stats()).toMatchObject({ calls: 1, successes: 1, bulkhead: { active: 0 } });
  });

  test("the caller's signal ends a connect at once, and counts as nothing", async () => {
    const dep = client(await hangingOrigin());
    expect((await rejection(send(dep, '/ok', { signal: AbortSignal.timeout(50) }))).name).toBe('TimeoutError');
    expect(dep.stats()).toMatchObject({ calls: 1, cancelled: 1, bulkhead: { active: 0 } });
  });

  test.each(['/silent', '/stall'])(
    'a caller who gives up on %s after half the read timeout reveals the hang',
    async (path) => {
      const dep = client((await routedUpstream()).origin, { timeout: { read: 800 } });
      await rejection(text(dep, path, { signal: AbortSignal.timeout(550) }));
      await expect.poll(() => dep.stats()).toMatchObject({ calls: 1, failures: 1, timeouts: { read: 0 } });
    },
  );

  test('a request that gave up in the queue is never sent, and the pool is no larger than the bulkhead', async () => {
    const upstream = await routedUpstream();
    const dep = client(upstream.origin, { bulkhead: { max: 2, queue: 3, maxWait: '5s' } });
    const sent = [1, 2, 3, 4].map(() => text(dep, '/slow/200'));
    await rejection(send(dep, '/ok', { signal: AbortSignal.timeout(50) }));
    await Promise.all(sent);
    expect([upstream.requests, upstream.connections]).toEqual([Array(4).fill('/slow/200'), 2]);
  });
});
