import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';
import { BOTH_MODES } from './support/calls.ts';
import { scratchFolder } from './support/scratch.ts';
import { listen, routedUpstream } from './support/sockets.ts';

/** Runs a script on the built package in a process of its own, which must end by itself. */
async function run(script) {
  const prelude = `import { dependency } from 'switchgear'; import { httpDependency } from 'switchgear/http';
    const report = (value) => console.log(JSON.stringify(value));`;
  const args = ['--expose-gc', '--input-type=module', '--eval', prelude + script];
  const { stdout, stderr } = await promisify(execFile)(process.execPath, args, { timeout: 20_000 });
  return { value: JSON.parse(stdout), stderr };
}

test('a script that trips a breaker, abandons work and keeps a connection exits without close', async () => {
  const { origin } = await routedUpstream();
  const { value } = await run(`
    const dep = dependency('a', { timeout: { total: '10m' }, breaker: { minCalls: 1, cooldown: { initial: '10m' } } });
    await dep.call(() => new Promise(() => {}), { deadline: 10, fallback: () => 0 });
    await dep.call(() => Promise.reject(new Error('down')), { fallback: () => 0 });
    const http = httpDependency('b', { origin: '${origin}', timeout: { read: '10m', total: '10m' } });
    await (await http.fetch('/ok')).text();
    await new Promise((resolve) => setTimeout(resolve, 20)).then(() => new Promise(setImmediate));
    report([dep.state, process.getActiveResourcesInfo().filter((kind) => /Timeout|TCP/.test(kind))]);`);
  expect(value).toEqual(['open', []]);
});

test("a Sentinel that never answers doesn't keep a finished script alive", async () => {
  const { port } = new URL((await listen(createServer({ allowHalfOpen: true }))).origin);
  const { value } = await run(`
    import { shareState } from 'switchgear/redis';
    const dep = dependency('a', { timeout: { total: 100 } });
    await shareState([dep], { name: 'shop', redis: { name: 'm', sentinels: [{ host: '127.0.0.1', port: ${port} }] } }).ready;
    report(dep.stats().fleet.connected);`);
  expect(value).toBe(false);
});

test('a call in flight keeps the process alive until it is answered', async () => {
  const { value } = await run(`
    const dep = dependency('a', { timeout: { total: 200 } });
    await dep.call(() => 1);
    report(await dep.call(() => new Promise(() => {}), { fallback: (cause) => cause.code }));`);
  expect(value).toBe('TIMEOUT');
});

test('10,000 dependencies that were used and dropped are collected', async () => {
  const { value } = await run(`
    const { signal } = new AbortController();
    const refs = [];
    async function use() {
      const dep = dependency('a', { timeout: { total: '10m' }, record: ${JSON.stringify(join(scratchFolder(), 'calls.jsonl'))} });
      await dep.call(() => 1, { signal });
      refs.push(new WeakRef(dep.guard));
    }
    for (let i = 0; i < 10000; i++) await use();
    await new Promise((resolve) => setTimeout(resolve, 20));
    gc();
    report(refs.filter((ref) => ref.deref()).length);`);
  expect(value).toBeLessThan(5);
});

test.each([
  ['before the requests have left', 'block();'],
  ['while the answers arrive', 'setTimeout(block, 10);'],
])('our own loop blocked for 300 ms %s causes no false timeout of 100 ms', async (_, stall) => {
  const { origin } = await routedUpstream();
  const { value } = await run(`
    const block = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300);
    const burst = (dep) => Promise.allSettled(Array.from({ length: 50 }, async () => (await dep.request({ path: '/slow/15' })).body.text()));
    await burst(httpDependency('warm-up', { origin: '${origin}', timeout: { read: '5s', total: '5s' } }));
    const dep = httpDependency('a', { origin: '${origin}', timeout: { connect: 100, read: 100, total: 100 } });
    const calls = burst(dep);
    ${stall}
    await calls;
    report(dep.stats());`);
  expect(value).toMatchObject({ successes: 50, failures: 0, state: 'closed' });
});

