import { createServer } from 'node:http';
import { createRequire } from 'node:module';
import express from 'express';
// The page's script exists only in the build.
import { statusFetchHandler, statusHandler } from 'switchgear/status';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { httpDependency } from '../src/http/index.ts';
import { dependency } from '../src/index.ts';
import { fakeClock } from '../src/testing/index.ts';
import { startBrowser } from './support/browser.ts';
import { fail, guarded, never } from './support/calls.ts';
import { scratchFile } from './support/scratch.ts';
import { eventually } from './support/servers.ts';
import { listen } from './support/sockets.ts';
import { queueing, rateLimited, selfTuning } from './support/traffic.ts';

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
    [[named('a'), named('a')], {}, 'a is in the list twice'],
    [[], { showKeys: 'false' }, /showKeys is .false.; give true or false/],
    [[], { keys: true }, /no option .keys.; use showKeys or instance/],
  ])('refuses bad arguments: case %#', (dependencies, options, message) => {
    expect(() => statusHandler(dependencies, options)).toThrow(message);
  });
});

describe('the page', () => {
  let browser;
  beforeAll(async () => {
    browser = await startBrowser();
  });
  afterAll(() => browser?.close());

  async function open(url, options) {
    const page = await browser.newPage(options);
    onTestFinished(() => page.close());
    const [errors, requests] = [[], new Set()];
    page.on('console', (message) => errors.push(message.text()));
    page.on('pageerror', (error) => errors.push(error.message));
    page.on('request', (request) => requests.add(request.url()));
    // It polls ten times as fast, so that the tests don't wait on it.
    await page.addInitScript('{ const wait = setTimeout; setTimeout = (then, ms) => wait(then, ms / 10); }');
    await page.goto(url);
    const shows = (selector, pattern) =>
      eventually(async () => expect((await page.innerText(selector)).replace(/\s+/g, ' ')).toMatch(pattern));
    return { page, errors, requests, shows };
  }

  test('follows a trip and a recovery, keeps what is unfolded, and asks nobody else', async () => {
    const { dep, clock, trip } = guarded({ breaker: { probes: 1, rampUp: '10s' } });
    await failing(dep, 1);
    const app = express().use('/ops/status', statusHandler([named('mail'), dep], { instance: 'pod-1' }));
    const url = `${await serve(app)}/ops/status?token=1`;
    const { page, errors, requests, shows } = await open(url);
    await shows('main', /^mail Closed.*inventory Closed.* 100% 1 of 1, too few threshold 50%/);
    await page.click('article:has-text("inventory") summary');
    await trip();
    await shows('main', /^inventory Open .*The cooldown ends in 10 s.*Failures [\d.]+\/s 4 in all/);
    await shows('header', /1 of 2 to look at Live from instance pod-1/);
    await clock.advance('10s');
    await shows('main', /^inventory Half-open/);
    await dep.call(() => 1);
    await clock.advance('5s');
    await shows('main', /^inventory Closed .*Ramping up It admits \d\d% of calls/);
    await clock.advance('5s');
    await shows('article:has-text("inventory")', /^(?!.*Ramping)inventory Closed .*breaker.rampUp 10s/);
    expect([errors, [...requests]]).toEqual([[], [url, `${url}&format=json`]]);
  });

  test('tells shadow, force, retries, the fleet and the outbox in words', async () => {
    const shadow = await failing(named('search', { shadow: true, retry: {} }), 6);
    const forced = named('payments', { force: 'open', shadow: true });
    forced.backlog = async () => [{ operation: 'charge', pending: 12, inDoubt: 1, dead: 0, oldestAgeMs: 90_000 }];
    forced.guard.attach({ stats: () => ({ fleet: { connected: true, instances: 5, votes: 2 } }) });
    const { errors, shows } = await open(`${await serve(statusHandler([shadow, forced]))}/status/`);
    await shows(
      'article >> nth=0',
      /Forced open 1 write to decide.*It refuses calls.*2 of 5.*Queued writes 12 oldest 90 s/,
    );
    await shows('article >> nth=1', /Would have opened.*Shadow Nothing is refused.*Would-be refusals \S+ 2 .*Retries/);
    shadow.force('open', 'eu');
    await shows('article >> nth=1', /^search 1 key forced open Would(?!.*key would).*Only keys.*hidden forced open/);
    expect(errors).toEqual([]);
  });

  test('a self-tuning dependency is not well while an operation is open or a limit refuses calls', async () => {
    const all = ['broken', 'limited', 'overloaded', 'well'].map((name) =>
      selfTuning({ timeout: { total: '3s' } }, name),
    );
    const [broken, limited, overloaded] = all;
    const handler = statusHandler(all.map(({ dep }) => dep));
    await broken.send(5000, ({ operation }) => operation === 'stock' || fail(), [
      { operation: 'stock' },
      { operation: 'price' },
    ]);
    await limited.send(10_000, rateLimited(limited.clock, 5));
    await overloaded.send(20_000, queueing(overloaded.clock, 100), [{}], 50);
    const { page, errors, shows } = await open(await serve(handler));
    await shows('header', /3 of 4 to look at/);
    await shows('article:has-text("broken")', /1 operation not closed.*It refuses price, apart from probes/);
    await shows('article:has(h2:text("limited"))', /Rate limited.*It admits [\d.]+ calls a second/);
    await shows('article:has-text("overloaded")', /Bulkhead refusing calls.*lowered from 100/);
    const text = await page.textContent('main');
    expect(text).toContain('breaker.modeauto');
    expect([text.match(/undefined|NaN|null/g), errors]).toEqual([null, []]);
  });

  test('names and keys stay text, and fit a phone', async () => {
    const markup = '</script><img src=x onerror="document.title=1">';
    const dep = named(`${markup}${'w'.repeat(60)}`);
    await failing(dep, 4, { key: `${markup}\u202e${'k'.repeat(100)}` });
    const origin = await serve(statusHandler([dep, named('__proto__')], { showKeys: true, instance: markup }));
    const { page, errors, shows } = await open(origin, { viewport: { width: 340, height: 700 }, colorScheme: 'dark' });
    await shows('main', /__proto__/);
    expect(await page.locator('h2').allTextContents()).toEqual([dep.name, '__proto__']);
    expect(await page.textContent('td')).toContain(`${markup}\\u202ek`);
    expect(await page.textContent('#source')).toContain(markup);
    const overflow = await page.evaluate('document.documentElement.scrollWidth - innerWidth');
    expect([await page.locator('img').count(), overflow, errors]).toEqual([0, 0, []]);
  });

  test('says when it has lost contact and why, and comes back by itself', async () => {
    const live = statusHandler([guarded().dep]);
    let handler = live;
    const { page, errors, shows } = await open(await serve((request, response) => handler(request, response)));
    await shows('main', /inventory Closed/);
    for (const [fault, why] of [
      [() => {}, /no answer came within 5 s/],
      [(request) => request.socket.destroy(), /could not be reached/],
      [(_, response) => response.writeHead(502).end(), /HTTP 502/],
      [(_, response) => response.writeHead(302, { location: '/sign-in' }).end(), /sign in again/],
      [(_, response) => response.end('{}'), /not a status/],
    ]) {
      handler = fault;
      await shows('#lost', why);
      await shows('body', /^Dependencies Last heard \d+ s ago Lost contact with the service.*are not live.*inventory/);
    }
    expect([await page.title(), await page.locator('main.stale').count()]).toEqual(['Lost contact · Dependencies', 1]);
    handler = live;
    await shows('body', /^Dependencies 1 well Live from(?!.*Lost contact)/);
    expect(await page.locator('main.stale').count()).toBe(0);
    await page.evaluate('{ const now = Date.now; Date.now = () => now() + 3_600_000; }');
    await eventually(async () => expect(await page.textContent('#lost')).toContain('this page was paused'));
    // Chromium itself logs each request that fails.
    expect(errors.filter((error) => !error.startsWith('Failed to load resource'))).toEqual([]);
  });
});
