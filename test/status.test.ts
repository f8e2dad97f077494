import { createServer } from 'node:http';
import { createRequire } from 'node:module';
import express from 'express';
// The page's script exists only in the build.
import { statusFetchHandler, statusHandler } from 'switchgear/status';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { httpDependency } from '../src/http/index.ts';
import { dependency } from '../src/index.ts';
import { fakeClock } from '../src/testing/index.ts';
import { fail, guarded, never } from './support/calls.ts';
import { scratchFile } from './support/scratch.ts';
import { listen } from './support/sockets.ts';

const HTML = { accept: 'text/html,*/*' };

const named = (name, options) =>
  dependency(name, { timeout: { total: '1s' }, breaker: { minCalls: 4 }, clock: fakeClock(), ...options });
const serve = async (handler) => (await listen(createServer(handler))).origin;
const ask = (handler, init) => handler(new Request('http://localhost/status', init));
const statusOf = async (dependencies, options) => (await ask(statusFetchHandler(dependencies, options))).json();

async function failing(dep, count, options) {
  for (let call = 0; call < count; call++) await dep.call(fail, { fallback: null, ...options });
  return dep;
}

describe('the handler', () => {
  test('gives JSON, or the page to a browser, under any path of node:http and Express', async () => {
    const handler = statusHandler([guarded().dep]);
    const required = createRequire(import.meta.url)('switchgear/status').statusHandler([guarded().dep]);
    const app = await serve(express().use('/ops/status', handler).get('/got', required));
    for (const url of [await serve(handler), `${app}/ops/status`, `${app}/ops/status/`, `${app}/got`]) {
      expect((await (await fetch(url)).json()).dependencies).toMatchObject([{ name: 'inventory', state: 'closed' }]);
      expect(await (await fetch(url, { headers: HTML })).text()).toMatch(/^<!doctype html>/);
      expect(await (await fetch(`${url}?a=1&format=json`, { headers: HTML })).json()).toHaveProperty('instance');
    }
  });

  test('takes a dependency of every kind from the ESM and the CommonJS build, in any mix', async () => {
    const require = createRequire(import.meta.url);
    const loaders = [(name) => import(name), require];
    const [origin, timeout] = [await serve((_, response) => response.end()), { read: '5s', total: '5s' }];
    for (const load of loaders) {
      const [core, http] = [await load('switchgear'), await load('switchgear/http')];
      const deps = [
        core.dependency('plain', { timeout }),
        http.httpDependency('http', { origin, timeout }),
        http.httpDependencies('hosts', { timeout }),
      ];
      const handlers = [];
      for (const other of loaders) handlers.push((await other('switchgear/status')).statusFetchHandler(deps));
      await deps[0].call(() => 1);
      for (const dep of deps.slice(1)) await (await dep.fetch(origin)).text();
      for (const handler of handlers) {
        const { dependencies } = await (await ask(handler)).json();
        expect(dependencies.map(({ lastMinute }) => lastMinute.successes)).toEqual([1, 1, 1]);
      }
      await Promise.all(deps.map((dep) => dep.close()));
    }
  });

  test('is read-only and never cached, in both forms', async () => {
    const origin = await serve(statusHandler([]));
    for (const send of [(init) => fetch(origin, init), (init) => ask(statusFetchHandler([]), init)]) {
      const answers = await Promise.all(
        ['GET', 'HEAD', 'POST', 'DELETE', 'OPTIONS'].map(async (method) => {
          const response = await send({ method, headers: HTML });
          expect(response.headers.get('cache-control')).toBe('no-store');
          expect(response.headers.get('content-security-policy')).toMatch(/^default-src 'none'; script-src 'sha256-/);
          return [response.status, response.headers.get('allow'), (await response.text()) !== ''];
        }),
      );
      expect(answers).toEqual([[200, null, true], [200, null, false], ...Array(3).fill([405, 'GET, HEAD', true])]);
    }
  });

  test('lists the worst first, and equals as they were given', async () => {
    const dependencies = [
      named('well'),
      named('also well'),
      named('held closed', { force: 'closed' }),
      await failing(named('shadow', { shadow: true }), 4),
      await failing(named('one key'), 4, { key: 'a' }),
      named('held open', { force: 'open' }),
      await failing(named('open'), 4),
    ];
    expect((await statusOf(dependencies)).dependencies.map(({ name }) => name)).toEqual([
      'open',
      'held open',
      'one key',
      'shadow',
      'held closed',
      'well',
      'also well',
    ]);
  });

  test('says which process answers and when it started, the same through any handler', async () => {
    const [first, second] = [await statusOf([]), await statusOf([])];
    expect([second.instance, second.started]).toEqual([first.instance, first.started]);
    expect(Math.abs(Date.parse(first.started) + process.uptime() * 1000 - Date.now())).toBeLessThan(5000);
  });

  test('uses no probe', async () => {
    const { dep, clock, trip } = guarded({ breaker: { probes: 1 } });
    await trip();
    await clock.advance('10s');
    expect((await statusOf([dep])).dependencies[0].state).toBe('half-open');
    expect(await dep.call(() => 'probe')).toBe('probe');
  });

  test('lists at most 20 keys, and names them only when asked', async () => {
    const { dep } = guarded();
    dep.force('closed', 'tenant-held');
    await dep.call(() => 1, { key: 'tenant-well' });
    for (let id = 0; id < 25; id++) await failing(dep, 4, { key: `tenant-${id}` });
    const [hidden, shown] = [await statusOf([dep]), await statusOf([dep], { showKeys: true })];
    expect(JSON.stringify(hidden)).not.toContain('tenant');
    expect(hidden.dependencies[0].keys).toMatchObject({
      open: 25,
      forcedClosed: 1,
      unlisted: 6,
      listed: { length: 20 },
    });
    expect([hidden, shown].map(({ dependencies }) => dependencies[0].incidents.at(-1))).toMatchObject([
      { scope: 'key', reason: 'failure-rate' },
      { scope: 'key', key: 'tenant-24' },
    ]);
    expect(shown.dependencies[0].keys.listed[0]).toMatchObject({
      key: 'tenant-0',
      state: 'open',
      retryAfterMs: 10_000,
    });
  });

  test('shows the settings in force, and no origin, path or secret', async () => {
    const dep = httpDependency('catalog', {
      origin: 'https://secret-host.invalid',
      timeout: { read: '1s', total: '2s' },
      tls: { passphrase: 'secret-word' },
      record: scratchFile('secret-calls.jsonl', ''),
    });
    onTestFinished(() => dep.close());
    dep.backlog = () => Promise.reject(new Error('postgres://secret'));
    const handler = statusFetchHandler([dep], { showKeys: true });
    dep.configure({ bulkhead: { max: 7 } });
    const text = await (await ask(handler)).text();
    expect(JSON.parse(text).dependencies).toMatchObject([
      { settings: { bulkhead: { max: 7 } }, outbox: { up: false } },
    ]);
    expect(text).not.toContain('secret');
  });

  test('answers while a store hangs, and does not pile questions on it', async () => {
    const dep = Object.assign(guarded().dep, { backlog: vi.fn(never) });
    const handler = statusFetchHandler([dep]);
    for (const response of await Promise.all([ask(handler), ask(handler)]).then((both) => [...both, ask(handler)])) {
      expect((await (await response).json()).dependencies).toMatchObject([{ state: 'closed', outbox: { up: false } }]);
    }
    expect(dep.backlog).toHaveBeenCalledOnce();
  });

  test('a failure to read is a 500 and one warning, not a crash', async () => {
    const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
    onTestFinished(() => warn.mockRestore());
    const { dep } = guarded();
    const origin = await serve(statusHandler([dep]));
    dep.stats = () => JSON.parse('secret');
    const [first, second] = [await fetch(origin), await fetch(origin)];
    expect([first.status, second.status, warn.mock.calls.length]).toEqual([500, 500, 1]);
    expect(await first.text()).not.toContain('secret');
  });

  test.each([
    [named('a'), {}, 'give a list of dependencies'],
    [[{ name: 'a', backlog() {} }], {}, 'a is a wrapper or a copy'],
    [[named('a'), named('a')], {}, 'a is in the list twice'],
    [[], { showKeys: 'false' }, /showKeys is .false.; give true or false/],
    [[], { keys: true }, /no option .keys.; use showKeys or instance/],
  ])('refuses bad arguments: case %#', (dependencies, options, message) => {
    expect(() => statusHandler(dependencies, options)).toThrow(message);
  });
});
