import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { httpDependency } from '../src/http/index.ts';
import { monitoring, serveMetrics } from './support/monitoring.ts';
import { upstreamOf } from './support/outboxes.ts';
import { scratchFolder } from './support/scratch.ts';
import { eventually } from './support/servers.ts';

/** The shipped rules, with each minute made a second, so that a long outage takes little time. */
const RULES = readFileSync('monitoring/alerts.yaml', 'utf8')
  .replace(/(?<=\[|offset |for: )(\d+)m\b/g, '$1s')
  .replaceAll('< 300', '< 5');

test('a long outage and a relapse on two self-tuning instances notify once, and resolve once', async () => {
  const [upstream, webhook] = await Promise.all([upstreamOf(), upstreamOf()]);
  const instances = [0, 1].map(() =>
    httpDependency('catalog', { origin: upstream.origin, timeout: { read: '2s', total: '3s' } }),
  );
  const traffic = setInterval(() => {
    for (const dep of instances) void dep.call(({ fetch }) => fetch('/').then((got) => got.text()), { fallback: null });
  }, 10);
  onTestFinished(() => {
    clearInterval(traffic);
    return Promise.all(instances.map((dep) => dep.close()));
  });
  const origins = { shop: await Promise.all(instances.map((dep) => serveMetrics([dep]))) };
  const api = await monitoring(scratchFolder(), origins, webhook.origin, { rules: RULES, every: '250ms' });
  const query = async (query) => (await api('query', { query })).result;
  const notified = () => webhook.bodies().flatMap(({ alerts }) => alerts);
  const outage = async (ms) => {
    await upstream.fail(500);
    await sleep(ms);
    await upstream.recover();
    await eventually(() => expect(instances.map(({ state }) => state)).toEqual(['closed', 'closed']));
  };
  await eventually(async () => expect(await query('switchgear_shadow')).toHaveLength(2), 60_000);

  await outage(20_000);
  await sleep(1500);
  await outage(1000);
  await eventually(() => expect(notified().at(-1)?.status).toBe('resolved'));

  const labels = { alertname: 'SwitchgearCircuitOpened', dependency: 'catalog', scope: 'dependency' };
  const annotations = { summary: 'The breaker of catalog opened' };
  expect(notified()).toMatchObject([
    { status: 'firing', labels, annotations },
    { status: 'resolved', labels, startsAt: notified()[0].startsAt },
  ]);
  // Alertmanager could hide a short gap or a short alert. Prometheus records each alert with the time that it began.
  expect(await query('count_over_time(ALERTS{alertstate="firing"}[5m])')).toMatchObject([{ metric: labels }]);
  expect(await query('changes(ALERTS_FOR_STATE{alertname="SwitchgearCircuitOpened"}[5m]) == 0')).toHaveLength(1);
  expect(await query('sum by (instance) (switchgear_incidents_total) == 2')).toHaveLength(2);
  expect(await query('switchgear_transitions_total{from="half-open", to="open"} > 20')).toHaveLength(2);
});
