import { readFileSync } from 'node:fs';
import { Registry } from 'prom-client';
import { expect, test } from 'vitest';
import { exportToPrometheus } from '../src/metrics/prometheus.ts';
import { fail, never } from './support/calls.ts';
import { timelineComplaints } from './support/promtool.ts';
import { queueing, rateLimited, selfTuning } from './support/traffic.ts';

// Real dependencies run on a fake clock and are scraped once a minute. promtool then runs every shipped rule on those
// scrapes, and each test lists all the alerts that may fire, with the first and the last minute of each.

const RULES = readFileSync('monitoring/alerts.yaml', 'utf8');
const OPENED = 'alertname="SwitchgearCircuitOpened",scope="dependency"';
const FIXED = { breaker: { mode: 'fixed' }, bulkhead: { mode: 'fixed' } };
const OPERATIONS = [{ operation: 'price' }, { operation: 'stock' }];

/** Work that has a fault between each pair of times, given in minutes, for the calls that `affects` picks. */
const outages =
  (spans, { fault = fail, affects = () => true } = {}) =>
  (clock) =>
  (call) => {
    const minute = clock.now() / 60_000;
    return affects(call) && spans.some(([from, to]) => minute >= from && minute < to) ? fault() : 'well';
  };

/** One instance's series, for promtool. Its traffic stops after `busy` minutes. */
async function scraped({ work, options, calls, gapMs = 250, busy = Number.POSITIVE_INFINITY }, instance, minutes) {
  const { dep, clock, send } = selfTuning(options);
  const registry = new Registry();
  registry.setDefaultLabels({ job: 'shop', instance });
  exportToPrometheus([dep], { registry });
  const upstream = work(clock);
  const series = new Map();
  for (let minute = 0; minute <= minutes; minute++) {
    for (const [, name, value] of (await registry.metrics()).matchAll(/^(switchgear_(?!call_dur).*\}) (\S+)$/gm)) {
      if (!series.has(name)) series.set(name, Array(minutes + 1).fill('_'));
      series.get(name)[minute] = value;
    }
    await (minute < busy ? send(60_000, upstream, calls, gapMs) : clock.advance('1m'));
  }
  return [...series].map(([name, values]) => ({ series: name, values: values.join(' ') }));
}

async function expectAlerts(minutes, instances, alerts) {
  const series = await Promise.all(instances.map((each, index) => scraped(each, `pod-${index}`, minutes)));
  expect(timelineComplaints(RULES, series.flat(), minutes, alerts)).toBe('');
}

test('two seconds of outage between two scrapes raise one alert', () =>
  expectAlerts(7, [{ work: outages([[1.5, 1.5 + 2 / 60]]), gapMs: 100 }], [[OPENED, 2, 6]]));

test.each([
  ['errors', { work: outages([[1.5, 21.1]]) }],
  ['a hang', { work: outages([[1.5, 21.1]], { fault: never }) }],
  ['errors with retries', { work: outages([[1.5, 21.1]]), options: { retry: {} }, calls: [{ idempotent: true }] }],
  ['errors in two operations', { work: outages([[1.5, 21.1]]), calls: OPERATIONS }],
  [
    'errors with a fixed breaker',
    { work: outages([[1.5, 21.1]]), options: { ...FIXED, breaker: { cooldown: { initial: '10s', max: '30s' } } } },
  ],
])('twenty minutes of %s raise one alert', (_, instance) => expectAlerts(30, [instance], [[OPENED, 2, 26]]));

test('instances that open and close at different times share one alert', () =>
  expectAlerts(
    18,
    [{ work: outages([[1.5, 4.2]]) }, { work: outages([[3.5, 10.2]]) }, { work: outages([[2.2, 6]]), options: FIXED }],
    [[OPENED, 2, 15]],
  ));

test('relapses continue the alert, and an outage long after raises a new one', () => {
  const spans = [1.1, 4.1, 7.1, 10.1, 20.1].map((from) => [from, from + 0.3]);
  return expectAlerts(
    27,
    [{ work: outages(spans) }],
    [
      [OPENED, 2, 15],
      [OPENED, 21, 25],
    ],
  );
});

test.each([
  ['seconds', 1.3, 6],
  ['minutes', 12.2, 17],
])('an operation that is broken for %s raises one alert, which names it', (_, until, last) => {
  const work = outages([[1.1, until]], { affects: ({ operation }) => operation === 'price' });
  const alert = 'alertname="SwitchgearOperationOpened",operation="price"';
  return expectAlerts(19, [{ work, calls: OPERATIONS }], [[alert, 4, last]]);
});

test("an outage that a scrape first finds in one operation raises only the dependency's alert", () => {
  const work = (clock) => (call) => outages([[call.operation === 'price' ? 1.7 : 2.3, 9.2]])(clock)(call);
  return expectAlerts(18, [{ work, calls: OPERATIONS }], [[OPENED, 3, 14]]);
});

test("a key's outage raises one alert", () => {
  const work = outages([[1.5, 21.1]], { affects: ({ key }) => key === 'eu' });
  const alert = 'alertname="SwitchgearCircuitOpened",scope="key"';
  return expectAlerts(29, [{ work, calls: [{ key: 'eu' }, { key: 'us' }] }], [[alert, 2, 26]]);
});

test('an outage that lasts half an hour becomes critical, however often the state flips', () =>
  expectAlerts(
    36,
    [{ work: outages([[1.5, 99]]), gapMs: 1000 }],
    [
      [OPENED, 2, 36],
      ['alertname="SwitchgearCircuitStuckOpen"', 32, 36],
    ],
  ));

test('the alert ends for a breaker that stays half-open because nobody calls it', () =>
  expectAlerts(36, [{ work: outages([[1.5, 99]]), busy: 3 }], [[OPENED, 2, 17]]));

test('a rate limit that goes on refusing raises one alert', () =>
  expectAlerts(
    10,
    [{ work: (clock) => rateLimited(clock, 5), gapMs: 100 }],
    [['alertname="SwitchgearRateLimited"', 6, 10]],
  ));

test('an overload that goes on raises one alert', () =>
  expectAlerts(
    10,
    [{ work: (clock) => queueing(clock, 100), gapMs: 50, options: { timeout: { total: '3s' } } }],
    [['alertname="SwitchgearOverloaded"', 6, 10]],
  ));
