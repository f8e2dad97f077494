import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Registry } from 'prom-client';
import { expect, onTestFinished, test, vi } from 'vitest';
import { heard, rejection } from '../../../test/support/calls.ts';
import { scratchFolder } from '../../../test/support/scratch.ts';
import { mirrorUpstream, routedUpstream, seenBy } from '../../../test/support/sockets.ts';
import { loadConfig } from '../../config/index.ts';
import { shutdown } from '../../index.ts';
import { exportToPrometheus } from '../../metrics/prometheus.ts';
import { httpDependencies } from '../index.ts';

const timeout = { connect: '5s', read: '5s', total: '10s' };
const STAYS_OPEN = { breaker: { cooldown: { initial: '1m' } } };

function webhooks(options = {}) {
  const hosts = httpDependencies('webhooks', { timeout, ...options });
  onTestFinished(() => hosts.close());
  return hosts;
}

const textOf = async (sent) => (await sent).text();

async function trip(hosts, { origin }) {
  for (let i = 0; i < 12; i++) await hosts.fetch(`${origin}/status/500`, { fallback: null });
}

test("one origin's outage opens only its own breaker, and is reported with the origin as the key", async () => {
  const [sick, well] = [await routedUpstream(), await routedUpstream()];
  const hosts = webhooks(STAYS_OPEN);
  const [incidents, transitions, calls] = ['incident', 'transition', 'call'].map((name) => heard(hosts, name));
  await trip(hosts, sick);
  expect(await rejection(hosts.fetch(sick.origin))).toMatchObject({ code: 'CIRCUIT_OPEN', dependency: 'webhooks' });
  expect(await textOf(hosts.fetch(`${well.origin}/ok`))).toBe('ok');

  expect([hosts.stateOf(`${sick.origin}/any/path`), hosts.stateOf(well.origin)]).toEqual(['open', 'closed']);
  expect(incidents).toMatchObject([{ dependency: 'webhooks', key: sick.origin, phase: 'start' }]);
  expect(transitions).toMatchObject([{ key: sick.origin, to: 'open' }]);
  expect(calls.at(-1)).toMatchObject({ key: well.origin, outcome: 'success' });
  expect(hosts.stats()).toMatchObject({
    state: 'closed',
    successes: 1,
    failures: 10,
    refused: 3,
    trips: 1,
    keys: { open: 1, closed: 1 },
    incidents: [{ key: sick.origin, end: undefined }],
  });
});

test('origins that hang fill only their own bulkheads', async () => {
  const [well, ...hung] = await Promise.all(Array.from({ length: 4 }, routedUpstream));
  const hosts = webhooks({ bulkhead: { max: 2 } });
  const stop = new AbortController();
  for (const { origin } of [...hung, ...hung]) hosts.fetch(`${origin}/silent`, { signal: stop.signal }).catch(() => {});
  expect((await rejection(hosts.fetch(hung[0].origin))).code).toBe('BULKHEAD_FULL');
  expect(await textOf(hosts.fetch(`${well.origin}/ok`))).toBe('ok');
  expect(hosts.stats().bulkhead).toMatchObject({ active: 2, max: 2 });
  stop.abort();
});

test('past keys.max it forgets healthy origins first, and closes their connections', async () => {
  const [sick, ...others] = await Promise.all(Array.from({ length: 8 }, routedUpstream));
  const hosts = webhooks({ ...STAYS_OPEN, keys: { max: 3 } });
  await trip(hosts, sick);
  for (const { origin } of others) await textOf(hosts.fetch(`${origin}/ok`));
  expect(hosts.keys().map(({ key }) => key)).toEqual([sick, ...others.slice(-2)].map(({ origin }) => origin));
  expect(hosts.stats()).toMatchObject({ successes: 7, keys: { open: 1, closed: 2, dropped: 5 } });
  await vi.waitFor(() => expect(others.map(({ sockets }) => sockets.size)).toEqual([0, 0, 0, 0, 0, 1, 1]));
});

test('a burst to more origins than keys.max loses no call, and close() waits for them all', async () => {
  const upstreams = await Promise.all(Array.from({ length: 6 }, routedUpstream));
  const hosts = webhooks({ keys: { max: 2 } });
  const sent = upstreams.map(({ origin }, i) => textOf(hosts.fetch(`${origin}/slow/${i === 0 ? 300 : 10}`)));
  expect(hosts.keys()).toHaveLength(2);
  await shutdown([hosts]);
  expect(hosts.stats().successes).toBe(6);
  expect(await Promise.all(sent)).toEqual(Array(6).fill('ok'));
  expect((await rejection(hosts.fetch(upstreams[0].origin))).code).toBe('CLOSED');
});

