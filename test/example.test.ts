import { execFile, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { monitoring, serveMetrics } from './support/monitoring.ts';
import { upstreamOf } from './support/outboxes.ts';
import { scratchFolder } from './support/scratch.ts';
import { eventually, program } from './support/servers.ts';
import { rateLimited, selfTuning } from './support/traffic.ts';

test('the tour of the example shows each fallback, and each payment made under one key', async () => {
  const { stdout } = await promisify(execFile)(process.execPath, ['examples/shop/try.mjs'], { timeout: 60_000 });
  expect(stdout).toMatch(
    /"source":"stale","related":\[\].*202 \{"queued":true.*201 \{"charge":4\}.*o-1, o-2, o-3, o-4\./s,
  );
});

/** The metrics of a service with what the shop lacks: a fleet, a key that is a label, and a rate limit. */
async function shardedService() {
  const { dep, clock, send } = selfTuning();
  await send(10_000, rateLimited(clock, 5));
  dep.guard.attach({ stats: () => ({ fleet: { connected: true, instances: 3, votes: 0 } }) });
  dep.force('open', 'eu');
  return serveMetrics([dep], { keyLabels: 1 });
}

test('Prometheus scrapes the example through an outage, its alerts reach a webhook, and the dashboard has data', async () => {
  const folder = scratchFolder();
  const [catalog, payments, recommendations, webhook] = await Promise.all([0, 1, 2, 3].map(() => upstreamOf()));
  const env = {
    CATALOG_URL: catalog.origin,
    PAYMENTS_URL: payments.origin,
    RECOMMENDATIONS_URL: recommendations.origin,
    OUTBOX: join(folder, 'outbox.db'),
    PORT: '0',
  };
  const shop = await program(process.execPath, ['examples/shop/server.mjs'], {
    env,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const origin = String(await once(shop.stdout, 'data')).trim();
  const rules = readFileSync('monitoring/alerts.yaml', 'utf8');
  const origins = { shop: [origin], sharded: [await shardedService()] };
  const api = await monitoring(folder, origins, webhook.origin, { rules, every: '1s' });
  const query = async (query) => (await api('query', { query })).result;
  const item = async () => (await fetch(`${origin}/items/1`)).json();
  const pay = async (order) => {
    const body = JSON.stringify({ order, account: 'a', cents: 1 });
    return (
      await fetch(`${origin}/payments`, { method: 'POST', headers: { 'content-type': 'application/json' }, body })
    ).status;
  };
  const alerts = () => webhook.bodies().flatMap((body) => body.alerts);

  expect([(await item()).source, await pay('o-1')]).toEqual(['live', 201]);
  await eventually(
    async () => expect(await query('count_over_time(switchgear_trips_total[1m]) > 2')).toHaveLength(4),
    60_000,
  );
  expect([await query('ALERTS{job="shop"}'), alerts()]).toEqual([[], []]);

  await catalog.fail('hang');
  await payments.fail('down');
  expect(await Promise.all(Array.from({ length: 15 }, item))).toMatchObject(Array(15).fill({ source: 'stale' }));
  expect(await pay('o-2')).toBe(202);
  await payments.fail(422);
  await eventually(() => {
    expect(
      alerts()
        .map(({ labels, annotations }) => ({ ...labels, ...annotations }))
        .sort((a, b) => a.alertname.localeCompare(b.alertname)),
    ).toMatchObject([
      {
        alertname: 'SwitchgearCircuitOpened',
        job: 'shop',
        dependency: 'catalog',
        summary: 'The breaker of catalog opened',
        description: expect.stringContaining('Check the health and the latest deploys of catalog'),
      },
      { alertname: 'SwitchgearOutboxNeedsDecision', dependency: 'payments', severity: 'critical' },
    ]);
  }, 30_000);
  const { dependencies } = await (await fetch(`${origin}/status`)).json();
  expect(dependencies.find(({ name }) => name === 'payments').outbox).toMatchObject({ up: true, dead: 1 });
  const { groups } = await api('rules', {});
  expect(groups[0].rules.filter(({ health }) => health !== 'ok')).toEqual([]);

  const { panels, templating } = JSON.parse(readFileSync('monitoring/dashboard.json', 'utf8'));
  for (const { title, targets } of panels) {
    for (const { expr } of targets) {
      const filled = expr.replaceAll('$__rate_interval', '1m').replace(/\$(?:job|dependency)/g, '.*');
      expect([title, (await query(filled)).length > 0]).toEqual([title, true]);
    }
  }
  const choices = templating.list
    .filter(({ type }) => type === 'query')
    .map(({ query }) => {
      const [, metric, label] = /^label_values\((\w+), (\w+)\)$/.exec(query);
      return api(`label/${label}/values`, { 'match[]': metric });
    });
  expect(await Promise.all(choices)).toEqual([
    ['sharded', 'shop'],
    ['catalog', 'inventory', 'payments', 'recommendations'],
  ]);

  const lint = spawnSync('promtool', ['check', 'metrics'], {
    input: await (await fetch(`${origin}/metrics`)).text(),
    encoding: 'utf8',
  });
  expect([lint.status, lint.stderr]).toEqual([0, '']);
  shop.kill('SIGTERM');
  expect(await once(shop, 'exit')).toEqual([0, null]);
});
