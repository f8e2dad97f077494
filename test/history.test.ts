import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { loadConfig } from '../src/config/index.ts';
import { json, switchgear } from './support/command.ts';
import { scraped } from './support/exporter.mjs';
import { calls, countsOf, near, ofJob, reading, secondsOf } from './support/history.ts';
import { startPrometheus } from './support/prometheus-server.mjs';
import { nativeHistogram, RECEIVER_FLAGS, remoteWrite } from './support/remote-write.mjs';
import { scratchFile, scratchFolder } from './support/scratch.ts';
import { csvOf, EPOCH } from './support/workload.ts';

// Known calls are backfilled into a real Prometheus, and what is read back is compared with them.

const at = (seconds) => EPOCH + seconds * 1000;
const OUTAGES = [
  [207, 242],
  [611, 651],
  [1003, 1040],
  [1424, 1462],
];
const HANG = { durationMs: 8000, status: 504 };
const traffic = { seconds: 1800, rate: 12, failing: 0.005, ignored: 0.02, outages: OUTAGES };
const clean = { ...traffic, failing: 0 };
const slowOne = (all, durationMs) => all.with(500, { ...all[500], outcome: 'success', status: 200, durationMs });

/** A counter with the outcomes, and a histogram without them. */
function withoutStatus(registry, { status, durationMs }) {
  registry.count('envoy_cluster_upstream_rq', { envoy_cluster_name: 'stock', envoy_response_code: status });
  registry.histogram(
    'envoy_cluster_upstream_rq_time',
    { envoy_cluster_name: 'stock' },
    durationMs,
    [25, 50, 100, 1000, 5000, 10_000],
  );
}

function behindBreaker(registry, { startMs, outcome, durationMs }) {
  const isOpen = OUTAGES.some(([from]) => startMs > at(from + 1) && startMs < at(from + 61));
  if (isOpen)
    registry.count('resilience4j_circuitbreaker_not_permitted_calls_total', { name: 'stock', kind: 'not_permitted' });
  else
    registry.timer(
      'resilience4j_circuitbreaker_calls_seconds',
      { name: 'stock', kind: outcome === 'failure' ? 'failed' : 'successful' },
      durationMs / 1000,
    );
}

/** The calls of each job, and how they were scraped. Each must give its outages. */
const KNOWN = {
  plain: [calls(traffic)],
  'series born in each outage, after a restart': [calls(clean), { restarts: [at(400), at(800), at(1200)] }],
  'a restart in an outage': [calls(traffic), { restarts: [at(625)] }],
  'failed scrapes': [
    calls(traffic),
    {
      gaps: [
        [at(300), at(340)],
        [at(700), at(950)],
      ],
    },
  ],
  'ten instances': [calls({ ...traffic, rate: 30, instances: 10 })],
  'a deploy': [calls(traffic).map((call) => ({ ...call, instance: call.startMs < at(900) ? 1 : 2 }))],
  hangs: [calls({ ...traffic, during: HANG })],
  'hangs, in a histogram with no status': [
    calls({ ...traffic, during: { ...HANG, status: 503 } }),
    { record: withoutStatus },
  ],
  'a slow success among failures, with no status': [
    slowOne(calls({ ...traffic, failing: 0.05 }), 3000),
    { record: withoutStatus },
  ],
};

