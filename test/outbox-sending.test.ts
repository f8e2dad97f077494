import { AsyncLocalStorage } from 'node:async_hooks';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { dependency, NotSentError, queue, reconcile, WriteInDoubtError } from '../src/index.ts';
import { never, rejection, watch } from './support/calls.ts';
import { newFile, open, post, service, settlesTo, upstreamOf } from './support/outboxes.ts';
import { eventually } from './support/servers.ts';
import { hangingOrigin, refusingOrigin } from './support/sockets.ts';

const QUICK = { timeout: { connect: '100ms', read: '100ms', total: '300ms' } };

async function running({ handler, outboxOptions, ...options } = {}) {
  const upstream = await upstreamOf(handler);
  const outbox = open(newFile(), outboxOptions);
  return { upstream, outbox, ...service(upstream.origin, outbox, options) };
}

/** A service with one write queued, unsent, whose upstream is then brought back by `revive`. */
async function draining(options, revive = (upstream) => upstream.recover()) {
  const all = await running(options);
  await all.upstream.fail('down');
  await all.charge(1);
  await revive(all.upstream);
  return all;
}

const answering =
  (...statuses) =>
  () =>
    Response.json({}, { status: statuses.shift() ?? 200 });

describe('a live write that fails', () => {
  const MAY_BE_SENT = [503, 429, 'hang', 'reset', 'lost-response', 'broken-body'];

  test.each(MAY_BE_SENT)(
    'with %s may have been sent, so its caller is told that and it is not queued',
    async (fault) => {
      const { upstream, outbox, charge } = await running({ options: QUICK });
      await upstream.fail(fault);
      const error = await rejection(charge(1));
      expect(error).toBeInstanceOf(WriteInDoubtError);
      expect(error).toMatchObject({ idempotencyKey: upstream.keys()[0], cause: expect.any(Error) });
      expect(await outbox.list()).toEqual([]);
    },
  );

  test.each(MAY_BE_SENT)('with %s is queued if it is idempotent, and goes again under the first key', async (fault) => {
    const { upstream, outbox, charge } = await running({ options: QUICK, idempotent: true });
    await upstream.fail(fault);
    const { idempotencyKey } = await charge(1);
    await upstream.recover();
    await settlesTo(outbox, []);
    expect([upstream.requests.length > 1, new Set(upstream.keys())]).toEqual([true, new Set([idempotencyKey])]);
  });

  test('while connecting, or at the breaker or the bulkhead, was never sent and is queued', async () => {
    const options = { ...QUICK, bulkhead: { max: 1 }, breaker: { minCalls: 1 } };
    const { charge } = service(await hangingOrigin(), open(newFile(), { rate: 0.001 }), { options });
    const answers = [...(await Promise.all([charge.sourced(1), charge.sourced(2)])), await charge.sourced(3)];
    expect(answers.map(({ source, cause }) => [source, cause.phase ?? cause.code])).toEqual([
      ['queued', 'connect'],
      ['queued', 'BULKHEAD_FULL'],
      ['queued', 'CIRCUIT_OPEN'],
    ]);
  });

  test('is in doubt if an earlier request of its work was sent, though the last could not connect', async () => {
    const work = async (context, n) => {
      await post(context, n).catch(() => all.upstream.fail('down'));
      return post(context, n);
    };
    const all = await running({ work });
    await all.upstream.fail('lost-response');
    expect((await rejection(all.charge(1))).code).toBe('WRITE_IN_DOUBT');
  });

  test('is in doubt if its work sent it past the guard', async () => {
    const work = ({ signal }) => fetch(all.upstream.origin, { method: 'POST', signal });
    const all = await running({ work, options: QUICK });
    await all.upstream.fail('hang');
    expect((await rejection(all.charge())).code).toBe('WRITE_IN_DOUBT');
  });

  test('with a 4xx, or because its caller cancelled, goes to its caller and is not queued', async () => {
    const { upstream, outbox, charge } = await running({ idempotent: true });
    await upstream.fail(402);
    expect(await charge.sourced(1)).toEqual({ source: 'live', value: { error: 402 } });
    await upstream.fail('hang');
    expect((await rejection(charge.with({ signal: AbortSignal.timeout(50) })(2))).name).toBe('TimeoutError');
    expect(await outbox.list()).toEqual([]);
  });

  test('on a plain dependency is queued only if it never ran, or says that it was not sent', async () => {
    const { port } = new URL(await refusingOrigin());
    const refused = () => new Promise((_, reject) => connect({ port, host: '127.0.0.1' }).on('error', reject));
    const works = {
      refused,
      wrapped: () =>
        refused().catch((error) => Promise.reject(new Error('driver', { cause: new AggregateError([error, error]) }))),
      reset: () => Promise.reject(Object.assign(new Error('reset'), { code: 'ECONNRESET', syscall: 'read' })),
      late: never,
      unsent: () => refused().catch((error) => Promise.reject(new NotSentError(error))),
    };
    const db = dependency('db', { timeout: { total: '100ms' } });
    const save = db.operation('save', (_, name) => works[name](), {
      fallback: queue({ outbox: open(newFile()), orderingKey: false }),
    });
    const outcomes = Object.keys(works).map((name) =>
      save.sourced(name).then(
        ({ source }) => source,
        ({ code }) => code,
      ),
    );
    expect(await Promise.all(outcomes)).toEqual([...Array(4).fill('WRITE_IN_DOUBT'), 'queued']);
  });
});

