// How good is what `tune` recommends for Switchgear, on calls that it never saw?
// Usage: node bench/quality/run.mjs [part of a workload's name]... [--seeds 3001-3005] [--verbose]
import { parseArgs } from 'node:util';
import { REACTING, scoreReacting } from './reacting.mjs';
import { scoreReplayed } from './replayed.mjs';
import { HARMLESS, OUTAGES } from './workloads.mjs';

/** Published figures come from these seeds, so develop on others. */
const REPORT_SEEDS = '3001-3005';

const options = { seeds: { type: 'string', default: REPORT_SEEDS }, verbose: { type: 'boolean' } };
const { values, positionals } = parseArgs({ options, allowPositionals: true });
const [first, last = first] = values.seeds.split('-').map(Number);
if (!(last >= first)) throw new Error(`--seeds is ${values.seeds}; give a number or a range, such as 1-10`);
const seeds = Array.from({ length: last - first + 1 }, (_, index) => first + index);

const replayed = (workloads) =>
  Object.entries(workloads).map(([name, draw]) => [name, (seed) => scoreReplayed(name, draw, seed)]);
const GROUPS = {
  'with outages': replayed(OUTAGES),
  'that react to load': Object.entries(REACTING).map(([name, each]) => [name, (seed) => scoreReacting(each, seed)]),
  'with little to win': replayed(HARMLESS),
};

/** A perfect run counts as one misjudged call, since a zero would swamp a geometric mean. */
const ratio = (run, rival) => Math.max(1, run.tuned) / Math.max(1, run[rival]);
const mean = (runs, rival) => Math.exp(runs.reduce((sum, run) => sum + Math.log(ratio(run, rival)), 0) / runs.length);

function printRow(name, runs) {
  const sums = ['tuned', 'hystrix', 'none'].map((each) => runs.reduce((sum, run) => sum + run[each], 0));
  const ratios = [mean(runs, 'hystrix'), mean(runs, 'none'), Math.max(...runs.map((run) => ratio(run, 'none')))];
  const count = (holds) => `${runs.filter(({ tuning }) => holds(tuning)).length}/${runs.length}`;
  const cells = [
    ...sums.map((sum) => sum.toLocaleString('en-US')),
    ...ratios.map((each) => each.toFixed(2)),
    count(({ settings }) => settings.breaker.mode === 'auto'),
    count(({ verdict }) => verdict.kind === 'wrong-tool'),
  ];
  console.log(`| ${name} | ${cells.join(' | ')} |`);
}

console.log(
  '| Workload | Tuned | Hystrix | No breaker | ÷ Hystrix | ÷ no breaker | Worst run | Self-tuning | Wrong tool |',
);
console.log('|---|--:|--:|--:|--:|--:|--:|--:|--:|');
const all = [];
for (const [group, workloads] of Object.entries(GROUPS)) {
  const ofGroup = [];
  for (const [name, run] of workloads) {
    if (positionals.length > 0 && !positionals.some((part) => name.includes(part))) continue;
    const runs = [];
    for (const seed of seeds) {
      const { tuning, ...scores } = await run(seed);
      if (values.verbose) console.log(seed, JSON.stringify(scores), tuning.settings.breaker.mode, tuning.verdict.text);
      runs.push({ ...scores, tuning: { settings: tuning.settings, verdict: tuning.verdict } });
    }
    printRow(name, runs);
    ofGroup.push(...runs);
  }
  if (ofGroup.length > 0) printRow(`**All ${group}**`, ofGroup);
  all.push(...ofGroup);
}
printRow('**All**', all);
