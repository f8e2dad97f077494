// Prints the requests a second of one client, and its CPU time for each.
import { equal } from 'node:assert/strict';
import { chosen } from '../harness/chosen.mjs';
import { start } from '../harness/processes.mjs';
import { inSlices } from '../harness/slices.mjs';
import { stopwatch } from '../harness/stopwatch.mjs';
import { CLIENTS, READERS } from './clients.mjs';
import { http, IN_FLIGHT } from './suite.mjs';

const { id, contender } = chosen(http);
const upstream = await start(new URL('upstream.mjs', import.meta.url));
const client = await CLIENTS[id][contender](upstream.origin);
const { status, text } = READERS[id];
let sent = 0;

async function lane(untilMs) {
  while (performance.now() < untilMs) {
    const path = `/items/${sent++}`;
    const response = await client.send(path);
    const body = await text(response);
    if (status(response) !== 200 || body !== path) throw new Error(`${path} gave ${status(response)} ${body}`);
  }
}

async function run(forMs) {
  const before = sent;
  const untilMs = performance.now() + forMs;
  await Promise.all(Array.from({ length: IN_FLIGHT }, () => lane(untilMs)));
  return sent - before;
}

await run(2000);
const { requests, wallNs, cpuNs } = await inSlices(10, async () => {
  const elapsed = stopwatch();
  return { requests: await run(250), ...elapsed() };
});

await client.close();
equal((await upstream.ask('count')).requests, sent, 'The upstream must see each request once');
if (contender === 'switchgear') equal(client.stats().successes, sent, 'The guard must count each request');
await upstream.stop();
console.log(JSON.stringify({ perSecond: (requests * 1e9) / wallNs, cpuUs: cpuNs / 1000 / requests }));