describe('a write that is drained', () => {
  test.each([
    // statuses, idempotent, what is left, requests
    [[401, 401], false, [], 3],
    [[429], true, [], 2],
    [[429], false, ['in-doubt'], 1],
    [[421, 425, 407], false, [], 4],
    [[403], true, [], 2],
    [Array(50).fill(403), true, ['dead'], 6],
    [[503, ...Array(50).fill(403)], true, ['in-doubt'], 7],
    [[409, 409], true, [], 3],
    [[500, 503], true, [], 3],
    [[409], false, ['dead'], 1],
    [[422], true, ['dead'], 1],
    [Array(50).fill(404), false, ['dead'], 6],
    [[308, 301, 307], false, [], 4],
    [[302], true, [], 2],
    [[303], false, ['in-doubt'], 1],
    [[503], false, ['in-doubt'], 1],
    [[408], false, ['in-doubt'], 1],
    [Array(50).fill(409), true, ['in-doubt'], 10],
  ])('and answered %j (idempotent: %s) leaves %j after %i requests', async (statuses, idempotent, left, requests) => {
    const { upstream, outbox } = await draining({ handler: answering(...statuses), idempotent });
    await settlesTo(outbox, left);
    await sleep(60);
    expect([upstream.requests.length, new Set(upstream.keys()).size]).toEqual([requests, 1]);
  });

  test.each(['hang', 'lost-response'])(
    'into %s is set aside, with the reason, unless it is idempotent',
    async (fault) => {
      const { upstream, outbox, deliveries } = await draining({ options: QUICK }, (upstream) => upstream.fail(fault));
      await settlesTo(outbox, ['in-doubt']);
      expect((await outbox.list())[0].problem).toMatch(/timed out after 100ms|other side closed/);
      expect([deliveries.at(-1), upstream.requests.length]).toEqual(['in-doubt', 1]);
    },
  );

  test('is dead, not delivered, when its work hides the refusal behind a read that went well', async () => {
    const work = async (context, n) => (await (await context.fetch('/token')).text()) && post(context, n);
    const { outbox } = await draining({
      work,
      handler: ({ method }) => Response.json({}, { status: method === 'GET' ? 200 : 422 }),
    });
    await settlesTo(outbox, ['dead']);
  });

  test.each([
    [402, false, ['dead']],
    [503, false, ['in-doubt']],
    [503, true, []],
  ])(
    'answered %i (idempotent: %s) is not delivered because a later read went well',
    async (status, idempotent, left) => {
      const work = async (context, n) => (await post(context, n)) && (await context.fetch('/balance')).json();
      const answer = answering(status);
      const { upstream, outbox } = await draining({
        work,
        idempotent,
        handler: ({ method }) => (method === 'GET' ? {} : answer()),
      });
      await settlesTo(outbox, left);
      expect(upstream.keys().filter(Boolean)).toHaveLength(idempotent ? 2 : 1);
    },
  );

  test('that is accepted, and whose work then always throws, is set aside in the end', async () => {
    const { upstream, outbox } = await draining({
      idempotent: true,
      handler: () => new Response(null, { status: 204 }),
    });
    await settlesTo(outbox, ['in-doubt']);
    expect([upstream.requests.length, (await outbox.list())[0].problem]).toEqual([
      10,
      expect.stringContaining('answered 204'),
    ]);
  });

  test.each([
    [[422], false],
    [[503, 422], true],
  ])('and answered %j tells onRefusal whether it may have been applied: %s', async (statuses, mayBeApplied) => {
    const errors = [];
    const callbacks = { provisional: () => 0, onResult() {}, onRefusal: (error) => errors.push(error) };
    const { outbox } = await draining({
      handler: answering(...statuses),
      idempotent: true,
      fallback: reconcile,
      ...callbacks,
    });
    await settlesTo(outbox, ['dead']);
    expect(errors).toMatchObject([{ status: 422, mayBeApplied }]);
  });

  test('whose work says that it was not sent stays queued, unless its write was seen to leave', async () => {
    let token = false;
    const work = async (context, n) => {
      if (token) await post(context, n);
      throw new NotSentError(new Error('no token'));
    };
    const { outbox, charge, deliveries } = await running({ work });
    expect((await charge(1)).queued).toBe(true);
    await eventually(() => expect(deliveries.slice(0, 3)).toEqual(['retry', 'retry', 'retry']));
    token = true;
    await settlesTo(outbox, ['in-doubt']);
  });

  test('that always fails neither opens the breaker nor holds up the writes behind it', async () => {
    const handler = ({ body }) => Response.json({}, { status: body === '0' ? 500 : 200 });
    const options = { breaker: { window: { calls: 10 } } };
    const { upstream, outbox, payments, charge, deliveries } = await running({
      handler,
      idempotent: true,
      options,
      outboxOptions: { backoff: { initial: 20, max: 20 } },
    });
    for (let poison = 0; poison < 30; poison++) for (const n of [1, 1, 1, 0]) await charge(n);
    await eventually(() => expect(deliveries.length).toBeGreaterThan(12));
    expect(payments.stats().trips).toBe(0);

    const attempts = deliveries.length;
    await upstream.fail('down');
    await charge(2);
    await upstream.recover();
    await eventually(async () => expect(await outbox.list()).toHaveLength(30));
    expect(deliveries.length - attempts).toBeLessThan(15);
  });

  test('is not dead when it was accepted and only a later read was refused', async () => {
    const work = async (context, n) =>
      (await post(context, n)) && Promise.reject(new Error((await context.fetch('/receipt')).statusText));
    const { outbox } = await draining({
      work,
      handler: ({ method }) => Response.json({}, { status: method === 'GET' ? 404 : 201 }),
    });
    await settlesTo(outbox, ['in-doubt']);
  });

  test('is delivered when classify says that its 409 means "done already"', async () => {
    const options = { classify: ({ status }) => (status === 409 ? 'success' : undefined) };
    const { outbox, deliveries } = await draining({ options, handler: answering(409) });
    await settlesTo(outbox, []);
    expect(deliveries.at(-1)).toBe('delivered');
  });

  test('waits for the breaker, probes it alone, and then keeps to the rate and clear of live calls', async () => {
    const arrivals = [];
    let most = 0;
    const handler = () => {
      arrivals.push(performance.now());
      most = Math.max(most, all.payments.stats().bulkhead.active);
      return sleep(30, {});
    };
    const options = { bulkhead: { max: 8 }, breaker: { minCalls: 1, cooldown: { initial: '500ms', jitter: 0 } } };
    const all = await running({ handler, options, outboxOptions: { rate: 40 } });
    await all.upstream.fail('down');
    const beganMs = performance.now();
    for (let n = 0; n < 40; n++) await all.charge(n);
    await all.upstream.recover();
    await settlesTo(all.outbox, []);
    expect([arrivals.length, most, all.payments.state]).toEqual([40, 2, 'closed']);
    expect(arrivals[0] - beganMs).toBeGreaterThan(500);
    expect(arrivals.at(-1) - arrivals[0]).toBeGreaterThan(800);
  });

  test('runs outside the context of the caller who queued it', async () => {
    const storage = new AsyncLocalStorage();
    const seen = [];
    const work = (context, n) => seen.push(storage.getStore()) && post(context, n);
    const { upstream, outbox, charge } = await running({ work });
    await upstream.fail('down');
    await storage.run('alice', () => charge(1));
    await upstream.recover();
    await settlesTo(outbox, []);
    expect([...new Set(seen)]).toEqual(['alice', undefined]);
  });
});

