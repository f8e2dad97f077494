// Takes the shop through an outage of all three of its upstreams, on loopback.
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { faultyUpstream } from 'switchgear/testing';
import { shop } from './shop.mjs';

const charged = new Set();
const upstreams = {
  catalog: await faultyUpstream(() => ({ name: 'kettle' })),
  payments: await faultyUpstream(({ headers }) => ({ charge: charged.add(headers['idempotency-key']).size })),
  recommendations: await faultyUpstream(() => ['teapot']),
};
const folder = mkdtempSync(join(tmpdir(), 'shop-'));
const origins = Object.fromEntries(Object.entries(upstreams).map(([name, { origin }]) => [name, origin]));
const { app, close } = shop(origins, join(folder, 'outbox.db'));
const server = app.listen(0, '127.0.0.1');
await once(server, 'listening');

async function ask(path, body) {
  const post = body && { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) };
  const response = await fetch(`http://127.0.0.1:${server.address().port}${path}`, post);
  return `${response.status} ${await response.text()}`;
}

async function visit(order) {
  console.log(`  GET /items/1    ${await ask('/items/1')}`);
  console.log(`  POST /payments  ${await ask('/payments', { order, account: 'a-1', cents: 1900 })}`);
}

console.log('All is well.');
await visit('o-1');

console.log('The catalog hangs, payments loses its responses, and recommendations is down.');
await upstreams.catalog.fail('hang');
await upstreams.payments.fail('lost-response');
await upstreams.recommendations.fail('down');
await visit('o-2');
await visit('o-3');

console.log('They recover, and the outbox drains.');
for (const upstream of Object.values(upstreams)) await upstream.recover();
while (/"pending": [1-9]/.test(await ask('/status'))) await sleep(100);
await visit('o-4');
console.log(
  `${upstreams.payments.requests.length} requests reached payments, under the keys ${[...charged].join(', ')}.`,
);

await once(server.close(), 'close');
await close();
rmSync(folder, { recursive: true });
