import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { Registry } from 'prom-client';
import { expect } from 'vitest';
import { stringify } from 'yaml';
import { exportToPrometheus } from '../../src/metrics/prometheus.ts';
import { eventually, freePort, program } from './servers.ts';
import { listen } from './sockets.ts';

/** Serves these dependencies' metrics on loopback, and gives the origin. */
export async function serveMetrics(dependencies, options) {
  const registry = new Registry();
  exportToPrometheus(dependencies, { registry, ...options });
  const server = createServer(async (_, response) =>
    response.setHeader('content-type', registry.contentType).end(await registry.metrics()),
  );
  return (await listen(server)).origin;
}

/** Prometheus and Alertmanager on loopback, with these rules, watching the origins of each job. */
export async function monitoring(folder, origins, webhook, { rules, every }) {
  const [manager, prometheus] = [`127.0.0.1:${await freePort()}`, `127.0.0.1:${await freePort()}`];
  writeFileSync(join(folder, 'rules.yaml'), rules);
  const write = (name, content) => {
    writeFileSync(join(folder, name), stringify(content));
    return `--config.file=${join(folder, name)}`;
  };
  await program('prometheus-alertmanager', [
    write('alertmanager.yml', {
      route: { receiver: 'test', group_by: ['...'], group_wait: '0s', group_interval: '1s' },
      receivers: [{ name: 'test', webhook_configs: [{ url: webhook }] }],
    }),
    `--storage.path=${join(folder, 'alerts')}`,
    `--web.listen-address=${manager}`,
    '--cluster.listen-address=',
  ]);
  await eventually(async () => expect((await fetch(`http://${manager}/-/ready`)).status).toBe(200));
  await program('prometheus', [
    write('prometheus.yml', {
      global: { scrape_interval: every, evaluation_interval: every },
      rule_files: [join(folder, 'rules.yaml')],
      alerting: { alertmanagers: [{ static_configs: [{ targets: [manager] }] }] },
      scrape_configs: Object.entries(origins).map(([job_name, targets]) => ({
        job_name,
        static_configs: [{ targets: targets.map((origin) => new URL(origin).host) }],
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