const WEEK_OUTAGES = [
  [40_000, 40_130],
  [200_000, 200_125],
  [500_000, 503_600],
];
const SLOW_SPELL = [300_000, 300_200];
const WEEK = calls({ seconds: 604_800, rate: 0.3, failing: 0.002, outages: WEEK_OUTAGES }).map((call) =>
  call.startMs > at(SLOW_SPELL[0]) && call.startMs < at(SLOW_SPELL[1]) ? { ...call, durationMs: 2000 } : call,
);
const BURSTS = calls(clean).map((call) => ({ ...call, startMs: call.startMs - (call.startMs % 5000) }));
const OTHERS = {
  'one broken instance': [
    calls({ ...clean, outages: [], rate: 30, instances: 3 }).map((call) =>
      call.instance === 2 && call.startMs > at(600) && call.startMs < at(690)
        ? { ...call, outcome: 'failure', status: 503 }
        : call,
    ),
  ],
  'above the top': [slowOne(calls(clean), 14_000)],
  'a slow path': [
    slowOne(calls(clean), 4000).map((call, index) => ({ ...call, path: index === 500 ? '/export' : '/items/{id}' })),
  ],
  breaker: [calls(clean), { record: behindBreaker }],
  bursts: [BURSTS],
  'a large fan-out': [
    [
      ...calls(clean),
      ...calls({ seconds: 30 })
        .slice(0, 400)
        .map((call) => ({ ...call, startMs: at(900) })),
    ],
  ],
  'slow successes in the bucket of a hang': [
    slowOne(calls({ ...traffic, failing: 0.05, during: { ...HANG, status: 503 } }), 8000),
    { record: withoutStatus },
  ],
  'crash loop': [calls(traffic), { restarts: Array.from({ length: 10 }, (_, number) => at(100 + number * 150)) }],
  brief: [calls({ seconds: 100 })],
  throttled: [
    calls({ ...clean, outages: [] }).map((call, index) =>
      call.startMs > at(600) && call.startMs < at(900) && index % 3 === 0
        ? { ...call, outcome: 'failure', status: 429 }
        : call,
    ),
  ],
};

let server;
beforeAll(async () => {
  const jobs = Object.entries({ ...KNOWN, ...OTHERS });
  const samples = jobs.flatMap(([job, [all, how]]) => scraped(all, { ...how, labels: { job } }));
  const older = scraped(calls(traffic), { labels: { job: 'older' } }).filter(({ timeMs }) => timeMs > at(900));
  const respelt = scraped(calls(traffic), { labels: { job: 'respelt' } }).map((sample) =>
    sample.timeMs > at(900) && /^\d+$/.test(sample.labels.le)
      ? { ...sample, labels: { ...sample.labels, le: `${sample.labels.le}.0` } }
      : sample,
  );
  const relabelled = scraped(calls(traffic), { labels: { job: 'relabelled' } }).map((sample) =>
    sample.timeMs > at(900) ? { ...sample, labels: { ...sample.labels, cluster: 'east' } } : sample,
  );
  const dipped = scraped(calls(traffic), { labels: { job: 'dipped' } }).map((sample) => {
    const back =
      sample.timeMs > at(1200) && sample.timeMs < at(1215) && sample.labels.http_response_status_code === 200 ? 200 : 0;
    return { ...sample, value: sample.value - back };
  });
  // A collector repeats each minute's counts to four scrapes.
  const pushed = scraped(calls({ ...traffic, outages: [[610, 800]] }), {
    scrapeMs: 60_000,
    labels: { job: 'pushed' },
  }).flatMap((sample) => [0, 1, 2, 3].map((scrape) => ({ ...sample, timeMs: sample.timeMs + scrape * 15_000 })));
  const lagging = scraped(slowOne(calls({ seconds: 2700, rate: 0.25 }), 3000).slice(0, 501), {
    record: withoutStatus,
    labels: { job: 'lagging' },
  }).map((sample) => (sample.name.includes('_time') ? { ...sample, timeMs: sample.timeMs + 15_000 } : sample));
  // Many dependencies share the budget for samples, so that none is read whole.
  const week = (registry, call) => {
    registry.histogram(
      'http_client_request_duration_seconds',
      { server_address: call.dependency, http_response_status_code: call.status },
      call.durationMs / 1000,
      [0.05, 0.1, 2.5, 5],
    );
  };
  const others = Array.from({ length: 40 }, (_, number) => ({
    ...WEEK[0],
    dependency: `other-${number}`,
    instance: 2,
  }));
  const ofWeek = scraped([...slowOne(WEEK, 4000), ...others], {
    record: week,
    scrapeMs: 60_000,
    restarts: [at(100_000)],
    labels: { job: 'week' },
  });
  server = await startPrometheus({
    samples: [samples, older, respelt, relabelled, dipped, pushed, lagging, ofWeek].flat(),
    flags: RECEIVER_FLAGS,
  });
});
afterAll(() => server?.stop());