test('a redirect to another origin is followed as by any fetch, but without the default headers', async () => {
  const [first, second] = [await mirrorUpstream(), await mirrorUpstream()];
  const url = `${first.origin}/redirect?status=307&to=${second.origin}`;
  const init = { method: 'POST', body: 'a', headers: { authorization: 'secret', 'x-event': 'paid' } };
  const seen = await seenBy(webhooks({ headers: { 'x-sender': 'secret' } }).fetch(url, init));
  expect(seen).toMatchObject({ body: 'a', headers: { 'x-event': 'paid' } });
  expect(JSON.stringify(seen)).not.toContain('secret');
  expect((await rejection(webhooks({ redirects: { allow: [] } }).fetch(url))).code).toBe('WRONG_ORIGIN');
});

test('force and configure reach the origins that it has, and those to come', async () => {
  const [known, fresh] = [await routedUpstream(), await routedUpstream()];
  const hosts = webhooks();
  const codes = (path) =>
    Promise.all([known, fresh].map(({ origin }) => textOf(hosts.fetch(origin + path)).catch(({ code }) => code)));
  await textOf(hosts.fetch(`${known.origin}/ok`));
  hosts.force('open');
  expect(await codes('/ok')).toEqual(['CIRCUIT_OPEN', 'CIRCUIT_OPEN']);
  hosts.release();
  hosts.force('open', known.origin);
  expect(await codes('/ok')).toEqual(['CIRCUIT_OPEN', 'ok']);
  hosts.release(known.origin);
  hosts.configure({ timeout: { read: '50ms' } });
  expect(await codes('/silent')).toEqual(['TIMEOUT', 'TIMEOUT']);
  expect(() => hosts.force('open', undefined)).toThrow('names no origin');
  expect(() => hosts.configure({ http2: true })).toThrow("http2 can't change");
});

test('metrics and recordings have one dependency, whatever the number of origins', async () => {
  const [sick, well] = [await routedUpstream(), await routedUpstream()];
  const record = join(scratchFolder(), 'calls.jsonl');
  const hosts = webhooks({ ...STAYS_OPEN, record });
  const registry = new Registry();
  exportToPrometheus([hosts], { registry });
  await trip(hosts, sick);
  await textOf(hosts.fetch(`${well.origin}/ok`));
  const text = await registry.metrics();
  expect(text).toContain('switchgear_keys{dependency="webhooks",state="open"} 1');
  expect(text).toContain('switchgear_calls_total{dependency="webhooks",operation="GET",outcome="failure"} 10');
  expect(text).not.toContain('127.0.0.1');
  await hosts.close();
  const lines = readFileSync(record, 'utf8').trim().split('\n').map(JSON.parse);
  expect(lines).toHaveLength(13);
  expect(lines.at(-1)).toMatchObject({ dependency: 'webhooks', key: well.origin });
});

test('its options come from switchgear.yaml, and follow the file', async () => {
  const path = join(scratchFolder(), 'switchgear.yaml');
  const write = (agent) =>
    writeFileSync(path, `dependencies:\n  webhooks: { timeout: { read: 5s, total: 9s }, headers: { x-a: ${agent} } }`);
  write('one');
  const config = loadConfig(path);
  const hosts = webhooks(config.manyHostsOptions('webhooks'));
  const { origin } = await mirrorUpstream();
  expect((await seenBy(hosts.fetch(origin))).headers['x-a']).toBe('one');
  const watcher = config.watch([hosts]);
  onTestFinished(() => watcher.close());
  write('two');
  watcher.reload();
  expect((await seenBy(hosts.fetch(origin))).headers['x-a']).toBe('two');
});

test.each([
  [{ origin: 'http://a' }, "only httpDependency() from 'switchgear/http' takes one"],
  [{ keys: { share: 0.5 } }, 'keys.share is not an option'],
  [{ timeout: { total: '1s' } }, 'timeout.read is missing'],
])('%o is a ConfigError', (options, message) => {
  expect(() => webhooks(options)).toThrow(message);
});
