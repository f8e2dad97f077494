import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { dependency, queue, shutdown } from '../src/index.ts';
import { rejection } from './support/calls.ts';
import { warnings } from './support/fleets.ts';
import { newFile, open, post, service, settlesTo, states, upstreamOf } from './support/outboxes.ts';
import { scratchFolder } from './support/scratch.ts';
import { eventually } from './support/servers.ts';

const retry = { backoff: { initial: 5 } };

describe('with retries', () => {
  test('a write that may have been sent is neither retried nor queued', async () => {
    const upstream = await upstreamOf();
    const { charge } = service(upstream.origin, open(newFile()), { options: { retry } });
    await upstream.fail('lost-response');
    expect([(await rejection(charge(1))).code, upstream.requests.length]).toEqual(['WRITE_IN_DOUBT', 1]);
  });

  test('a write whose request has a key is sent once, under its idempotency key', async () => {
    const upstream = await upstreamOf();
    const outbox = open(newFile());
    const work = ({ fetch }) => fetch('/charges', { method: 'POST', body: '1', key: 'a' });
    const options = { retry: { backoff: { initial: 200 } } };
    const { payments, charge } = service(upstream.origin, outbox, { work, options });
    await upstream.fail('down');
    payments.on('call', () => upstream.fail(503));
    expect((await rejection(charge(1))).code).toBe('WRITE_IN_DOUBT');
    expect([upstream.keys(), await outbox.list()]).toEqual([[expect.any(String)], []]);
  });

  test('an idempotent one is retried live and then queued, under one key, and the outbox adds no retries', async () => {
    const upstream = await upstreamOf();
    const outbox = open(newFile());
    const options = { retry: { ...retry, budget: 1 } };
    const { payments, charge, deliveries } = service(upstream.origin, outbox, { options, idempotent: true });
    await upstream.fail('broken-body');
    const { idempotencyKey } = await charge(1);
    await eventually(() => expect(deliveries).toContain('retry'));
    await upstream.recover();
    await settlesTo(outbox, []);
    expect([new Set(upstream.keys()), payments.stats().retries.sent]).toEqual([new Set([idempotencyKey]), 2]);
  });

  test('a write whose first attempt may have been sent is not called unsent because its last was not', async () => {
    const dep = dependency('ledger', { timeout: { total: '1s' }, retry });
    const errors = [new Error('lost'), ...Array(2).fill(Object.assign(new Error('refused'), { syscall: 'connect' }))];
    warnings();
    const outbox = open(newFile());
    await outbox.close();
    const write = dep.operation('write', () => Promise.reject(errors.shift()), {
      idempotent: true,
      fallback: queue({ outbox, orderingKey: false }),
    });
    expect([(await rejection(write())).code, errors]).toEqual(['WRITE_IN_DOUBT', []]);
    await dep.close();
  });
});

test('the outbox waits for Retry-After', async () => {
  const times = [];
  const later = () => Response.json({}, { status: 429, headers: { 'retry-after': '1' } });
  const upstream = await upstreamOf(() => (times.push(Date.now()) === 1 ? later() : {}));
  const outbox = open(newFile());
  const { payments, charge } = service(upstream.origin, outbox, { idempotent: true, options: { force: 'open' } });
  await charge(1);
  payments.configure({ force: undefined });
  await settlesTo(outbox, []);
  expect(times[1] - times[0]).toBeGreaterThanOrEqual(990);
});

test('in shadow, a stored write still waits for its open key', async () => {
  const upstream = await upstreamOf();
  const outbox = open(newFile());
  const { payments } = service(upstream.origin, outbox, { options: { shadow: true, breaker: { minCalls: 1 } } });
  const pay = payments.operation('pay', post, {
    key: () => 'a',
    idempotent: true,
    fallback: queue({ outbox, orderingKey: false }),
  });
  await upstream.fail(503);
  await pay(1);
  await eventually(() => expect(payments.stats().refused).toBe(1));
  expect(upstream.requests).toHaveLength(1);
});

test("writes for a key that is open wait, and don't hold up those of other keys", async () => {
  const upstream = await upstreamOf();
  const outbox = open(newFile());
  const { payments } = service(upstream.origin, outbox, { options: { breaker: { cooldown: { initial: '1s' } } } });
  const pay = payments.operation('pay', post, {
    key: (shard) => shard,
    fallback: queue({ outbox, orderingKey: false }),
  });
  payments.force('open');
  payments.force('open', 'sick');
  for (const shard of ['sick', 'sick', 'well']) await pay(shard);
  payments.release();
  await eventually(() => expect(upstream.bodies()).toEqual(['well']));
  payments.release('sick');
  await settlesTo(outbox, []);
  expect(payments.stats().refused).toBeLessThan(20);
});

describe('shutdown', () => {
  test('sends what is queued, lets calls end, writes the recording and closes the outbox', async () => {
    const upstream = await upstreamOf();
    const [place, record] = [newFile(), join(scratchFolder(), 'calls.jsonl')];
    const outbox = open(place, { rate: 20 });
    const { payments, charge } = service(upstream.origin, outbox, { options: { record } });
    payments.force('open');
    for (let n = 0; n < 5; n++) await charge(n);
    payments.release();
    const slow = payments.call(() => new Promise((resolve) => setTimeout(resolve, 1000, 'late')));

    expect(await shutdown([outbox, payments])).toEqual({ backlog: [] });
    expect([upstream.bodies().sort(), await Promise.race([slow, 'pending'])]).toEqual([[0, 1, 2, 3, 4], 'late']);
    expect(readFileSync(record, 'utf8').match(/"success"/g)).toHaveLength(6);
    expect((await rejection(charge(5))).code).toBe('CLOSED');
    await expect(outbox.list()).rejects.toThrow(/closed/);
  });

  test.each([
    ['keeps failing', { minCalls: 1_000_000 }, '300ms'],
    ['is open for longer', { minCalls: 1, cooldown: { initial: '1h' } }, '30m'],
  ])('says what is left, and leaves it stored, when the dependency %s', async (_, breaker, drain) => {
    const upstream = await upstreamOf();
    const place = newFile();
    const outbox = open(place);
    const { payments, charge } = service(upstream.origin, outbox, { options: { breaker } });
    await upstream.fail('down');
    await charge(1);
    const { backlog } = await shutdown([payments, outbox], { drain });
    expect([backlog, await states(open(place))]).toMatchObject([[{ operation: 'charge', pending: 1 }], ['waiting']]);
  });

  test('closes every part although one fails to', async () => {
    const heard = warnings();
    const closed = [];
    const parts = [{ close: () => Promise.reject(new Error('stuck')) }, { close: () => closed.push('other') }];
    expect([await shutdown(parts), closed, heard]).toEqual([
      { backlog: [] },
      ['other'],
      [expect.stringMatching(/close/)],
    ]);
  });

  test('names a wrong argument', async () => {
    await expect(shutdown([open(newFile())])).rejects.toThrow('through its dependencies');
    await expect(shutdown(dependency('a', { timeout: { total: 1 } }))).rejects.toThrow('give a list');
    await expect(shutdown([], { timeout: 1 })).rejects.toThrow('timeout is not an option');
  });
});