describe('the idempotency key', () => {
  const options = { method: 'POST', body: '1' };
  test.each(
    Object.entries({
      'request with an object': ({ request }) => request({ ...options, path: '/', headers: { a: '1' } }),
      'request with a list': ({ request }) => request({ ...options, path: '/', headers: ['a', '1'] }),
      'request with a Map': ({ request }) => request({ ...options, path: '/', headers: new Map([['a', '1']]) }),
      'a request with its own deadline': ({ fetch }) => fetch('/', { ...options, headers: { a: '1' }, deadline: '1s' }),
      'an SDK on the dispatcher': ({ dispatcher }, origin) =>
        fetch(origin, { ...options, headers: { a: '1' }, dispatcher }),
    }),
  )('is sent by %s', async (_, send) => {
    const work = (context, origin) => send(context, origin).then(() => context.idempotencyKey);
    const { upstream, charge } = await running({ work });
    const key = await charge(upstream.origin);
    expect(upstream.requests).toMatchObject([{ headers: { a: '1', 'idempotency-key': key } }]);
  });

  test('is left off reads, and follows a redirect', async () => {
    const handler = ({ url }) =>
      url === '/charges' ? new Response(null, { status: 307, headers: { location: '/new' } }) : {};
    const work = async (context) => (await (await context.fetch('/token')).text()) && post(context, 1);
    const { upstream, charge } = await running({ work, handler, idempotencyKey: () => 'k' });
    await charge();
    expect(upstream.keys()).toEqual([undefined, 'k', 'k']);
  });

  test('never goes on two different writes, unless the work sets the header itself', async () => {
    const work = async ({ fetch, idempotencyKey }, own) => {
      await (await fetch('/first', options)).text();
      return fetch('/second', { ...options, headers: own ? { 'IDEMPOTENCY-KEY': `${idempotencyKey}-2` } : {} });
    };
    const { upstream, charge } = await running({ work, idempotencyKey: (own) => `k${Number(own)}` });
    expect((await rejection(charge(false))).code).toBe('SECOND_WRITE');
    await charge(true);
    expect(upstream.keys()).toEqual(['k0', 'k1', 'k1-2']);
  });

  test('does not pass from a write that was refused to a different one', async () => {
    const work = async ({ fetch }) => {
      for (const path of ['/customers', '/customers', '/charges']) await (await fetch(path, options)).text();
    };
    const { upstream, charge } = await running({ work, handler: answering(409, 409), idempotencyKey: () => 'k' });
    expect([(await rejection(charge())).code, upstream.keys()]).toEqual(['SECOND_WRITE', ['k', 'k']]);
  });

  test.each([
    ['X-Request-Id', { 'x-request-id': 'k' }],
    [false, {}],
  ])('goes in keyHeader %s', async (keyHeader, expected) => {
    const { upstream, charge } = await running({ keyHeader, idempotencyKey: () => 'k' });
    await charge(1);
    expect(
      Object.fromEntries(Object.entries(upstream.requests[0].headers).filter(([, value]) => value === 'k')),
    ).toEqual(expected);
  });
});

