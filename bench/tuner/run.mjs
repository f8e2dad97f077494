// The speed of the replay, and of `tune --out` beside a bare pass of Papa Parse over the same file.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, statSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { profile, replay, tune } from '../../dist/tuner.mjs';
import { summarise } from '../summarise.mjs';
import { workloadOf, writeLog } from './write-log.mjs';

const ROUNDS = 3;
const LOGS = [{ rows: 1e6 }, { rows: 1e7 }, { rows: 1e6, withRequests: true }];
const folder = mkdtempSync(join(tmpdir(), 'switchgear-bench-'));
const script = fileURLToPath(new URL('measure.mjs', import.meta.url));

function measure(job, log) {
  const output = execFileSync(process.execPath, [script, job, folder, log], { encoding: 'utf8', stdio: 'pipe' });
  const [ms, megabytes] = output.trim().split('\n').at(-1).split(' ').map(Number);
  return { ms, megabytes };
}

console.log(`Node ${process.version}, ${cpus().length} × ${cpus()[0].model}\n`);
const trace = workloadOf(1e6);
const { recommended, defaults } = tune(trace, profile(trace), { breaker: 'fixed' }).candidates;
for (const [label, settings] of Object.entries({ 'tuned numbers': recommended, 'self-tuning defaults': defaults })) {
  const speeds = Array.from({ length: 9 }, () => {
    const startedMs = performance.now();
    replay(trace, settings);
    return trace.length / (performance.now() - startedMs);
  });
  console.log(`Replay of the ${label}: ${summarise(speeds).text} thousand calls a second\n`);
}

try {
  console.log('| Rows | Papa Parse, ms | tune, ms | Ratio | Peak MB | report.html, kB |\n|---|---|---|---|---|---|');
  const [small, large] = LOGS.map(({ rows, withRequests }) => {
    const log = join(folder, 'calls.csv');
    writeLog(log, rows, withRequests);
    const rounds = Array.from({ length: ROUNDS }, () => [measure('papa', log), measure('tune', log)]);
    const [papa, ours] = [0, 1].map((index) => summarise(rounds.map((round) => round[index].ms)));
    const peak = Math.round(Math.max(...rounds.map(([, { megabytes }]) => megabytes)));
    const report = Math.round(statSync(join(folder, 'report.html')).size / 1000);
    const cells = [
      `${rows.toLocaleString('en-US')}${withRequests ? ', with paths and 30 pods' : ''}`,
      papa.text,
      ours.text,
      (ours.median / papa.median).toFixed(1),
      peak,
      report,
    ];
    console.log(`| ${cells.join(' | ')} |`);
    return ours.median;
  });
  console.log(`\nTen times the rows take ${(large / small).toFixed(1)} times as long.`);
} finally {
  rmSync(folder, { recursive: true, force: true });
}
