import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { failingWhen } from '../upstreams/failures.mjs';
import { drawTimeoutMs } from './traffic.mjs';

// Someone else's public log, which is not part of this repository. docs/logs.md says where it comes from.
const FOLDER =
  process.env.SWITCHGEAR_REAL_LOGS ?? fileURLToPath(new URL('../../../../shared/data/logs', import.meta.url));
const PATH = join(FOLDER, 'redis-migrations.csv');

/** Why the log can't be played, if it can't. */
export const missing = existsSync(PATH) ? undefined : `${PATH} is not there; SWITCHGEAR_REAL_LOGS names its folder`;

/** Ten real outages. Each call comes, lasts and ends as it was logged, and only the timeout is drawn. */
export function redisLog(random) {
  const [, ...lines] = readFileSync(PATH, 'utf8').trimEnd().split('\n');
  const rows = lines.map((line) => line.split(','));
  const firstSecond = Number(rows[0][0]);
  const calls = rows.map(([second, , , status, , latencySeconds]) => ({
    atMs: (Number(second) - firstSecond) * 1000,
    latencyMs: Number(latencySeconds) * 1000,
    failed: status !== 'success',
  }));
  return {
    drawn: {},
    timeoutMs: drawTimeoutMs(random, Math.max(...calls.map(({ latencyMs }) => latencyMs))),
    calls,
    createUpstream: (clock) => failingWhen(clock, { failures: 'slow' }, (call) => call.failed),
  };
}
