// One process of a fleet. It queues one ordered write at a time for as long as its parent says, and answers with how many.
import { once } from 'node:events';
import { openOutbox, payment, queueing } from './writer.mjs';

const [url, name] = process.argv.slice(2);
const outbox = await openOutbox(url);
const { charge } = await queueing(outbox, { orderingKey: ({ account }) => `${name} ${account}` });

let writes = 0;
async function queueFor(ms) {
  const untilMs = performance.now() + ms;
  while (performance.now() < untilMs)
    if (!(await charge(payment(writes++))).queued) throw new Error('A write was not queued');
  process.send(writes);
}

await queueFor(1000);
const [forMs] = await once(process, 'message');
await queueFor(forMs);
await outbox.close();
process.disconnect();
