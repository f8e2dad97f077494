import { createServer } from 'node:http';
import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { faultyUpstream } from '../src/testing/index.ts';
import { rejection } from './support/calls.ts';
import { upstreamOf } from './support/outboxes.ts';
import { BIG, client, listen, refusingOrigin, routedUpstream, WAYS } from './support/sockets.ts';

const retry = { backoff: { initial: 5 } };
const [OWN_WAYS, DISPATCHER_WAYS] = [WAYS.slice(0, 2), WAYS.slice(2)];

/** An upstream that answers its requests in these ways, and then with 'ok'. */
function answering(...answers) {
  return listen(createServer((_, response) => (answers.shift() ?? (() => response.end('ok')))(response)));
}
const busy = (response) => response.writeHead(503).end('busy');

describe.each(OWN_WAYS)('%s', (_, send) => {
  test.each([
    ['a 503', busy],
    ['a 503 with a large body', (response) => response.writeHead(503).end(BIG)],
    ['a reset', (response) => response.socket.resetAndDestroy()],
    ['a read timeout', () => {}],
  ])('a GET is retried after %s, and leaves no slot or socket behind', async (_, fault) => {
    const upstream = await answering(fault, fault);
    const dep = client(upstream.origin, { retry, timeout: { read: 300 }, bulkhead: { max: 1 } });
    expect(await (await send(dep, '/')).text()).toBe('ok');
    expect(dep.stats()).toMatchObject({ failures: 2, successes: 1, bulkhead: { active: 0 } });
    await expect.poll(() => upstream.sockets.size).toBe(1);
  });

  test('the last 503 is returned with its body', async () => {
    const upstream = await routedUpstream();
    const response = await send(client(upstream.origin, { retry }), '/status/503');
    expect([response.status, await response.text(), upstream.requests.length]).toEqual([503, '{"status":"503"}', 3]);
  });

  test('where the breaker opens in the wait, the 503 is returned if it is whole, and is an error if not', async () => {
    const answers = [];
    for (const fault of [busy, (response) => response.writeHead(503).write('part')]) {
      const dep = client((await answering(fault)).origin, { retry: { backoff: { initial: 200 } } });
      dep.on('call', () => setTimeout(() => dep.force('open')));
      answers.push(
        await send(dep, '/').then(
          (response) => response.text(),
          ({ code, status }) => [code, status],
        ),
      );
    }
    expect(answers).toEqual(['busy', ['UPSTREAM_FAILED', 503]]);
  });

  test.each(['POST', 'PUT', 'PATCH', 'DELETE'])('a %s that was sent is retried only if idempotent', async (method) => {
    const upstream = await answering(busy, busy);
    const dep = client(upstream.origin, { retry });
    const statusOf = async (options) => (await send(dep, '/', { method, body: 'x', ...options })).status;
    expect([await statusOf(), await statusOf({ idempotent: true }), upstream.requests.length]).toEqual([503, 200, 3]);
  });

  test('a POST that got no connection is retried, with its body', async () => {
    const upstream = await faultyUpstream(({ body }) => body);
    await upstream.fail('down');
    const dep = client(upstream.origin, { retry: { backoff: { initial: 200 } } });
    dep.on('call', () => upstream.recover());
    expect(await (await send(dep, '/', { method: 'POST', body: 'x' })).text()).toBe('"x"');
    await upstream.close();
  });

  test('a body that is a stream is never sent twice', async () => {
    const dep = client(await refusingOrigin(), { retry });
    await rejection(send(dep, '/', { method: 'POST', body: Readable.from(['x']), duplex: 'half', idempotent: true }));
    expect(dep.stats().calls).toBe(1);
  });

  test('Retry-After is waited for, and one beyond the total ends the call', async () => {
    const times = [];
    const later = (seconds) => (response) => {
      times.push(performance.now());
      response.writeHead(429, { 'Retry-After': seconds }).end();
    };
    const dep = client((await answering(later(0.3), later(60))).origin, { retry });
    expect([(await send(dep, '/')).status, times.length]).toEqual([429, 2]);
    expect(times[1] - times[0]).toBeGreaterThanOrEqual(300);
  });
});

test.each(DISPATCHER_WAYS)('%s is not retried', async (_, send) => {
  const dep = client((await answering(busy)).origin, { retry });
  expect([(await send(dep, '/')).status, await sleep(50), dep.stats().calls]).toEqual([503, undefined, 1]);
});

test('a Request is retried unless it has a body, which fetch uses up', async () => {
  const upstream = await routedUpstream();
  const dep = client(upstream.origin, { retry });
  for (const init of [{ method: 'PUT', body: 'x' }, {}]) {
    await dep.fetch(new Request(`${upstream.origin}/status/503`, init), { idempotent: true });
  }
  expect(upstream.requests).toHaveLength(4);
});

describe('an operation', () => {
  const posts = (upstream) => upstream.requests.filter(({ method }) => method !== 'GET');
  const LIMITS = [{}, { key: 'a' }, { deadline: '5s' }];

  test.each([
    [false, 1],
    [true, 3],
  ])('with idempotent: %s is run %d time(s), and a request in it is not retried apart', async (idempotent, runs) => {
    const upstream = await routedUpstream();
    const dep = client(upstream.origin, { retry });
    const work = async ({ fetch }) => Promise.reject(new Error((await fetch('/status/503', { key: 'a' })).statusText));
    await rejection(dep.operation('run', work, { idempotent })());
    expect(upstream.requests).toHaveLength(runs);
  });

  test.each(LIMITS)('whose attempt has failed sends nothing more, even with %j', async (limits) => {
    const upstream = await upstreamOf();
    await upstream.fail(503);
    const late = [];
    const work = ({ fetch }) => {
      late.push(rejection(sleep(50).then(() => fetch('/', { method: 'POST', ...limits }))));
      return fetch('/');
    };
    await client(upstream.origin, { retry }).operation('run', work, { idempotent: true })();
    expect([(await Promise.all(late)).length, posts(upstream)]).toEqual([3, []]);
  });

  test.each(LIMITS)('that has used a stream up is not run again, even if the request had %j', async (limits) => {
    const upstream = await upstreamOf();
    await upstream.fail(503);
    const work = async ({ request }, body) => {
      await request({ method: 'PUT', path: '/', body, ...limits });
      throw new Error('refused');
    };
    const put = client(upstream.origin, { retry }).operation('put', work, { idempotent: true });
    await rejection(put(Readable.from(['hello'])));
    expect(posts(upstream).map(({ body }) => body)).toEqual(['hello']);
  });
});

test('an upstream that is hard down gets at most 1.2 times the calls, and under 5% once the breaker is open', async () => {
  const upstream = await routedUpstream();
  const dep = client(upstream.origin, { retry, breaker: { cooldown: { initial: 600, max: 600 } } });
  const offer = async (path, calls, until = () => false) => {
    const [before, answers] = [upstream.requests.length, []];
    while (answers.length < calls && !until()) {
      answers.push(dep.request({ path, fallback: null }).then((response) => response?.body.dump()));
      await sleep(2);
    }
    await Promise.all(answers);
    return (upstream.requests.length - before) / answers.length;
  };
  await offer('/ok', 1000);
  const closed = await offer('/status/503', 2000, () => dep.state !== 'closed');
  const open = await offer('/status/503', 1000);
  console.log(`Requests for each call: ${closed.toFixed(3)} while closed, ${open.toFixed(3)} once open`);
  expect(closed).toSatisfy((load) => load > 1.05 && load <= 1.2);
  expect(open).toSatisfy((load) => load > 0 && load < 0.05);
});