describe('a write that waits its turn behind one with its ordering key', () => {
  const ordered = { orderingKey: () => 'a', idempotent: true };

  test('goes live when that has succeeded', async () => {
    const { upstream, charge } = await running(ordered);
    const answers = await Promise.all([1, 2, 3].map((n) => charge.sourced(n)));
    expect([answers.map(({ source }) => source), upstream.bodies()]).toEqual([
      ['live', 'live', 'live'],
      [1, 2, 3],
    ]);
  });

  test('is sent with its arguments as they were at the call', async () => {
    const { upstream, charge } = await running(ordered);
    const reused = {};
    await Promise.all([1, 2, 3].map((n) => charge(Object.assign(reused, { n }))));
    expect(upstream.bodies()).toEqual([{ n: 1 }, { n: 2 }, { n: 3 }]);
  });

  test('is not queued if its caller cancels while the store is being asked', async () => {
    const { upstream, outbox, charge } = await running(ordered);
    await upstream.fail('down');
    await charge(1);
    const controller = new AbortController();
    const second = rejection(charge.with({ signal: controller.signal })(2));
    controller.abort('left');
    expect([await second, (await outbox.list()).length]).toEqual(['left', 1]);
  });

  test("leaves at once on its caller's signal or deadline, unsent", async () => {
    const { upstream, outbox, charge } = await running(ordered);
    await upstream.fail({ delay: '400ms' });
    const first = watch(charge(1));
    const errors = await Promise.all(
      [{ signal: AbortSignal.timeout(20) }, { deadline: 20 }].map((limits) => rejection(charge.with(limits)(2))),
    );
    expect([errors[0].name, errors[1].reason, first.settled]).toEqual(['TimeoutError', 'deadline', false]);
    await upstream.recover();
    await charge(3);
    expect([upstream.bodies(), await outbox.list()]).toEqual([[1, 3], []]);
  });

  test('is queued once it has waited a whole timeout', async () => {
    const { upstream, outbox, charge } = await running({
      ...ordered,
      options: { timeout: { read: '1s', total: '1s' } },
    });
    await upstream.fail({ delay: '550ms' });
    const answers = await Promise.all([1, 2, 3, 4].map((n) => charge.sourced(n)));
    expect(answers.map(({ source }) => source)).toEqual(['live', 'live', 'queued', 'queued']);
    await eventually(async () => expect([await outbox.list(), upstream.bodies()]).toEqual([[], [1, 2, 3, 4]]));
  });
});