const logOf = (all) => scratchFile('calls.csv', csvOf(all));
const misjudged = ({ goodCallsLost, doomedCallsSent }) => goodCallsLost + doomedCallsSent;

test.each(Object.keys(KNOWN))(
  '%s: the metrics give the counts and outages of the log, and no tighter a timeout',
  async (job) => {
    const [all] = KNOWN[job];
    const [ofMetrics, ofLog] = [await ofJob('tune', server.url, job), (await json('tune', logOf(all))).dependencies[0]];
    expect(ofMetrics).toMatchObject(countsOf(all));
    expect(secondsOf(ofMetrics.incidents)).toEqual(near(OUTAGES, 2));
    expect(ofMetrics.settings.timeout.read).toBeGreaterThanOrEqual(ofLog.settings.timeout.read);
    expect(ofMetrics.settings.timeout.read).toBeLessThan(ofLog.settings.timeout.read * 3);
  },
);

describe.each([
  ['switchgear', 'switchgear.yaml'],
  ['resilience4j', 'application.yml'],
])('for %s', (target, file) => {
  test.each(['plain', 'hangs'])(
    '%s: the settings misjudge at most 1.3 times as many of the real calls as those from the log',
    async (job) => {
      const log = logOf(KNOWN[job][0]);
      const scores = [];
      const files = [];
      for (const input of [[log], [...reading(server.url), '--match', `job=${job}`]]) {
        const out = scratchFolder();
        await json('tune', ...input, '--target', target, '--out', out);
        files.push(readdirSync(out, { recursive: true }).sort());
        scores.push(misjudged((await json('replay', log, '--config', join(out, file))).dependencies[0].replay.current));
      }
      expect(files[1]).toEqual(files[0]);
      expect(scores[1]).toBeLessThanOrEqual(scores[0] * 1.3);
    },
  );
});

test('what comes from metrics is marked as estimated in every output, and tuning again changes nothing', async () => {
  const out = scratchFolder();
  const tune = (...flags) =>
    switchgear('tune', ...reading(server.url), '--match', 'job=plain', '--out', out, '--breaker', 'fixed', ...flags);
  expect((await tune()).out).toMatch(/timeout\.read +150ms +estimated[\s\S]*Estimated: .*OpenTelemetry HTTP/);
  const [config, report] = ['switchgear.yaml', 'report.html'].map((name) => readFileSync(join(out, name), 'utf8'));
  expect(config).toContain("# estimated: every good call ended within 75 ms, a bucket's bound, plus headroom");
  expect(config).not.toContain('# measured');
  expect(loadConfig(join(out, 'switchgear.yaml')).options('stock').timeout.read).toBe(150);
  expect(report).toMatch(/metrics \(OpenTelemetry HTTP\)/);
  const again = JSON.parse((await tune('--json')).out).dependencies[0];
  expect(again).toMatchObject({ changes: [], kept: [], replayedOn: 'metrics', estimated: { scrapeMs: 15_000 } });
});

test('above the top bucket the timeout is unknown: a loose guess, or the one in force if the calls seem to fit it', async () => {
  const guessed = await ofJob('tune', server.url, 'above the top');
  expect(guessed.verdict).toMatchObject({
    kind: 'review',
    text: expect.stringContaining('1 good call outlasted the top bucket of 10 s'),
  });
  expect([guessed.settings.timeout.read, guessed.reasons['timeout.read'].basis]).toEqual([100_000, 'assumed']);
  const current = (total) => [
    '--current',
    scratchFile('switchgear.yaml', `dependencies: { stock: { timeout: { total: ${total} } } }`),
  ];
  expect((await ofJob('tune', server.url, 'above the top', ...current('20s'))).settings.timeout.total).toBe(20_000);
  expect((await ofJob('tune', server.url, 'above the top', ...current('5s'))).settings.timeout.read).toBe(100_000);
});

