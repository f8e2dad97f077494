import { trace } from '@opentelemetry/api';
import { PrometheusSerializer } from '@opentelemetry/exporter-prometheus';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { AggregatorRegistry, Histogram, Registry } from 'prom-client';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { fail, guarded, never } from '../../test/support/calls.ts';
import { seriesOf } from '../../test/support/scrape.ts';
import { queueing, rateLimited, selfTuning } from '../../test/support/traffic.ts';
import { DURATION_BUCKETS_S, METRICS } from '../config/metrics.ts';
import { dependency, stale } from '../index.ts';
import { systemClock } from '../runtime/platform/system-clock.ts';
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
      add: (all, options) => exportToPrometheus(all, { registry, ...options }),
      scrape: async () => seriesOf(await registry.metrics()),
    };
  },
  OpenTelemetry: () => {
    const reader = new Reader();
    const meterProvider = new MeterProvider({ readers: [reader] });
    const scrape = async () => seriesOf(new PrometheusSerializer().serialize((await reader.collect()).resourceMetrics));
    return { add: (all, options) => exportToOpenTelemetry(all, { meterProvider, ...options }), scrape };
  },
};

/** A dependency that seems to have an outbox, which answers with what `read` gives. */
const withBacklog = (read) => Object.assign(guarded().dep, { backlog: read });