describe.each(BOTH_MODES)('the %s breaker', (_, mode) => {
  // The second request of each operation takes 400 ms, so it can't make up for the time that was lost.
  test.each([
    ['past the timeout', 1500, ''],
    ['nearly up to the timeout', 850, ''],
    ['nearly up to the timeout, just after another call', 850, 'await two();'],
  ])('stays closed when our own loop stalls %s, during operations of two requests', async (_, stallMs, before) => {
    const { origin } = await routedUpstream();
    const { value } = await run(`
      const get = async ({ request }, path) => (await request({ path })).body.text();
      await get(httpDependency('warm-up', { origin: '${origin}', timeout: { read: '5s', total: '5s' } }), '/ok');
      const dep = httpDependency('a', { origin: '${origin}', timeout: { read: 1000, total: 1000 }, ...${JSON.stringify(mode)} });
      const two = dep.operation('two', async (context) => [await get(context, '/slow/50'), await get(context, '/slow/400')], { fallback: 0 });
      ${before}
      const calls = Array.from({ length: 20 }, () => two());
      await new Promise((resolve) => setTimeout(resolve, 10));
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ${stallMs});
      await Promise.all(calls);
      report(dep.stats());`);
    expect(value.timeouts.total).toBeGreaterThanOrEqual(20);
    expect(value).toMatchObject({ state: 'closed', trips: 0, window: { failures: 0 } });
  });

  test('still opens on a real hang after our own loop has stalled', async () => {
    const { value } = await run(`
      const dep = dependency('a', { timeout: { total: 200 }, ...${JSON.stringify(mode)} });
      const hang = () => Promise.all(Array.from({ length: 20 }, () => dep.call(() => new Promise(() => {}), { fallback: 0 })));
      const stalled = hang();
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 400);
      await stalled;
      // A busy machine may stall this process again.
      for (let round = 0; round < 4 && dep.stats().trips === 0; round++) await hang();
      report(dep.stats().trips);`);
    expect(value).toBe(1);
  });

  const tripped = (cooldown) => `
    const breaker = { mode: '${mode.breaker?.mode ?? 'auto'}', cooldown: { initial: '${cooldown}' } };
    const dep = dependency('a', { timeout: { total: '10m' }, breaker });
    const halfOpen = new Promise((resolve) => dep.on('transition', ({ to }) => to === 'half-open' && resolve(to)));
    for (let i = 0; i < 10; i++) await dep.call(() => Promise.reject(new Error('down')), { fallback: 0 });`;

  test('keeps no process alive to announce half-open', async () => {
    expect((await run(`${tripped('10m')} report(dep.state);`)).value).toBe('open');
  });

  test('announces half-open to a process that is alive and makes no call', async () => {
    const { value } = await run(`${tripped('200ms')}
      const alive = setTimeout(() => {}, 15000);
      report(await halfOpen);
      clearTimeout(alive);`);
    expect(value).toBe('half-open');
  });
});

test('a stall of our own loop is no hang, even if calls are made before the answers are read', async () => {
  const { origin } = await routedUpstream();
  const { value } = await run(`
    const dep = httpDependency('a', { origin: '${origin}', timeout: { read: '10s', total: '10s' } });
    const burst = (path) => Promise.allSettled(Array.from({ length: 20 }, async () => (await dep.request({ path })).body.text()));
    await burst('/ok');
    const calls = burst('/slow/20');
    await new Promise((resolve) => setTimeout(resolve, 10));
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 3000);
    await Promise.all([calls, burst('/ok')]);
    report(dep.stats());`);
  expect(value).toMatchObject({ successes: 60, trips: 0 });
});

test.each(['', 'process.exit(0);'])('calls are recorded when the process ends without close: %j', async (ending) => {
  const path = join(scratchFolder(), 'calls.jsonl');
  await run(`
    const dep = dependency('a', { timeout: { total: '1s' }, record: ${JSON.stringify(path)} });
    for (let i = 0; i < 5000; i++) await dep.call(() => 1);
    report(0); ${ending}`);
  expect(readFileSync(path, 'utf8').trimEnd().split('\n')).toHaveLength(5000);
});

test('a full disk fails no call, and is reported once', async () => {
  const { value, stderr } = await run(`
    const dep = dependency('a', { timeout: { total: '1s' }, record: '/dev/full' });
    for (let i = 0; i < 10000; i++) await dep.call(() => new Promise(setImmediate));
    await dep.close();
    report(dep.stats());`);
  expect(value).toMatchObject({ successes: 10_000, unrecorded: 10_000 });
  expect(stderr.match(/the disk is full/g)).toHaveLength(1);
});

test('an operation that starts its own next call keeps none of the earlier ones', async () => {
  const { value } = await run(`
    const dep = httpDependency('a', { origin: 'http://127.0.0.1', timeout: { read: '1s', total: '1s' } });
    const refs = [];
    const poll = dep.operation('poll', ({ signal }) => {
      if (refs.push(new WeakRef(signal)) < 1000) return void setImmediate(poll);
      gc();
      report([refs.filter((ref) => ref.deref()).length < 5, dep.stats().calls]);
    });
    poll();`);
  expect(value).toEqual([true, 999]);
});

test('importing switchgear/http leaves the plain fetch as it was', async () => {
  const { origin } = await routedUpstream();
  // Node 20's fetch would fail this request on a newer undici's dispatcher.
  const { value } = await run(`
    const response = await fetch('${origin}/echo', { method: 'POST', body: 'abc', headers: { 'content-length': '3' } });
    const { Agent, getGlobalDispatcher } = await import('undici');
    report([await response.text(), getGlobalDispatcher() instanceof Agent]);`);
  expect(value).toEqual(['abc', false]);
});

test('a script that leaves a large body unread exits', async () => {
  const { origin } = await routedUpstream();
  const { value } = await run(`
    const http = httpDependency('b', { origin: '${origin}', timeout: { read: '10m', total: '10m' } });
    report((await http.fetch('/big')).status);`);
  expect(value).toBe(200);
});
