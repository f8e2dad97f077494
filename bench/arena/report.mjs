import { row } from '../harness/table.mjs';
import { CONTENDERS } from './contenders.mjs';
import { againstBestPeer, againstNone, shareLost } from './score.mjs';

const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
const geometricMean = (values) => Math.exp(mean(values.map(Math.log)));
const worst = (values) => Math.max(...values);
const times = (ratio) => `${ratio < 0.1 ? ratio.toPrecision(2) : ratio.toFixed(2)}×`;
const percent = (share) => (share === 0 ? '0' : `${(share * 100).toFixed(share < 0.001 ? 3 : 2)}%`);
const brief = (value) => (typeof value === 'number' ? Number(value.toPrecision(3)) : value);

function table(heading, columns, rows) {
  return [`\n${heading}\n`, row(columns), `|${'---|'.repeat(columns.length)}`, ...rows.map(row)].join('\n');
}

/** A row for each workload and one for all, each with the results of its runs. Every workload has as many runs. */
const withTotal = (played, label) => [...played, { label, runs: played.flatMap(({ runs }) => runs) }];

/** The table of faults. `played` has each workload's `label` and `runs`. */
export function faultTable(played, contenders) {
  const columns = contenders.map((name) => [CONTENDERS[name].label, geometricMean, (run) => againstNone(run, name)]);
  if (contenders.includes('switchgear')) {
    if (contenders.length > 1) columns.push(['Switchgear against the best peer', geometricMean, againstBestPeer]);
    columns.push(["Switchgear's worst run", worst, (run) => againstNone(run, 'switchgear')]);
  }
  return table(
    'Misjudged calls against no breaker, as the geometric mean of the runs. The best peer is chosen for each run.',
    ['Fault', ...columns.map(([label]) => label)],
    withTotal(played, '**All faults**').map(({ label, runs }) => [
      label,
      ...columns.map(([, summary, figure]) => times(summary(runs.map(figure)))),
    ]),
  );
}

/** The table of harmless traffic. `played` has each workload's `label` and `runs`. */
export function harmlessTable(played, contenders) {
  function cell(runs, name) {
    const shares = runs.map((run) => shareLost(run, name));
    return `${percent(mean(shares))} (${percent(worst(shares))})`;
  }
  return table(
    "The share of no breaker's successes that was lost, as the mean of the runs (and the worst run):",
    ['Harmless traffic', ...contenders.map((name) => CONTENDERS[name].label)],
    withTotal(played, '**All harmless traffic**').map(({ label, runs }) => [
      label,
      ...contenders.map((name) => cell(runs, name)),
    ]),
  );
}

/** One run on one line: what was drawn, then how each contender did. */
export function runLine({ name, seed, harmless, drawn, calls, timeoutMs }, results) {
  const parameters = Object.entries({ ...drawn, timeoutMs, calls: calls.length })
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => `${key}=${brief(value)}`);
  const outcomes = Object.entries(results).map(([contender, { lost, failed, trips }]) => {
    const figure = harmless ? percent(shareLost(results, contender)) : times(againstNone(results, contender));
    return `${contender} lost=${lost} failed=${failed}${trips === undefined ? '' : ` trips=${trips}`} ${figure}`;
  });
  if (!harmless && results.switchgear && outcomes.length > 2) {
    outcomes.push(`against the best peer ${times(againstBestPeer(results))}`);
  }
  return [`${name} ${seed}: ${parameters.join(' ')}`, ...outcomes].join(' | ');
}
