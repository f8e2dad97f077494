import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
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
