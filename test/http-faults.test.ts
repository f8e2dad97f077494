import { createServer } from 'node:net';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test, vi } from 'vitest';
import { fakeClock } from '../src/testing/index.ts';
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

const until = (condition) => vi.waitUntil(condition, { interval: 5, timeout: 10_000 });

/** A client with real sockets, whose timeouts run on a fake clock. */
function clientOnFakeClock(origin, timeout) {
  const clock = fakeClock();
  return { clock, dep: client(origin, { timeout, clock }) };
}

/** Waits until the upstream has written twice more. The client is in this process, so it has read the first write. */
async function moreArrives({ sockets }) {
  const written = () => [...sockets].reduce((sum, socket) => sum + socket.bytesWritten, 0);
  for (let writes = 0; writes < 2; writes++) {
    const before = written();
    await until(() => written() > before);
  }
}

/** Expects a timeout in this phase at exactly 200 ms. `underWay` is awaited at 0 ms and at 100 ms. */
async function expectTimeout(origin, phase, action, underWay) {
  const { dep, clock } = clientOnFakeClock(origin, { [phase]: 200 });
  const failure = rejection(action(dep));
  await until(() => dep.stats().bulkhead.active === 1);
  for (const stepMs of [100, 99]) {
    await underWay();
    await clock.advance(stepMs);
  }
  expect(dep.stats().calls).toBe(0);
  await clock.advance(1);
  expect(causeOf(await failure)).toMatchObject({ code: 'TIMEOUT', phase, dependency: 'catalog' });
  expect(dep.stats()).toMatchObject({ calls: 1, failures: 1, timeouts: { [phase]: 1 }, bulkhead: { active: 0 } });
}

/** Waits until the upstream has the request, and the client has had a round of I/O to read any answer. */
async function requestArrives({ requests }) {
  await until(() => requests.length > 0);
  await nextTurn();
  await nextTurn();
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
    const origin = await hangingOrigin();
    const connecting = () => process.getActiveResourcesInfo().filter((kind) => kind === 'ConnectWrap').length;
    const before = connecting();
    await expectTimeout(origin, 'connect', (dep) => send(dep, '/ok'), nextTurn);
    await expect.poll(connecting).toBeLessThanOrEqual(before);
  });

  test.each(['connect', 'total'])('a stalled TLS handshake ends at the %s timeout', async (phase) => {
    const upstream = await listen(
      createServer((socket) => socket.resume()),
      'https',
    );
    const connected = () => until(() => upstream.connections > 0);
    await expectTimeout(upstream.origin, phase, (dep) => send(dep, '/ok'), connected);
    await expectNoSockets(upstream);
  });

  test.each([
    ['no headers', '/silent', 'read', requestArrives],
    ['nothing but interim responses', '/hints', 'read', moreArrives],
    ['a body that stalls', '/stall', 'read', requestArrives],
    ['a dripping body', '/drip', 'total', moreArrives],
  ])('%s ends at its timeout, and the connection is closed', async (_, path, phase, underWay) => {
    const upstream = await routedUpstream();
    await expectTimeout(
      upstream.origin,
      phase,
      (dep) => text(dep, path),
      () => underWay(upstream),
    );
    await expectNoSockets(upstream);
    expect(upstream.connections).toBe(1);
  });

  test('each chunk of a body restarts the read timeout', async () => {
    const upstream = await routedUpstream();
    const { dep, clock } = clientOnFakeClock(upstream.origin, { read: 200, total: 600 });
    const failure = rejection(text(dep, '/drip'));
    while (clock.now() < 600) {
      await moreArrives(upstream);
      await clock.advance(150);
    }
    expect(causeOf(await failure).phase).toBe('total');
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
    await expect.poll(() => dep.stats().calls, { timeout: 3000 }).toBe(1);
    expect(dep.stats()).toMatchObject({ bulkhead: { active: 0 }, successes: 1, window: { failures: 0, slow: 0 } });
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
      const upstream = await routedUpstream();
      const { dep, clock } = clientOnFakeClock(upstream.origin, { read: 800 });
      const caller = new AbortController();
      const failure = rejection(text(dep, path, { signal: caller.signal }));
      await requestArrives(upstream);
      await clock.advance(550);
      caller.abort();
      await failure;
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
