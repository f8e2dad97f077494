import { readFileSync, writeFileSync } from 'node:fs';
import { dependency, queue, shutdown } from 'switchgear';
import { loadConfig } from 'switchgear/config';
import { httpDependency } from 'switchgear/http';
import { postgresOutbox } from 'switchgear/postgres';
import { shareState } from 'switchgear/redis';

const { name, origin, postgres, redis } = JSON.parse(process.argv[2]);
const write = (total) => writeFileSync(`${name}.yaml`, `dependencies: { db: { timeout: { total: ${total} } } }`);
// Background work keeps no process alive.
const alive = setTimeout(() => {}, 30_000);

write('1s');
const config = loadConfig(`${name}.yaml`);
const db = dependency('db', config.options('db', { record: `${name}.jsonl` }));
await db.call(() => 1);
let watcher;
await new Promise((onApplied) => {
  watcher = config.watch([db], { onApplied });
  setTimeout(() => write('20s'), 700);
});

const fleet = shareState([db], { name, redis, timeout: '5s' });
await fleet.ready;
const { connected } = db.stats().fleet;

const outbox = postgresOutbox(postgres);
const api = httpDependency('api', { origin, timeout: { read: '20s', total: '20s' } });
let sent;
const work = async ({ fetch }, body) => {
  sent = await (await fetch('/see', { method: 'POST', body })).json();
};
const charge = api.operation('charge', work, { fallback: queue({ outbox, orderingKey: false }) });
api.force('open');
const { source } = await charge.sourced('100');
api.release();
const { backlog } = await shutdown([db, api, outbox, fleet, watcher], { drain: '20s' });
clearTimeout(alive);

console.log(
  JSON.stringify({
    watched: db.settings.timeout.total,
    recorded: readFileSync(`${name}.jsonl`, 'utf8').trimEnd().split('\n').length,
    connected,
    write: [source, sent.body, 'idempotency-key' in sent.headers, backlog],
  }),
);
