import { request } from 'node:http';
import { expect, test } from 'vitest';
import { faultyUpstream } from '../../testing/index.ts';
import { watchOtherClients } from './other-clients.ts';

test.each([
  ['fetch', (url, method) => fetch(url, { method })],
  ['node:http', (url, method) => new Promise((resolve) => request(url, { method }, resolve).end())],
])("a write's answer is seen through %s, although nobody reads its body", async (_, send) => {
  const headers = { 'content-type': 'text/html' };
  const upstream = await faultyUpstream(({ url }) => new Response(url === '/page' ? '<html>Down' : 'ok', { headers }));
  const requests = [];
  await watchOtherClients(requests, [], async () => {
    for (const [path, method] of [
      ['/page', 'GET'],
      ['/page', 'POST'],
      ['/ok', 'PUT'],
    ])
      await send(upstream.origin + path, method);
  });
  await send(`${upstream.origin}/outside`, 'POST');
  await Promise.all(requests.map(({ sniffed }) => sniffed));
  expect(requests.map(({ target, status, gotWebPage }) => [target, status, gotWebPage])).toEqual([
    ['POST /page', 200, true],
    ['PUT /ok', 200, false],
  ]);
  await upstream.close();
});
