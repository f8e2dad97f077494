import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { PrometheusExporter } from '@opentelemetry/exporter-prometheus';
import { UndiciInstrumentation } from '@opentelemetry/instrumentation-undici';
import { MeterProvider } from '@opentelemetry/sdk-metrics';
import { expect, onTestFinished, test } from 'vitest';
import { httpDependency } from '../src/http/index.ts';
import { json } from './support/command.ts';
import { serveMetrics } from './support/monitoring.ts';
import { startPrometheus } from './support/prometheus-server.mjs';
import { eventually } from './support/servers.ts';
import { listen } from './support/sockets.ts';

/** Serves what OpenTelemetry's own instrumentation of undici measures, and gives the origin. */
async function serveOpenTelemetry(upstream) {
  const exporter = new PrometheusExporter({ preventServerStart: true });
  const instrumentation = new UndiciInstrumentation({ ignoreRequestHook: ({ origin }) => origin !== upstream });
  instrumentation.setMeterProvider(new MeterProvider({ readers: [exporter] }));
  onTestFinished(() => instrumentation.disable());
  return (await listen(createServer((request, response) => exporter.getMetricsRequestHandler(request, response))))
    .origin;
}

test("a live service's own metrics and OpenTelemetry's give its calls and its outage", async () => {
  let status = 200;
  const upstream = await listen(createServer((_, response) => setTimeout(() => response.writeHead(status).end(), 5)));
  // In shadow every call is sent, so that both kinds of metrics see them all.
  const stock = httpDependency('stock', {
    origin: upstream.origin,
    timeout: { read: '5s', total: '5s' },
    shadow: true,
  });
  onTestFinished(() => stock.close());
  const origins = { own: await serveMetrics([stock]), otel: await serveOpenTelemetry(upstream.origin) };
  const scrape_configs = Object.entries(origins).map(([job_name, origin]) => ({
    job_name,
    static_configs: [{ targets: [new URL(origin).host] }],
  }));
  const server = await startPrometheus({ config: { global: { scrape_interval: '1s' }, scrape_configs } });
  onTestFinished(server.stop);
  await eventually(async () => {
    const { data } = await (await fetch(`${server.url}/api/v1/query?query=sum(up)`)).json();
    expect(data.result[0].value[1]).toBe('2');
  });

  const sent = [];
  const callFor = async (seconds, answer) => {
    status = answer;
    const startMs = Date.now();
    for (; Date.now() < startMs + seconds * 1000; await sleep(5)) sent.push((await stock.fetch('/items')).status);
    return startMs;
  };
  await callFor(3, 200);
  const [downMs, upMs] = [await callFor(4, 503), await callFor(3, 200)];

  const counts = { calls: sent.length, failures: sent.filter((each) => each === 503).length };
  for (const job of Object.keys(origins)) {
    const flags = ['--prometheus', server.url, '--since', '1h', '--match', `job=${job}`];
    await eventually(async () => expect((await json('profile', ...flags)).total).toMatchObject(counts));
    const [{ name, incidents, verdict }] = (await json('tune', ...flags)).dependencies;
    expect([name, incidents.length, verdict.kind]).toEqual([job === 'own' ? 'stock' : '127.0.0.1', 1, 'apply']);
    expect(Math.abs(Date.parse(incidents[0].start) - downMs)).toBeLessThan(1000);
    expect(Math.abs(Date.parse(incidents[0].end) - upMs)).toBeLessThan(1000);
  }
});
