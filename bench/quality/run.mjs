// Tunes on one seed of each workload and scores on another.
// --quick leaves out the search in hindsight, which takes most of the time.
import { misjudged, profile, replay, tune } from '../../dist/tuner.mjs';
import { hindsight, rivals } from './rivals.mjs';
import { AWKWARD, generate, RECOVERIES, workloads } from './workloads.mjs';

const quick = process.argv.includes('--quick');
const SEEDS = [1, 2, 3];

const geometricMean = (values) => Math.exp(values.reduce((sum, value) => sum + Math.log(value), 0) / values.length);
const meanOf = (rows) =>
  Object.fromEntries(Object.keys(rows[0]).map((key) => [key, geometricMean(rows.map((row) => row[key]))]));
const rounded = (row) => Object.fromEntries(Object.entries(row).map(([key, ratio]) => [key, Number(ratio.toFixed(3))]));

function ratios(workload, seed) {
  const seen = generate(workload, seed).trace;
  const { settings } = tune(seen, profile(seen));
  const { trace, faults } = generate(workload, seed + 1000);
  const scores = rivals(trace, settings);
  if (!quick) {
    const outagesMs = faults.map(({ start, end }) => (end - start) * 1000).filter((ms) => ms > 5000);
    const recoveryMs = outagesMs.sort((a, b) => a - b)[(outagesMs.length - 1) >> 1] ?? 5000;
    Object.assign(scores, hindsight(trace, settings, Math.min(recoveryMs, 120_000)));
  }
  const tuned = misjudged(replay(trace, settings));
  return Object.fromEntries(Object.entries(scores).map(([rival, score]) => [rival, tuned / score]));
}

function table(title, named) {
  const runs = Object.entries(named).map(([name, workload]) => [name, SEEDS.map((seed) => ratios(workload, seed))]);
  const all = runs.flatMap(([, rows]) => rows);
  console.log(`\n${title}`);
  console.table({
    ...Object.fromEntries(runs.map(([name, rows]) => [name, rounded(meanOf(rows))])),
    'geometric mean': rounded(meanOf(all)),
  });
  return runs.map(([, rows]) => meanOf(rows));
}

console.log("Misjudged calls with tuned settings, as a share of each rival's");
const rows = RECOVERIES.flatMap((seconds) => table(`Outages of about ${seconds} s`, workloads(seconds)));
const awkward = table('Awkward workloads', AWKWARD);
const worst = (some) => Math.max(...some.map((row) => row['no breaker'])).toFixed(3);
console.log('\nAll but the awkward ones');
console.table({ 'geometric mean': rounded(meanOf(rows)) });
console.log(`The worst against no breaker: ${worst(rows)}, and ${worst(awkward)} among the awkward ones.`);
