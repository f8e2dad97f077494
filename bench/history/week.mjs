// The time and memory of `tune --prometheus --out` on a week of 20 dependencies and 10 instances, in a real Prometheus.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { startPrometheus } from '../../test/support/prometheus-server.mjs';
import { RECEIVER_FLAGS } from '../../test/support/remote-write.mjs';
import { WEEK, writeWeek } from './week-of-metrics.mjs';

const script = fileURLToPath(new URL('../tuner/measure.mjs', import.meta.url));
const folder = mkdtempSync(join(tmpdir(), 'switchgear-bench-'));
const server = await startPrometheus({ flags: RECEIVER_FLAGS });

function tune(target, truth) {
  const flags = [
    '--prometheus',
    server.url,
    '--from',
    `${WEEK.fromMs}`,
    '--to',
    `${WEEK.toMs}`,
    '--json',
    '--target',
    target,
  ];
  const options = { encoding: 'utf8', stdio: 'pipe', maxBuffer: 1e8 };
  const lines = execFileSync(process.execPath, [script, 'tune', join(folder, target), ...flags], options)
    .trim()
    .split('\n');
  const [ms, megabytes] = lines.pop().split(' ').map(Number);
  const { dependencies } = JSON.parse(lines.join('\n'));
  const pairs = truth.map((known) => [known, dependencies.find(({ name }) => name === known.name)]);
  const errors = pairs.flatMap(([known, read]) =>
    ['calls', 'failures'].map((figure) => Math.abs(read[figure] / known[figure] - 1)),
  );
  const edgeErrorsMs = pairs.flatMap(([{ outages }, { incidents }]) =>
    outages.map(({ fromMs, toMs }) =>
      Math.min(
        ...incidents.map(({ start, end }) =>
          Math.max(Math.abs(Date.parse(start) - fromMs), Math.abs(Date.parse(end) - toMs)),
        ),
      ),
    ),
  );
  const cells = [
    target,
    (ms / 1000).toFixed(1),
    Math.round(megabytes),
    `${(100 * Math.max(...errors)).toFixed(2)}%`,
    `${pairs.reduce((sum, [, { incidents }]) => sum + incidents.length, 0)} of ${edgeErrorsMs.length}`,
    (Math.max(...edgeErrorsMs) / 1000).toFixed(1),
  ];
  console.log(`| ${cells.join(' | ')} |`);
}

try {
  console.log(
    `Node ${process.version}, ${cpus().length} × ${cpus()[0].model}. Writing the week takes several minutes.`,
  );
  const { dependencies, samples } = await writeWeek(server.url);
  const calls = dependencies.reduce((sum, each) => sum + each.calls, 0);
  console.log(`${samples.toLocaleString('en-US')} samples of ${calls.toLocaleString('en-US')} calls\n`);
  console.log(
    '| Target | Seconds | Peak MB | Error in counts | Incidents | Worst edge, s |\n|---|--:|--:|--:|--:|--:|',
  );
  for (const target of ['switchgear', 'resilience4j']) tune(target, dependencies);
} finally {
  await server.stop();
  rmSync(folder, { recursive: true, force: true });
}
