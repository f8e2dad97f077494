import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { rejection } from './support/calls.ts';
import { eventually } from './support/servers.ts';
import { client, listen, routedUpstream } from './support/sockets.ts';

test.each(['/status/503', '/silent'])(
  'with one of four shards at %s, no call to the others is refused',
  async (sick) => {
    const upstream = await routedUpstream();
    const dep = client(upstream.origin, { timeout: { read: '1s' } });
    const answers = [[], [], [], []];
    for (let round = 0; round < 200 || dep.stats().refusals.circuitOpen === 0; round++) {
      for (const [key, ofKey] of answers.entries()) {
        const response = dep.request({ path: key === 3 ? sick : '/ok', key });
        ofKey.push(response.then(({ body }) => body.text()).catch(({ code }) => code));
      }
      await Promise.all([sleep(3), ...answers.slice(0, 3).map((ofKey) => ofKey.at(-1))]);
    }
    expect(new Set(await Promise.all(answers.slice(0, 3).flat()))).toEqual(new Set(['ok']));
    // The sick shard's breaker is open or half-open by turns, so its next call may be a probe.
    expect(await Promise.all(answers[3])).toContain('CIRCUIT_OPEN');
    expect(dep.stats()).toMatchObject({
      state: 'closed',
      keys: { closed: 3 },
      incidents: [{ key: '3', end: undefined }],
    });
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

test("a request with its own key ends with its operation, and isn't cut off by close()", async () => {
  const upstream = await routedUpstream();
  const dep = client(upstream.origin, { bulkhead: { max: 2, queue: 2, maxWait: '5s' } });
  const busy = dep.fetch('/slow/300').then((response) => response.text());
  await rejection(dep.call(({ fetch }) => fetch('/ok?late', { key: 'a' }), { deadline: 50 }));
  await busy;
  const both = dep.call(async ({ fetch }) => {
    for (const key of ['a', 'b']) await (await fetch(`/ok?${key}`, { key })).text();
  });
  await Promise.all([both, dep.close()]);
  expect(upstream.requests).toEqual(['/slow/300', '/ok?a', '/ok?b']);
});

test.each(['fetch', 'request'])(
  'work that forgets to await %s gets its fallback, and no rejection goes unhandled',
  async (way) => {
    const dep = client((await routedUpstream()).origin);
    const unhandled = vi.fn();
    process.on('unhandledRejection', unhandled);
    onTestFinished(() => process.off('unhandledRejection', unhandled));
    const work = async (context) => context[way](way === 'fetch' ? '/silent' : { path: '/silent' }).json();
    expect(await dep.call(work, { fallback: (cause) => cause.message })).toMatch(/json is not a function/);
    await sleep(50);
    expect(unhandled).not.toHaveBeenCalled();
  },
);

test('when shadow ends, the calls that it let by keep no other from a connection', async () => {
  const dep = client((await routedUpstream()).origin, { shadow: true, bulkhead: { max: 1 } });
  const stop = new AbortController();
  const first = dep.fetch('/ok').then((response) => response.text());
  const hung = rejection(dep.fetch('/silent', { signal: stop.signal }));
  await first;
  dep.configure({ shadow: false });
  expect(await (await dep.fetch('/ok', { deadline: '2s' })).text()).toBe('ok');
  stop.abort();
  await hung;
  expect(dep.guard.gate.bulkhead.shadowOverflow).toBe(0);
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
