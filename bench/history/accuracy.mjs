// How much is lost by tuning from a log's metrics, and not from the log? Each log is backfilled into a real Prometheus.
// Usage: node bench/history/accuracy.mjs [part of a workload's name]... [--seeds 3001-3003] [--scrape 15] [--verbose]
import { parseArgs } from 'node:util';
import { oneInstance, readHistory, tune } from '../../dist/tuner.mjs';
import { scraped } from '../../test/support/exporter.mjs';
import { startPrometheus } from '../../test/support/prometheus-server.mjs';
import { seeded } from '../arena/random.mjs';
import { misjudged } from '../quality/replayed.mjs';
import { generate } from '../quality/traffic.mjs';
import { HARMLESS, OUTAGES } from '../quality/workloads.mjs';

const options = {
  seeds: { type: 'string', default: '3001-3003' },
  scrape: { type: 'string', default: '15' },
  verbose: { type: 'boolean' },
};
const { values, positionals } = parseArgs({ options, allowPositionals: true });
const [first, last = first] = values.seeds.split('-').map(Number);
const scrapeMs = values.scrape * 1000;
const STATUSES = [200, 503, 404, 499];
/** The self-tuning guard or whichever `tune` prefers, and fixed numbers, which is what Resilience4j gets. */
const MODES = [undefined, 'fixed'];

async function fromMetrics({ length, startMs, durationMs, outcome, operation, operations, instance }) {
  const calls = Array.from({ length }, (_, index) => ({
    startMs: startMs[index],
    durationMs: durationMs[index],
    status: STATUSES[outcome[index]],
    path: operation && `/${operations[operation[index]]}`,
    instance: instance?.[index],
  }));
  const server = await startPrometheus({ samples: scraped(calls, { scrapeMs }) });
  const period = { from: `${Math.floor(startMs[0]) - 1000}`, to: `${Math.ceil(startMs.at(-1)) + 300_000}` };
  return (await readHistory(server.url, period).finally(server.stop)).traces.get('stock');
}

async function run(name, draw, seed) {
  const workload = draw(seeded(`${name} ${seed}`));
  const known = generate(workload, seed);
  // Metrics have paths, where the workload has names.
  const paths = known.trace.operations?.map((each) => each && `/${each}`);
  const logged = { ...known.trace, ...(paths && { operations: paths, operationsFromPaths: true }) };
  const [log, metrics] = [oneInstance(logged), oneInstance(await fromMetrics(known.trace))];
  const long = log.profile.incidents.filter(({ startMs, endMs }) => endMs - startMs > 2 * scrapeMs);
  const isFound = ({ startMs, endMs }) =>
    metrics.profile.incidents.some((each) => each.startMs < endMs && each.endMs > startMs);
  const error = (figure) => Math.abs(metrics.profile[figure] / log.profile[figure] - 1) || 0;
  const tunings = MODES.map((breaker) =>
    [log, metrics].map(({ trace, profile }) => tune(trace, profile, { breaker }).settings),
  );
  const [[ofLog, ofMetrics]] = tunings;
  const result = {
    incidents: long.length,
    found: long.filter(isFound).length,
    error: Math.max(error('calls'), error('failures')),
    timeout: ofMetrics.timeout.read / ofLog.timeout.read,
    scores: tunings.map((pair) => pair.map((settings) => misjudged({ ...known, trace: logged }, settings))),
  };
  if (values.verbose)
    console.log(
      seed,
      JSON.stringify(result),
      ...tunings[1].map(
        ({ breaker, bulkhead, timeout }) => `\n  ${JSON.stringify([timeout.read, bulkhead.max, breaker])}`,
      ),
    );
  return result;
}

function printRow(name, runs) {
  const sum = (figure) => runs.reduce((total, each) => total + figure(each), 0);
  const timeouts = runs.map(({ timeout }) => timeout);
  const ratios = MODES.flatMap((_, mode) => {
    const ratio = ({ scores }) => Math.max(1, scores[mode][1]) / Math.max(1, scores[mode][0]);
    return [Math.exp(sum((each) => Math.log(ratio(each))) / runs.length), Math.max(...runs.map(ratio))].map((each) =>
      each.toFixed(2),
    );
  });
  const cells = [
    `${sum(({ found }) => found)}/${sum(({ incidents }) => incidents)}`,
    `${(100 * Math.max(...runs.map(({ error }) => error))).toFixed(2)}%`,
    `${Math.min(...timeouts).toFixed(2)} to ${Math.max(...timeouts).toFixed(1)}`,
  ];
  console.log(`| ${[name, ...cells, ...ratios].join(' | ')} |`);
}

console.log(
  '| Workload | Incidents found | Error in counts | Timeout ÷ log | Misjudged ÷ log | Worst run | With fixed numbers | Worst run |',
);
console.log('|---|--:|--:|--:|--:|--:|--:|--:|');
const all = [];
for (const [name, draw] of Object.entries({ ...OUTAGES, ...HARMLESS })) {
  if (positionals.length > 0 && !positionals.some((part) => name.includes(part))) continue;
  const runs = [];
  for (let seed = first; seed <= last; seed++) runs.push(await run(name, draw, seed));
  printRow(name, runs);
  all.push(...runs);
}
printRow('**All**', all);