test.each([
  [{}, [new URL('http://a'), () => {}], /neither sent nor queued: its arguments can't be stored: \[1\] is a function/],
  [{}, ['x'.repeat(1_000_001)], /over 1000000 bytes.*maxWriteBytes/],
  [{ orderingKey: ({ acount }) => acount }, [{ account: 1 }], /charge: orderingKey gave undefined/],
  [{ idempotencyKey: (key) => key }, ['a\r\nb'], /idempotencyKey gave .*visible ASCII/],
])(
  "a write that couldn't be queued is refused while all is well, before it is sent: case %#",
  async (options, args, message) => {
    const { upstream, charge } = await running(options);
    await expect(charge(...args)).rejects.toThrow(message);
    expect(upstream.requests).toEqual([]);
  },
);

test('a name that would mix two kinds of write is refused', async () => {
  const { outbox, payments, upstream } = await running();
  expect(() => payments.operation('charge', never, { fallback: queue({ outbox, orderingKey: false }) })).toThrow(
    'make it once',
  );
  expect(() => service(upstream.origin, outbox)).toThrow('another dependency of this name');
  expect(() => queue({ outbox: 'postgres://a:secret@db' })).toThrow(
    /^queue\(\): outbox must come from sqliteOutbox[^@]*$/,
  );
});
