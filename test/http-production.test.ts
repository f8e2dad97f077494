import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { rejection } from './support/calls.ts';
import { eventually } from './support/servers.ts';
import { client, listen, routedUpstream } from './support/sockets.ts';

test.each(['/status/503', '/silent'])(
  'with one of four shards at %s, no call to the others is refused',
  async (sick) => {
    const upstream = await routedUpstream();
    const dep = client(upstream.origin, { timeout: { read: '1s' } });
    const answers = [[], [], [], []];
    for (let round = 0; round < 200 || dep.stateOf(3) === 'closed'; round++) {
      for (const [key, ofKey] of answers.entries()) {
        const response = dep.request({ path: key === 3 ? sick : '/ok', key });
        ofKey.push(response.then(({ body }) => body.text()).catch(({ code }) => code));
      }
      await Promise.all([sleep(3), ...answers.slice(0, 3).map((ofKey) => ofKey.at(-1))]);
    }
    expect(new Set(await Promise.all(answers.slice(0, 3).flat()))).toEqual(new Set(['ok']));
    expect((await rejection(dep.fetch(sick, { key: 3 }))).code).toBe('CIRCUIT_OPEN');
    expect(dep.stats()).toMatchObject({ state: 'closed', keys: { closed: 3, open: 1 } });
  },
);

test("an operation's requests with keys of their own are judged by those keys", async () => {
  const dep = client((await routedUpstream()).origin, { breaker: { minCalls: 2 } });
  const gather = dep.operation('gather', ({ fetch }) =>
    Promise.all(['/ok', '/status/503'].map(async (key) => (await fetch(key, { key, fallback: null }))?.text())),
  );
  for (let i = 0; i < 3; i++) expect(await gather()).toEqual(['ok', undefined]);
  expect([dep.state, dep.stateOf('/ok'), dep.stateOf('/status/503')]).toEqual(['closed', 'closed', 'open']);
});

/** An upstream that answers only once this many requests are waiting. */
function inBatchesOf(size) {
  const waiting = [];
  return listen(
    createServer((_, response) => {
      if (waiting.push(response) === size) for (const each of waiting.splice(0)) each.end('ok');
    }),
  );
}
const fetchAll = (dep, count) => Promise.all(Array.from({ length: count }, async () => (await dep.fetch('/')).text()));

test('in shadow, the pool holds back no more than the bulkhead does', async () => {
  const dep = client((await inBatchesOf(5)).origin, { shadow: true, bulkhead: { max: 2 } });
  expect(await fetchAll(dep, 5)).toEqual(Array(5).fill('ok'));
  expect(dep.stats().wouldRefuse.bulkheadFull).toBe(3);
});

test('the pool grows and shrinks with the bulkhead', async () => {
  const upstream = await inBatchesOf(5);
  const dep = client(upstream.origin, { bulkhead: { max: 1 } });
  dep.configure({ bulkhead: { max: 5 } });
  dep.on('call', () => dep.configure({ bulkhead: { max: 2 } }));
  expect(await fetchAll(dep, 5)).toEqual(Array(5).fill('ok'));
  await eventually(() => expect(upstream.sockets.size).toBe(2));
});

test('a new read timeout holds for new calls, and a call in flight keeps its own', async () => {
  const dep = client((await routedUpstream()).origin);
  const early = dep.fetch('/slow/300');
  dep.configure({ timeout: { read: 50 } });
  expect(await rejection(dep.fetch('/slow/300'))).toMatchObject({ phase: 'read' });
  expect(await (await early).text()).toBe('ok');
});
