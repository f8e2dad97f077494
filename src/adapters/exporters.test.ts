import { trace } from '@opentelemetry/api';
import { PrometheusSerializer } from '@opentelemetry/exporter-prometheus';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { Registry } from 'prom-client';
import { describe, expect, onTestFinished, test } from 'vitest';
import { fail, guarded, never } from '../../test/support/calls.ts';
import { seriesOf } from '../../test/support/scrape.ts';
import { METRICS } from '../config/metrics.ts';
import { dependency, stale } from '../index.ts';
import { exportToOpenTelemetry } from './otel.ts';
import { exportToPrometheus } from './prometheus.ts';

class Reader extends MetricReader {
  async onShutdown() {}
  async onForceFlush() {}
}

const EXPORTERS = {
  'prom-client': () => {
    const registry = new Registry();
    return {
      add: (all) => exportToPrometheus(all, { registry }),
      scrape: async () => seriesOf(await registry.metrics()),
    };
  },
  OpenTelemetry: () => {
    const reader = new Reader();
    const meterProvider = new MeterProvider({ readers: [reader] });
    const scrape = async () => seriesOf(new PrometheusSerializer().serialize((await reader.collect()).resourceMetrics));
    return { add: (all) => exportToOpenTelemetry(all, { meterProvider }), scrape };
  },
};

/** A dependency that seems to have an outbox, which answers with what `read` gives. */
const withBacklog = (read) => Object.assign(guarded().dep, { backlog: read });

describe.each(Object.entries(EXPORTERS))('%s', (_, make) => {
  test('every counter is there at zero before any call, also for an operation declared later', async () => {
    const { add, scrape } = make();
    const { dep } = guarded();
    add([dep]);
    dep.operation('price', never);
    expect(await scrape()).toMatchObject({
      'switchgear_trips_total inventory': 0,
      'switchgear_transitions_total inventory closed open': 0,
      'switchgear_calls_total inventory price failure': 0,
      'switchgear_calls_total inventory (none) refused': 0,
      'switchgear_timeouts_total inventory price read': 0,
      'switchgear_refusals_total inventory price bulkhead-full': 0,
      'switchgear_fallbacks_total inventory price queued': 0,
      'switchgear_state inventory closed': 1,
    });
  });

  test('an outage shows in each metric', async () => {
    const { add, scrape } = make();
    const { dep, clock } = guarded({ bulkhead: { max: 3 } });
    add([dep]);
    const price = dep.operation('price', (_, work) => work(), { fallback: stale({ maxAge: '1m', key: () => 1 }) });
    await Promise.all([price(() => clock.sleep(200)), clock.advance(200)]);
    const hanging = Array.from({ length: 4 }, () => price(never));
    await clock.advance('1s');
    await Promise.all(hanging);
    await dep.call(fail, { fallback: null, operation: 'stock' });
    await dep.call(fail, { fallback: fail }).catch(() => {});
    await scrape();
    expect(await scrape()).toMatchObject({
      'switchgear_state inventory open': 1,
      'switchgear_state inventory closed': 0,
      'switchgear_trips_total inventory': 1,
      'switchgear_last_trip_timestamp_seconds inventory': expect.closeTo(Date.now() / 1000, -2),
      'switchgear_calls_total inventory price success': 1,
      'switchgear_calls_total inventory price failure': 3,
      'switchgear_timeouts_total inventory price total': 3,
      'switchgear_refusals_total inventory price bulkhead-full': 1,
      'switchgear_refusals_total inventory stock circuit-open': 1,
      'switchgear_fallbacks_total inventory price stale': 4,
      'switchgear_fallbacks_total inventory stock default': 1,
      'switchgear_fallbacks_total inventory (none) failed': 1,
      'switchgear_call_duration_seconds_count inventory price': 4,
      'switchgear_call_duration_seconds_sum inventory price': 3.2,
      'switchgear_call_duration_seconds_bucket inventory 0.25 price': 1,
      'switchgear_bulkhead_active inventory': 3,
      'switchgear_bulkhead_max inventory': 3,
    });
  });

  test('once the cooldown has passed it says half-open, with no call and no probe used', async () => {
    const { add, scrape } = make();
    const { dep, clock, trip } = guarded({ breaker: { probes: 1 } });
    add([dep]);
    await trip();
    await clock.advance('10s');
    expect(await scrape()).toMatchObject({
      'switchgear_state inventory half-open': 1,
      'switchgear_transitions_total inventory open half-open': 1,
    });
    expect(await dep.call(() => 'probe')).toBe('probe');
  });

  test('operation names made from data stay bounded, and crowd out no declared one', async () => {
    const { add, scrape } = make();
    const { dep } = guarded();
    add([dep]);
    for (let id = 0; id < 1000; id++) await dep.call(() => 1, { operation: `/items/${id}` });
    await dep.operation('price', () => 1)();
    const successes = Object.entries(await scrape()).filter(([key]) => /^switchgear_calls_total.*success$/.test(key));
    expect(successes).toHaveLength(103);
    expect(Object.fromEntries(successes)).toMatchObject({
      'switchgear_calls_total inventory (other) success': 900,
      'switchgear_calls_total inventory price success': 1,
    });
  });

  test('it has every metric of the table, under the same name', async () => {
    const { add, scrape } = make();
    const dep = withBacklog(async () => [{ operation: 'charge', pending: 3, inDoubt: 2, dead: 1, oldestAgeMs: 1500 }]);
    add([dep]);
    await dep.call(() => 1);
    const series = await scrape();
    const names = new Set(Object.keys(series).map((key) => key.split(' ')[0].replace(/_(?:bucket|count|sum)$/, '')));
    expect([...names].sort()).toEqual(
      Object.values(METRICS)
        .map(({ name }) => name)
        .sort(),
    );
    expect(series).toMatchObject({
      'switchgear_outbox_writes inventory charge in-doubt': 2,
      'switchgear_outbox_oldest_age_seconds inventory charge': 1.5,
      'switchgear_outbox_up inventory': 1,
    });
  });

  test.each([fail, never])(
    'an outbox that fails or hangs is reported, and the scrape goes on: case %#',
    async (read) => {
      const { add, scrape } = make();
      add([withBacklog(read)]);
      expect(await scrape()).toMatchObject({
        'switchgear_outbox_up inventory': 0,
        'switchgear_trips_total inventory': 0,
      });
    },
  );

  test('dependencies may be added in several goes, but a name only once at a time', async () => {
    const { add, scrape } = make();
    const stop = add([guarded().dep]);
    add([dependency('mail', { timeout: { total: 1 } })]);
    expect(await scrape()).toMatchObject({ 'switchgear_trips_total inventory': 0, 'switchgear_trips_total mail': 0 });
    expect(() => add([guarded().dep])).toThrow('inventory would be exported twice');
    expect(() => add(guarded().dep)).toThrow('give a list');
    stop();
    const { dep, trip } = guarded();
    add([dep]);
    await trip();
    expect(await scrape()).toMatchObject({ 'switchgear_trips_total inventory': 1 });
  });
});