test('a slow path keeps its timeout, and the quick ones get shorter ones', async () => {
  const { timeout, operations } = (await ofJob('tune', server.url, 'a slow path')).settings;
  expect([timeout.read, operations['/items/{id}'].timeout.read]).toEqual([10_000, 150]);
});

test('replay --check fails only on calls that were surely slower than the timeout', async () => {
  const check = (total) => {
    const config = scratchFile('switchgear.yaml', `dependencies: { stock: { timeout: { total: ${total} } } }`);
    return switchgear('replay', ...reading(server.url), '--match', 'job=a slow path', '--config', config, '--check');
  };
  expect((await check('4.5s')).code).toBe(0);
  expect(await check('2s')).toMatchObject({
    code: 1,
    out: expect.stringContaining('cut 1 good call, which took up to 2.5 s or more'),
  });
});

test('the bulkhead fits bursts, whose calls the counts show no more of than their number', async () => {
  const max = async (job) => (await ofJob('tune', server.url, job, '--breaker', 'fixed')).settings.bulkhead.max;
  const ofLog = (await json('profile', logOf(BURSTS))).dependencies[0].healthy.peakConcurrency;
  expect(await max('bursts')).toBeGreaterThanOrEqual(ofLog);
  expect(await max('a large fan-out')).toBeGreaterThanOrEqual(400);
  expect(await max('plain')).toBeLessThan(100);
});

test('an outage of one instance is found, with its share of the calls', async () => {
  const { incidents } = await ofJob('profile', server.url, 'one broken instance');
  expect(secondsOf(incidents)).toEqual(near([[600, 690]], 5));
  expect(incidents[0].severity).toBeCloseTo(1 / 3, 1);
});

test("an open breaker's refusals hide the recovery, as they do in a log", async () => {
  const { incidents, refused } = await ofJob('profile', server.url, 'breaker');
  expect(refused).toBeGreaterThan(2500);
  expect(incidents.map(({ recovery }) => recovery)).toEqual(OUTAGES.map(() => 'hidden'));
  expect(secondsOf(incidents)).toEqual(
    near(
      OUTAGES.map(([from]) => [from, from + 1]),
      3,
    ),
  );
});

test('a rate limit is named', async () => {
  expect((await ofJob('tune', server.url, 'throttled')).verdict).toMatchObject({
    kind: 'wrong-tool',
    text: expect.stringMatching(/about [789](\.\d)?\/s/),
  });
});

test('what a process had counted before the samples begin is left out', async () => {
  const found = await ofJob('profile', server.url, 'older');
  expect(found.calls / countsOf(calls(traffic).filter(({ startMs }) => startMs > at(900))).calls).toBeCloseTo(1, 1);
  expect(secondsOf(found.incidents)).toEqual(near(OUTAGES.slice(2), 2));
});

test.each(['respelt', 'relabelled', 'dipped'])('series that are %s midway count once', async (job) => {
  const found = await ofJob('tune', server.url, job);
  expect(Math.abs(found.calls / calls(traffic).length - 1)).toBeLessThan(0.02);
  expect([secondsOf(found.incidents), found.settings.timeout.read]).toEqual([near(OUTAGES, 2), 150]);
});

test('a few minutes of calls are found in a week', async () => {
  const period = ['--prometheus', server.url, '--since', '7d', '--to', '2025-03-15 08:03'];
  expect((await json('profile', ...period, '--match', 'job=brief')).total).toMatchObject(countsOf(OTHERS.brief[0]));
});

