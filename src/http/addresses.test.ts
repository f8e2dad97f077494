import { writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { rejection } from '../../test/support/calls.ts';
import { scratchFile } from '../../test/support/scratch.ts';
import { causeOf, client, mirrorUpstream, seenBy, WAYS } from '../../test/support/sockets.ts';
import { loadConfig } from '../config/index.ts';
import { httpDependency } from './index.ts';

const timeout = { read: '5s', total: '10s' };
const redirect = (to, status = 302) => `/redirect?${new URLSearchParams({ to, status })}`;

describe('baseUrl', () => {
  test.each([
    ['/items/1', '/api/v2/items/1'],
    ['items/1?a=b', '/api/v2/items/1?a=b'],
    ['models:batch', '/api/v2/models:batch'],
    ['?a=b', '/api/v2?a=b'],
    ['', '/api/v2'],
  ])('puts its path before %j, with or without a last slash', async (path, url) => {
    const { origin } = await mirrorUpstream();
    for (const baseUrl of [`${origin}/api/v2`, new URL(`${origin}/api/v2/`)]) {
      const dep = client(undefined, { baseUrl });
      expect([dep.origin, dep.baseUrl]).toEqual([origin, `${origin}/api/v2`]);
      expect((await seenBy(dep.fetch(path))).url).toBe(url);
      expect((await (await dep.request({ path })).body.json()).url).toBe(url);
      expect((await seenBy(dep.call(({ fetch }) => fetch(path)))).url).toBe(url);
    }
  });

  test('leaves a whole URL alone, as an SDK gives it, and still keeps to its origin', async () => {
    const [{ origin }, other] = [await mirrorUpstream(), await mirrorUpstream()];
    const dep = client(undefined, { baseUrl: `${origin}/v2` });
    expect((await seenBy(dep.fetch(`${dep.baseUrl}/items`))).url).toBe('/v2/items');
    expect((await seenBy(dep.fetch(new Request(`${origin}/health`)))).url).toBe('/health');
    for (const url of [other.origin, other.origin.replace('http:', '')]) {
      expect((await rejection(dep.fetch(url))).code).toBe('WRONG_ORIGIN');
    }
    expect(other.connections).toBe(0);
  });
});

describe.each(WAYS)('default headers through %s', (_, send) => {
  const headers = { Authorization: 'Bearer a', accept: 'application/json', 'User-Agent': 'shop', 'x-none': undefined };

  test("are sent, and give way to the request's own in any letter case", async () => {
    const dep = client((await mirrorUpstream()).origin, { headers });
    const plain = (await seenBy(send(dep, '/'))).headers;
    expect(plain).toMatchObject({ authorization: 'Bearer a', accept: 'application/json', 'user-agent': 'shop' });
    expect(plain).not.toHaveProperty('x-none');
    const own = await seenBy(send(dep, '/', { headers: { authorization: 'Bearer b', Accept: 'text/csv' } }));
    expect(own.headers).toMatchObject({ authorization: 'Bearer b', accept: 'text/csv', 'user-agent': 'shop' });
  });

  test('can be replaced while it runs', async () => {
    const dep = client((await mirrorUpstream()).origin, { headers: new Headers({ authorization: 'old' }) });
    expect((await seenBy(send(dep, '/'))).headers.authorization).toBe('old');
    dep.configure({ headers: { authorization: 'new' } });
    expect((await seenBy(send(dep, '/'))).headers.authorization).toBe('new');
  });
});

test("a default content-type describes text, but not a form, and a caller's */* stands", async () => {
  const headers = { 'content-type': 'application/json', accept: 'application/json' };
  const dep = client((await mirrorUpstream()).origin, { headers });
  const typeOf = async (body) => (await seenBy(dep.fetch('/', { method: 'POST', body }))).headers['content-type'];
  expect(await typeOf('{}')).toBe('application/json');
  expect(await typeOf(new FormData())).toMatch(/^multipart\/form-data; boundary=/);
  expect((await seenBy(dep.fetch('/', { headers: { accept: '*/*' } }))).headers.accept).toBe('*/*');
});

describe('redirects.allow', () => {
  async function started(allow = (origin) => origin) {
    const [own, cdn] = [await mirrorUpstream(), await mirrorUpstream()];
    const headers = { authorization: 'secret-1', 'x-tenant': 'secret-2', 'user-agent': 'secret-3' };
    return { own, cdn, dep: client(own.origin, { headers, redirects: { allow: [allow(cdn.origin)] } }) };
  }
  const headers = { cookie: 'secret-4', 'x-api-key': 'secret-5', range: 'bytes=0-9' };

  test.each(WAYS.filter(([name]) => name.includes('fetch')))(
    '%s follows one to a listed origin, and passes on no credentials or default headers',
    async (_, send) => {
      const { dep, cdn } = await started();
      const seen = await seenBy(send(dep, redirect(`${cdn.origin}/file?signature=a`), { headers }));
      expect(seen).toMatchObject({ url: '/file?signature=a', headers: { range: 'bytes=0-9' } });
      expect(seen.headers.host).toBe(new URL(cdn.origin).host);
      expect(JSON.stringify(seen)).not.toContain('secret');
    },
  );

  test('the download is part of the one call, and its connection is kept', async () => {
    const { dep, cdn } = await started();
    for (let i = 0; i < 3; i++) await seenBy(dep.fetch(redirect(cdn.origin)));
    expect(dep.stats()).toMatchObject({ calls: 3, successes: 3 });
    expect(cdn.connections).toBe(1);
  });

  test('a redirect back from the other origin gets no credentials either', async () => {
    const { dep, own, cdn } = await started();
    const seen = await seenBy(dep.fetch(redirect(cdn.origin + redirect(`${own.origin}/admin`)), { headers }));
    expect(seen.url).toBe('/admin');
    expect(JSON.stringify(seen)).not.toContain('secret');
  });

  test("a write's body is never sent there, though a 303 after it is followed", async () => {
    const { dep, cdn } = await started();
    const write = { method: 'POST', body: 'secret' };
    expect((await rejection(dep.fetch(redirect(cdn.origin, 307), write))).code).toBe('WRONG_ORIGIN');
    expect(cdn.connections).toBe(0);
    expect(await seenBy(dep.fetch(redirect(cdn.origin, 303), write))).toMatchObject({ method: 'GET', body: '' });
  });

  test('a listed origin may be reached only by a redirect, and an unlisted one not at all', async () => {
    const { dep, cdn } = await started();
    const stranger = await mirrorUpstream();
    const tries = [
      dep.fetch(cdn.origin),
      dep.request({ origin: cdn.origin, path: '/' }),
      dep.fetch(redirect(stranger.origin)),
      fetch(dep.origin + redirect(stranger.origin), { dispatcher: dep.dispatcher }),
    ];
    for (const error of await Promise.all(tries.map(rejection))) expect(causeOf(error).code).toBe('WRONG_ORIGIN');
    expect(cdn.connections + stranger.connections).toBe(0);
  });

  test.each([
    ['http://bucket.files.test', true],
    ['http://a.b.files.test', true],
    ['http://files.test', false],
    ['http://otherfiles.test', false],
    ['http://bucket.files.test.other.test', false],
    ['http://bucket.files.test:81', false],
    ['https://bucket.files.test', false],
  ])('with *.files.test, a redirect to %s is followed: %s', async (to, followed) => {
    // Every request goes to this server as its proxy, so that no name is looked up.
    const { origin } = await mirrorUpstream();
    const dep = client(origin, { proxy: origin, redirects: { allow: ['http://*.files.test'] } });
    const result = await dep.fetch(redirect(to)).then(
      ({ status }) => status,
      ({ code }) => code,
    );
    expect(result).toBe(followed ? 200 : 'WRONG_ORIGIN');
  });
});

test.each([
  [{}, /origin is missing.*baseUrl/],
  [{ origin: 'http://a/v2' }, /origin is 'http:\/\/a\/v2'; give a URL with a path as baseUrl/],
  [{ origin: 'http://a', baseUrl: 'http://a/v2' }, /baseUrl .*keep one of them/],
  [{ baseUrl: 'http://me:secret@a/v2?key=secret' }, /baseUrl is 'http:\/\/\*\*\*@a\/v2\?\*\*\*'/],
  [{ baseURL: 'http://a' }, /write it as baseUrl/],
  [{ origin: 'http://a', headers: { authorization: 'secret\n' } }, /headers.authorization has a line break/],
  [{ origin: 'http://a', headers: { 'x-version': 2 } }, /headers.x-version must be text/],
  [{ origin: 'http://a', headers: { 'a b': 'secret' } }, /headers.a b is no header's name/],
  [{ origin: 'http://a', headers: { 'Content-Length': '1' } }, /is set for each request/],
  [{ origin: 'http://a', headers: 'authorization: secret' }, /headers must be names with their values/],
  [{ origin: 'http://a', headers: () => ({}) }, /headers must be names with their values/],
  [{ origin: 'http://a', redirects: { allow: 'https://cdn' } }, /redirects.allow .*give a list/],
  [{ origin: 'http://a', redirects: { allow: ['cdn.example.com'] } }, /redirects.allow.0 .*give origins/],
  [{ origin: 'http://a', redirects: { allow: ['https://*'] } }, /give origins/],
  [{ origin: 'http://a', redirects: { allow: ['https://*example.com'] } }, /give origins/],
  [{ origin: 'http://a', proxy: 'socks5://me:secret@p' }, /proxy is 'socks5:\/\/\*\*\*@p'; give a URL/],
  [{ origin: 'http://a', proxy: true }, /proxy is true; .*'env' or false/],
  [{ socketPath: '/a.sock', proxy: 'http://p' }, /proxy can't reach a socketPath/],
  [{ origin: 'http://a', http2: 'yes' }, /http2 is 'yes'; give true or false/],
  [{ origin: 'http://a', maxConnectionAge: 0 }, /maxConnectionAge is 0; give milliseconds above 0/],
])('%o is a ConfigError with the fix, and without any secret', (options, message) => {
  const make = () => httpDependency('catalog', { timeout, ...options });
  expect(make).toThrow(expect.objectContaining({ name: 'ConfigError', message: expect.stringMatching(message) }));
  expect(make).not.toThrow(/secret/);
});

test('headers from the file and from code are merged by name, also when the file changes', async () => {
  const { origin } = await mirrorUpstream();
  const yaml = (headers) => `dependencies:\n  catalog: { timeout: { read: 5s, total: 9s }, headers: ${headers} }`;
  const path = scratchFile('switchgear.yaml', yaml('{ X-Key: one, X-Old: a, Authorization: none }'));
  const config = loadConfig(path);
  const dep = client(origin, config.httpOptions('catalog', { origin, headers: { authorization: 'token' } }));
  const sent = async () => (await seenBy(dep.fetch('/'))).headers;
  expect(await sent()).toMatchObject({ 'x-key': 'one', 'x-old': 'a', authorization: 'token' });
  const watcher = config.watch([dep]);
  writeFileSync(path, yaml('{ x-key: two, Authorization: none }'));
  watcher.reload();
  watcher.close();
  expect(await sent()).toMatchObject({ 'x-key': 'two', authorization: 'token' });
  expect(await sent()).not.toHaveProperty('x-old');
});
