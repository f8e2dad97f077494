// The outbox beside bare SQLite, each in a process of its own, in turns; then on PostgreSQL; then its memory.
// It starts a PostgreSQL server of its own, unless it is given the URL of an empty database.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { summarise } from '../summarise.mjs';
import { compareFleets } from './fleet.mjs';
import { startPostgres } from './postgres-server.mjs';

const ROUNDS = 7;
const CASES = [
  { inFlight: 1, writes: 4000 },
  { inFlight: 10, writes: 10_000 },
  { inFlight: 100, writes: 20_000 },
];
const postgres = process.argv[2] === undefined ? await startPostgres() : { url: process.argv[2] };
const folder = mkdtempSync(join(tmpdir(), 'switchgear-bench-'));
let files = 0;
const newFile = () => join(folder, `${files++}.db`);
const node = (script, args, options) =>
  execFileSync(process.execPath, ['--expose-gc', fileURLToPath(new URL(script, import.meta.url)), ...args], options);
const measure = (contender, place, { inFlight, writes }) =>
  Number(node('speed.mjs', [contender, place, inFlight, writes]));

try {
  console.log(
    `Node ${process.version}, ${cpus().length} × ${cpus()[0].model}; durable writes a second, median of ${ROUNDS}\n`,
  );
  console.log('| In flight | Outbox on SQLite | Bare SQLite | Ratio |\n|---|---|---|---|');
  for (const each of CASES) {
    const rounds = Array.from({ length: ROUNDS }, () =>
      ['outbox', 'bare'].map((name) => measure(name, newFile(), each)),
    );
    const [ours, bare] = [0, 1].map((index) => summarise(rounds.map((round) => round[index])));
    console.log(`| ${each.inFlight} | ${ours.text} | ${bare.text} | ${(ours.median / bare.median).toFixed(2)} |`);
  }
  for (const { inFlight } of CASES) {
    const rounds = Array.from({ length: ROUNDS }, () => measure('outbox', postgres.url, { inFlight, writes: 1000 }));
    console.log(`PostgreSQL, ${inFlight} in flight: ${summarise(rounds).text}`);
  }
  console.log();
  await compareFleets(postgres.url);
  node('memory.mjs', [newFile()], { stdio: 'inherit' });
} finally {
  rmSync(folder, { recursive: true });
  await postgres.remove?.();
}