const failTimes = async (dep, count, options) => {
  for (let call = 0; call < count; call++) await dep.call(fail, { fallback: null, ...options });
};
const namesIn = (series, pattern) => Object.keys(series).filter((name) => pattern.test(name));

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
      'switchgear_transitions_total inventory open closed': 0,
      'switchgear_transitions_total inventory closed half-open': 0,
      'switchgear_shadow_refusals_total inventory price ramp-up': 0,
      'switchgear_retries_total inventory sent': 0,
      'switchgear_retries_total inventory over-budget': 0,
      'switchgear_keys_dropped_total inventory': 0,
      'switchgear_incidents_total inventory overdue': 0,
      'switchgear_refusals_total inventory price rate-limit': 0,
    });
  });

  test('an outage shows in each metric', async () => {
    const { add, scrape } = make();
    const { dep, clock } = guarded({ bulkhead: { max: 3 } });
    add([dep]);
    const price = dep.operation('price', (_, work) => work(), {
      fallback: stale({ maxAge: '1m', scope: 'shared', key: () => 1 }),
    });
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

  test('in shadow a trip and its would-be refusals are counted, and no refusal', async () => {
    const { add, scrape } = make();
    const { dep } = guarded({ shadow: true });
    add([dep]);
    await failTimes(dep, 6, { operation: 'price' });
    expect(await scrape()).toMatchObject({
      'switchgear_shadow inventory': 1,
      'switchgear_trips_total inventory': 1,
      'switchgear_shadow_refusals_total inventory price circuit-open': 2,
      'switchgear_refusals_total inventory price circuit-open': 0,
      'switchgear_call_duration_seconds_count inventory price': 6,
    });
  });

  test('forcing is no trip, and its release shows the ramp-up', async () => {
    const { add, scrape } = make();
    const { dep, clock } = guarded({ breaker: { rampUp: '10s' } });
    add([dep]);
    dep.force('open');
    expect(await scrape()).toMatchObject({
      'switchgear_forced inventory open': 1,
      'switchgear_forced inventory closed': 0,
      'switchgear_admitted_ratio inventory': 0,
      'switchgear_trips_total inventory': 0,
      'switchgear_last_trip_timestamp_seconds inventory': 0,
    });
    dep.release();
    await clock.advance('5s');
    const series = await scrape();
    expect(series).toMatchObject({
      'switchgear_forced inventory open': 0,
      'switchgear_transitions_total inventory open closed': 1,
    });
    expect(series['switchgear_admitted_ratio inventory']).toSatisfy((share) => share > 0 && share < 1);
  });

  test('retries are counted as sent or over budget', async () => {
    const { add, scrape } = make();
    const { dep, clock } = guarded({ retry: {}, force: 'closed' });
    add([dep]);
    const calls = Array.from({ length: 50 }, () => dep.call(fail, { fallback: null, idempotent: true }));
    await Promise.all([...calls, clock.advance('1s')]);
    const { sent, overBudget } = dep.stats().retries;
    expect(0 < sent && sent < overBudget).toBe(true);
    expect(await scrape()).toMatchObject({
      'switchgear_retries_total inventory sent': sent,
      'switchgear_retries_total inventory over-budget': overBudget,
    });
  });

  test("a key's trip is a trip, but no change of the dependency's state and no label", async () => {
    const { add, scrape } = make();
    const { dep } = guarded({ keys: { max: 10 } });
    add([dep]);
    await failTimes(dep, 4, { key: 'acme' });
    dep.force('closed', 'globex');
    for (let key = 0; key < 9; key++) await dep.call(() => 1, { key });
    const series = await scrape();
    expect(series).toMatchObject({
      'switchgear_trips_total inventory': 1,
      'switchgear_last_trip_timestamp_seconds inventory': expect.closeTo(Date.now() / 1000, -2),
      'switchgear_transitions_total inventory closed open': 0,
      'switchgear_state inventory closed': 1,
      'switchgear_keys inventory open': 1,
      'switchgear_keys inventory closed': 9,
      'switchgear_keys_forced inventory': 1,
      'switchgear_keys_dropped_total inventory': 1,
    });
    expect(namesIn(series, /acme|globex|_fleet_/)).toEqual([]);
  });

  test('keyLabels gives a series to so many keys that have opened, and never to more', async () => {
    const { add, scrape } = make();
    const { dep } = guarded();
    add([dep], { keyLabels: 2 });
    await dep.call(() => 1, { key: 'well' });
    for (const key of ['a', 'b', 'c']) await failTimes(dep, 4, { key });
    await scrape();
    dep.force('closed', 'a');
    const series = await scrape();
    expect(namesIn(series, /key_state/).filter((name) => series[name] === 1)).toEqual([
      'switchgear_key_state inventory a closed',
      'switchgear_key_state inventory b open',
    ]);
    expect(() => add([], { keyLabels: true })).toThrow('keyLabels is true; give the most keys');
  });

  test('the longest outage is of one key that keeps failing, not of keys that take turns, idle or are forced', async () => {
    const { add, scrape } = make();
    const { dep, clock } = guarded({ breaker: { probes: 1, cooldown: { initial: '10s', factor: 1, jitter: 0 } } });
    const now = vi.spyOn(systemClock, 'now').mockImplementation(() => clock.now());
    onTestFinished(() => now.mockRestore());
    const longestAfter = async (time) => {
      await clock.advance(time);
      return (await scrape())['switchgear_keys_longest_open_seconds inventory'];
    };
    add([dep]);
    dep.force('open', 'banned');
    await failTimes(dep, 4, { key: 'a' });
    expect([await longestAfter(0), await longestAfter('4m')]).toEqual([0, 240]);
    await failTimes(dep, 1, { key: 'a' });
    expect(await longestAfter('4m')).toBe(480);
    await dep.call(() => 1, { key: 'a' });
    for (const key of ['a', 'b']) await failTimes(dep, 4, { key });
    expect([await longestAfter(0), await longestAfter('1m'), await longestAfter('5m')]).toEqual([0, 60, 0]);
  });

  test('a long outage is one incident and one trip, and every round of probes is a transition', async () => {
    const { add, scrape } = make();
    const { dep, clock, send } = selfTuning();
    const now = vi.spyOn(Date, 'now').mockImplementation(() => clock.now());
    onTestFinished(() => now.mockRestore());
    add([dep]);
    expect(namesIn(await scrape(), /incident_age/)).toEqual([]);
    await send(120_000, fail);
    const [{ failedRounds }] = dep.stats().incidents;
    expect(failedRounds).toBeGreaterThan(20);
    expect(await scrape()).toMatchObject({
      'switchgear_incidents_total inventory failure-rate': 1,
      'switchgear_incidents_active inventory  dependency': 1,
      'switchgear_last_incident_age_seconds inventory  dependency': 0,
      'switchgear_trips_total inventory': 1,
      'switchgear_last_trip_timestamp_seconds inventory': expect.closeTo(1, 0),
      'switchgear_transitions_total inventory half-open open': failedRounds,
    });
    while (dep.state !== 'closed') await send(100, () => 1);
    await clock.advance('1m');
    expect(await scrape()).toMatchObject({
      'switchgear_incidents_active inventory  dependency': 0,
      'switchgear_last_incident_age_seconds inventory  dependency': expect.closeTo(60, 0),
    });
  });

  test("an operation's incident has its name and is a trip, while the dependency stays closed", async () => {
    const { add, scrape } = make();
    const { dep, send } = selfTuning();
    add([dep]);
    await send(5000, ({ operation }) => operation === 'stock' || fail(), [
      { operation: 'stock' },
      { operation: 'price' },
      { operation: 'stock' },
    ]);
    expect(await scrape()).toMatchObject({
      'switchgear_incidents_active inventory price operation': 1,
      'switchgear_incidents_active inventory  dependency': 0,
      'switchgear_last_trip_timestamp_seconds inventory': expect.closeTo(Date.now() / 1000, -2),
      'switchgear_state inventory closed': 1,
    });
  });

  test("every key's incident is counted, also past the few that stats() keeps, and no key is a label", async () => {
    const { add, scrape } = make();
    const { dep } = selfTuning();
    add([dep]);
    for (let id = 0; id < 30; id++) await failTimes(dep, 10, { key: `tenant-${id}` });
    const series = await scrape();
    expect(series).toMatchObject({
      'switchgear_incidents_total inventory failure-rate': 30,
      'switchgear_incidents_active inventory  key': 30,
    });
    expect(namesIn(series, /tenant/)).toEqual([]);
  });

  test('a rate limit has a finite value only while it is in force', async () => {
    const { add, scrape } = make();
    const { dep, clock, send } = selfTuning();
    const name = 'switchgear_rate_limit_per_second inventory';
    add([dep]);
    expect(await scrape()).not.toHaveProperty([name]);
    await send(20_000, rateLimited(clock, 5));
    const series = await scrape();
    expect(series[name]).toSatisfy((rate) => rate > 4 && rate < 7);
    expect(series['switchgear_refusals_total inventory (none) rate-limit']).toBeGreaterThan(50);
    dep.force('closed');
    expect((await scrape())[name]).not.toSatisfy(Number.isFinite);
    dep.release();
    await send(60_000, () => 1);
    expect((await scrape())[name]).not.toSatisfy(Number.isFinite);
  });

  test('an overload shows a limit under the maximum, and the latency that was learned', async () => {
    const { add, scrape } = make();
    const { dep, clock, send } = selfTuning({ timeout: { total: '3s' } });
    add([dep]);
    await send(20_000, queueing(clock, 100), [{}], 50);
    expect(await scrape()).toMatchObject({
      'switchgear_bulkhead_max inventory': 100,
      'switchgear_bulkhead_limit inventory': expect.toSatisfy((limit) => limit > 5 && limit < 30),
      'switchgear_learned_latency_seconds inventory mean': expect.toSatisfy((seconds) => seconds > 1 && seconds < 3),
    });
  });

  test('a scrape looks at the dependency once', async () => {
    const { add, scrape } = make();
    const dep = withBacklog(async () => []);
    const looks = ['stats', 'keys', 'backlog'].map((method) => vi.spyOn(dep, method));
    add([dep]);
    await scrape();
    await scrape();
    expect(looks.map(({ mock }) => mock.calls.length)).toEqual([2, 2, 2]);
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
    const { dep, clock, send } = selfTuning();
    dep.backlog = async () => [{ operation: 'charge', pending: 3, inDoubt: 2, dead: 1, oldestAgeMs: 1500 }];
    add([dep], { keyLabels: 1 });
    dep.guard.attach({ stats: () => ({ fleet: { connected: false, instances: 5, votes: 2 } }) });
    await failTimes(dep, 10, { key: 'eu' });
    await send(10_000, rateLimited(clock, 5));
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
      'switchgear_fleet_connected inventory': 0,
      'switchgear_fleet_instances inventory': 5,
      'switchgear_fleet_votes inventory': 2,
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
    expect(() => add([{ name: 'mail', backlog() {} }])).toThrow('mail is a wrapper or a copy');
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

describe('the histogram', () => {
  const { name, help } = METRICS.duration;

  /** Our histogram and prom-client's own, each in a registry, after the same calls. */
  async function twins(contentType) {
    const [ours, theirs] = [new Registry(contentType), new Registry(contentType)];
    for (const registry of [ours, theirs]) registry.setDefaultLabels({ zone: 'a' });
    const labelNames = ['dependency', 'operation'];
    const histogram = new Histogram({ name, help, labelNames, buckets: DURATION_BUCKETS_S, registers: [theirs] });
    const { dep, clock } = guarded({ timeout: { total: '1m' } });
    exportToPrometheus([dep], { registry: ours });
    dep.operation('a "b"', never);
    for (const operation of ['(none)', 'a "b"']) histogram.zero({ dependency: 'inventory', operation });
    for (const ms of [1, 5, 6, 250, 30_000, 31_000]) {
      await Promise.all([dep.call(() => clock.sleep(ms)), clock.advance(ms)]);
      histogram.observe({ dependency: 'inventory', operation: '(none)' }, ms / 1000);
    }
    return { ours, theirs };
  }

  test.each([Registry.PROMETHEUS_CONTENT_TYPE, Registry.OPENMETRICS_CONTENT_TYPE])(
    "reads as prom-client's own in %s, and as JSON",
    async (contentType) => {
      const { ours, theirs } = await twins(contentType);
      const sorted = async (registry) =>
        (await registry.metrics())
          .split('\n')
          .filter((line) => line.includes(name))
          .map((line) => line.replace(/(?<=\{).*(?=\})/, (labels) => labels.split(',').sort()));
      expect(await sorted(ours)).toEqual(await sorted(theirs));
      const json = async (registry) =>
        JSON.parse(JSON.stringify(await registry.getMetricsAsJSON(), (_, value) => value ?? undefined)).at(-1);
      expect(await json(ours)).toEqual(await json(theirs));
    },
  );

  test('adds up across a cluster, where a share does not', async () => {
    const workers = await Promise.all([0, 1].map(async () => (await twins()).ours.getMetricsAsJSON()));
    expect(seriesOf(await AggregatorRegistry.aggregate(workers).metrics())).toMatchObject({
      [`${name}_bucket inventory 0.005 (none) a`]: 4,
      [`${name}_count inventory (none) a`]: 12,
      'switchgear_admitted_ratio inventory a': 1,
    });
  });

  test('is emptied by resetMetrics, and keeps its series', async () => {
    const { ours } = await twins();
    ours.resetMetrics();
    const { values } = await ours.getSingleMetric(name).get();
    expect(values.map(({ value }) => value)).toEqual(Array(2 * (DURATION_BUCKETS_S.length + 3)).fill(0));
  });
});

test("each caller's span learns of its own refusal or fallback", async () => {
  const spans = new InMemorySpanExporter();
  new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(spans)] }).register();
  onTestFinished(() => trace.disable());
  const { dep, clock } = guarded({ bulkhead: { max: 1 } });
  exportToOpenTelemetry([dep]);
  const traced = (name, call) =>
    trace.getTracer('test').startActiveSpan(name, (span) => call().finally(() => span.end()));
  const price = dep.operation('price', never, { fallback: stale({ maxAge: '1m', scope: 'shared', else: null }) });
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
