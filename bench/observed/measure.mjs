// Prints the nanoseconds per call with Prometheus, the recording, both or neither.
import { deepEqual } from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Registry } from 'prom-client';
import { exportToPrometheus } from '../../dist/prometheus.mjs';
import { benchDependency } from '../guards/switchgear.mjs';
import { chosen } from '../harness/chosen.mjs';
import { drive } from '../harness/drive.mjs';
import { inSlices } from '../harness/slices.mjs';
import { stopwatch } from '../harness/stopwatch.mjs';
import { checkRecording, checkScrape } from './checks.mjs';
import { observed } from './suite.mjs';

/** The recorder writes only as the event loop turns, and drops lines once it is far behind. */
const CALLS_PER_TURN = 100;
/** Too much for a run to fill, so that no line is rotated away. */
const MAX_BYTES = 4e9;

const { contender } = chosen(observed);
const exported = contender === 'prometheus' || contender === 'both';
const recorded = contender === 'recording' || contender === 'both';
const folder = mkdtempSync(join(tmpdir(), 'switchgear-bench-'));
process.on('exit', () => rmSync(folder, { recursive: true, force: true }));

let runs = 0;
const work = async () => {
  runs++;
  return 'live';
};
const fallback = () => 'fallback';

// Only `close()` waits for the recording, so the warm-up has a dependency of its own and leaves nothing to write.
async function run(file, forMs) {
  const path = join(folder, file);
  const guarded = benchDependency(recorded ? { record: { path, maxBytes: MAX_BYTES } } : {});
  const registry = new Registry();
  if (exported) exportToPrometheus([guarded], { registry });
  runs = 0;

  const elapsed = stopwatch();
  const calls = await drive(
    () => guarded.call(work, { fallback }),
    { value: 'live' },
    { forMs, batch: CALLS_PER_TURN },
  );
  const scrape = await registry.metrics();
  await guarded.close();
  const { wallNs, cpuNs } = elapsed();

  deepEqual({ runs, successes: guarded.stats().successes }, { runs: calls, successes: calls });
  if (exported) checkScrape(scrape, calls);
  if (recorded) await checkRecording(path, calls);
  rmSync(path, { force: true });
  return { calls, wallNs, cpuNs };
}

await run('warm-up.jsonl', 400);
const { calls, wallNs, cpuNs } = await inSlices(4, (slice) => run(`calls-${slice}.jsonl`, 300));
console.log(JSON.stringify({ ns: wallNs / calls, cpuNs: cpuNs / calls }));
