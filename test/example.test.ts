import { execFile, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { Registry } from 'prom-client';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { exportToPrometheus } from '../src/metrics/prometheus.ts';
import { guarded } from './support/calls.ts';
import { upstreamOf } from './support/outboxes.ts';
import { scratchFolder } from './support/scratch.ts';
import { eventually, freePort, program } from './support/servers.ts';
import { listen } from './support/sockets.ts';

test('the tour of the example shows each fallback, and each payment made under one key', async () => {
  const { stdout } = await promisify(execFile)(process.execPath, ['examples/shop/try.mjs'], { timeout: 60_000 });
  expect(stdout).toMatch(
    /"source":"stale","related":\[\].*202 \{"queued":true.*201 \{"charge":4\}.*o-1, o-2, o-3, o-4\./s,
  );
});

/** The metrics of a service with what the shop lacks: a fleet, and a key that is a label. */
function shardedService() {
  const { dep } = guarded();
  const registry = new Registry();
  dep.guard.attach({ stats: () => ({ fleet: { connected: true, instances: 3, votes: 0 } }) });
  dep.force('open', 'eu');
  exportToPrometheus([dep], { registry, keyLabels: 1 });
  return listen(
    createServer(async (_, response) =>
      response.setHeader('content-type', registry.contentType).end(await registry.metrics()),
    ),
  );
}

/** Prometheus and Alertmanager on loopback, with the shipped rules, watching the origin of each job. */
async function monitoring(folder, origins, webhook) {
  const [manager, prometheus] = [`127.0.0.1:${await freePort()}`, `127.0.0.1:${await freePort()}`];
  const write = (name, content) => {
    writeFileSync(join(folder, name), stringify(content));
    return `--config.file=${join(folder, name)}`;
  };
  await program('prometheus-alertmanager', [
    write('alertmanager.yml', {
      route: { receiver: 'test', group_by: ['...'], group_wait: '0s' },
      receivers: [{ name: 'test', webhook_configs: [{ url: webhook }] }],
    }),
    `--storage.path=${join(folder, 'alerts')}`,
    `--web.listen-address=${manager}`,
    '--cluster.listen-address=',
  ]);
  await eventually(async () => expect((await fetch(`http://${manager}/-/ready`)).status).toBe(200));
  await program('prometheus', [
    write('prometheus.yml', {
      global: { scrape_interval: '1s', evaluation_interval: '1s' },
      rule_files: [resolve('monitoring/alerts.yaml')],
      alerting: { alertmanagers: [{ static_configs: [{ targets: [manager] }] }] },
      scrape_configs: Object.entries(origins).map(([job_name, origin]) => ({
        job_name,
        static_configs: [{ targets: [new URL(origin).host] }],
      })),
    }),
    `--storage.tsdb.path=${join(folder, 'series')}`,
    `--web.listen-address=${prometheus}`,
  ]);
  return async (path, parameters) => {
    const { status, error, data } = await (
      await fetch(`http://${prometheus}/api/v1/${path}?${new URLSearchParams(parameters)}`)
    ).json();
    expect([status, error]).toEqual(['success', undefined]);
    return data;
  };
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
  const api = await monitoring(folder, { shop: origin, sharded: (await shardedService()).origin }, webhook.origin);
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
        summary: 'A breaker of catalog opened in the last 5 minutes',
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