test('a registry or provider that is given bare is refused, not ignored', () => {
  expect(() => exportToPrometheus([], new Registry())).toThrow('give it as { registry }');
  expect(() => exportToOpenTelemetry([], new MeterProvider())).toThrow('give it as { meterProvider }');
});

test('prom-client keeps nothing of a dependency whose export has stopped', async () => {
  const { add, scrape } = EXPORTERS['prom-client']();
  const stop = add([guarded().dep]);
  await scrape();
  stop();
  expect(await scrape()).toEqual({});
});

test("each caller's span learns of its own refusal or fallback", async () => {
  const spans = new InMemorySpanExporter();
  new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(spans)] }).register();
  onTestFinished(() => trace.disable());
  const { dep, clock } = guarded({ bulkhead: { max: 1 } });
  exportToOpenTelemetry([dep]);
  const traced = (name, call) =>
    trace.getTracer('test').startActiveSpan(name, (span) => call().finally(() => span.end()));
  const price = dep.operation('price', never, { fallback: stale({ maxAge: '1m', else: null }) });
  await Promise.all([
    traced('late', () => dep.call(never, { fallback: 1 })),
    traced('refused', price),
    clock.advance('1s'),
  ]);

  const events = spans
    .getFinishedSpans()
    .map(({ name, events }) => [name, events.map((each) => [each.name, each.attributes])]);
  const own = { 'switchgear.dependency': 'inventory', 'switchgear.operation': 'price' };
  expect(Object.fromEntries(events)).toEqual({
    late: [['switchgear.fallback', { 'switchgear.dependency': 'inventory', 'switchgear.kind': 'default' }]],
    refused: [
      ['switchgear.refusal', { ...own, 'switchgear.reason': 'bulkhead-full' }],
      ['switchgear.fallback', { ...own, 'switchgear.kind': 'default' }],
    ],
  });
});