test.each(['slow successes in the bucket of a hang', 'lagging'])(
  'with a histogram that has no status, %s still fit the timeout',
  async (job) => {
    expect((await ofJob('tune', server.url, job)).settings.timeout.read).toBe(job === 'lagging' ? 10_000 : 20_000);
  },
);

test('counts that are pushed less often than they are scraped are spread over the time between pushes', async () => {
  const { incidents, callsPerSecond, estimated } = await ofJob('profile', server.url, 'pushed');
  expect([secondsOf(incidents), estimated.scrapeMs]).toEqual([near([[610, 800]], 5), 60_000]);
  expect(Math.abs(callsPerSecond.typical - traffic.rate)).toBeLessThan(1);
});

test('restarts that hide many calls get a warning', async () => {
  const { err } = await switchgear('profile', ...reading(server.url), '--match', 'job=crash loop');
  expect(err).toMatch(/its counters restarted or were first scraped at least (9|10) times/);
});

test('a long gap gets a warning', async () => {
  const { err } = await switchgear('profile', ...reading(server.url), '--match', 'job=failed scrapes');
  expect(err).toMatch(/^warning: stock: it has gaps of up to 4\.\d+ min with no scrape/);
});

test('of a week, the incidents and a sample are rebuilt, while the counts and the slowest call are of all of it', async () => {
  const { dependencies } = await json('tune', ...reading(server.url, 604_900), '--match', 'job=week');
  const [found] = dependencies;
  expect(found).toMatchObject({
    name: 'stock',
    ...countsOf(slowOne(WEEK, 4000)),
    settings: { timeout: { read: 10_000 } },
  });
  expect(found.estimated.rebuiltCalls).toBeLessThan(WEEK.length / 2);
  expect(secondsOf(found.incidents)).toEqual(
    near(
      [...WEEK_OUTAGES, SLOW_SPELL].sort(([a], [b]) => a - b),
      25,
    ),
  );
  expect(found.callsPerSecond.typical).toBeCloseTo(0.3, 1);
});

test('a period of more steps than one query may have is read in chunks', async () => {
  const period = ['--prometheus', server.url, '--since', '60d', '--to', '2025-04-01'];
  expect((await json('profile', ...period, '--match', 'job=plain')).total).toMatchObject(countsOf(calls(traffic)));
});

test('native histograms are read, through a restart and a change of resolution', async () => {
  const startMs = Date.now() - 1_900_000;
  const all = calls({ ...traffic, rate: 4 }).map((call) => ({
    ...call,
    endMs: call.startMs - EPOCH + startMs + call.durationMs,
  }));
  const series = [200, 404, 503].map((status) => ({
    labels: {
      __name__: 'http_client_request_duration_seconds',
      job: 'native',
      server_address: 'stock',
      http_response_status_code: status,
    },
    histograms: Array.from({ length: 121 }, (_, scrape) => {
      const [bornMs, timeMs] = [
        scrape > 50 ? startMs + 750_000 : 0,
        startMs + scrape * 15_000 + (scrape === 120 ? 100 : 0),
      ];
      const seen = all.filter((call) => call.status === status && call.endMs > bornMs && call.endMs <= timeMs);
      return seen.length === 0
        ? []
        : nativeHistogram(
            seen.map(({ durationMs }) => durationMs / 1000),
            timeMs,
            scrape > 100 ? 2 : 3,
          );
    }).flat(),
  }));
  await remoteWrite(server.url, series);
  const [found] = (await json('tune', '--prometheus', server.url, '--since', '1h')).dependencies;
  expect(found).toMatchObject({ ...countsOf(all), settings: { timeout: { read: 130 } } });
  const shift = (edges) => edges.map((seconds) => seconds + (startMs - EPOCH) / 1000);
  expect(secondsOf(found.incidents)).toEqual(near(OUTAGES.map(shift), 3));
});
