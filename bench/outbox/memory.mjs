// Queues a million writes under a thousand ordering keys, drains a tenth, and prints the memory in use along the way.
import { equal } from 'node:assert/strict';
import { statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { dependency, queue } from '../../dist/index.mjs';
import { openOutbox, queueing, write } from './writer.mjs';

const WRITES = 1_000_000;
const [path] = process.argv.slice(2);
const ordered = { orderingKey: ({ account }) => account };
const outbox = await openOutbox(path, { rate: WRITES });
const megabytes = (bytes) => (bytes / 1e6).toFixed(0);

async function row(stage) {
  globalThis.gc();
  const { heapUsed, rss } = process.memoryUsage();
  const began = performance.now();
  const [{ pending }] = await outbox.backlog();
  const scrapeMs = (performance.now() - began).toFixed(1);
  console.log(
    `| ${stage} | ${pending} | ${megabytes(heapUsed)} | ${megabytes(rss)} | ${megabytes(statSync(path).size)} | ${scrapeMs} |`,
  );
  return pending;
}

console.log(
  '| Stage | Writes held | Heap, MB | Resident, MB | File, MB | Reading the backlog, ms |\n|---|---|---|---|---|---|',
);
const { payments, charge } = await queueing(outbox, ordered);
let queued = 0;
for (const upTo of [WRITES / 100, WRITES / 10, WRITES / 2, WRITES]) {
  await write(charge, queued, upTo, 100);
  queued = await row('queueing');
  equal(queued, upTo);
}
await payments.close();

let delivered = 0;
let outOfOrder = 0;
const latest = new Map();
const began = performance.now();
const deliver = (_, { account, cents }) => {
  if (cents !== (latest.get(account) ?? (cents % 1000) - 1000) + 1000) outOfOrder++;
  latest.set(account, cents);
  delivered++;
};
dependency('payments', { timeout: { total: '1s' } }).operation('charge', deliver, {
  fallback: queue({ outbox, ...ordered }),
});
for (const upTo of [WRITES / 20, WRITES / 10]) {
  while ((await outbox.backlog())[0].pending > WRITES - upTo) await sleep(100);
  await row('draining');
}
await outbox.close();
equal(outOfOrder, 0);
console.log(
  `\nDrained ${Math.round((delivered * 1000) / (performance.now() - began))} writes a second, with the rate lifted.`,
);
