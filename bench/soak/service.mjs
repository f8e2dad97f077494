import { renameSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { Registry } from 'prom-client';
import { loadConfig } from '../../dist/config.mjs';
import { httpDependency } from '../../dist/http.mjs';
import { dependency, queue, shutdown, stale } from '../../dist/index.mjs';
import { exportToPrometheus } from '../../dist/prometheus.mjs';
import { shareState } from '../../dist/redis.mjs';
import { sqliteOutbox } from '../../dist/sqlite.mjs';
import { statusHandler } from '../../dist/status.mjs';
import { listen } from '../harness/loopback.mjs';

/** Settings that differ with `turn`, as JSON, which is YAML too. */
function settingsFile(folder, turn) {
  const entry = {
    timeout: { connect: 200, read: 150 + (turn % 3) * 50, total: 600 },
    breaker: {
      window: turn % 2 === 0 ? { time: '2s' } : { calls: 40 },
      cooldown: { initial: 400, max: 1000 },
      rampUp: 500,
    },
    bulkhead: { max: 20 + (turn % 4) * 10, queue: 10 },
    retry: { backoff: { initial: 10 } },
    keys: { max: 200 },
    shadow: turn % 5 === 4,
    record: { path: join(folder, 'calls.jsonl'), maxBytes: 20_000_000 },
  };
  return JSON.stringify({ dependencies: { catalog: entry, payments: entry, tenants: entry } });
}

/** One instance of a service, with every feature on. */
export async function startInstance(folder, origin, url) {
  const path = join(folder, 'switchgear.yaml');
  const rewrite = (text) => {
    writeFileSync(`${path}.new`, text);
    renameSync(`${path}.new`, path);
  };
  rewrite(settingsFile(folder, 0));
  const config = loadConfig(path);
  const [catalog, payments] = ['catalog', 'payments'].map((name) =>
    httpDependency(name, config.httpOptions(name, { origin })),
  );
  const tenants = dependency('tenants', config.options('tenants'));
  const all = [catalog, payments, tenants];

  const seen = { applied: 0, refused: 0, fleet: 0 };
  const watcher = config.watch(all, { onApplied: () => seen.applied++, onRefused: () => seen.refused++ });
  const fleet = shareState(all, { url, name: 'soak', interval: 200, timeout: 200 });
  for (const each of all) each.on('transition', ({ reason }) => reason === 'fleet' && seen.fleet++);
  const outbox = sqliteOutbox(join(folder, 'outbox.db'), { rate: 200, backoff: { initial: 50, max: 500 } });
  const registry = new Registry();
  exportToPrometheus(all, { registry });
  const server = createServer(statusHandler(all));
  const statusUrl = await listen(server);

  return {
    all,
    catalog,
    tenants,
    seen,
    item: catalog.operation('item', async ({ fetch }, id) => (await fetch(`/items/${id}`)).json(), {
      fallback: stale({ maxAge: '1m', scope: 'shared', maxEntries: 100, else: null }),
    }),
    charge: payments.operation(
      'charge',
      async ({ fetch }, cents) => (await fetch('/charges', { method: 'POST', body: String(cents) })).json(),
      { idempotent: true, fallback: queue({ outbox, orderingKey: false }) },
    ),
    reconfigure: (turn) => rewrite(turn % 7 === 6 ? 'dependencies: [' : settingsFile(folder, turn)),
    look: () => Promise.all([registry.metrics(), fetch(statusUrl).then((response) => response.json())]),
    stop: () => shutdown([...all, outbox, fleet, watcher, server], { drain: '30s' }),
  };
}
