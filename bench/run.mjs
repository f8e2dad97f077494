// Runs each contender in a process of its own, turn about, and prints medians with their spread.
import { execFileSync } from 'node:child_process';
import { cpus } from 'node:os';
import { fileURLToPath } from 'node:url';
import { CASES } from './cases.mjs';
import { summarise } from './summarise.mjs';

const ROUNDS = 7;
const script = fileURLToPath(new URL('measure.mjs', import.meta.url));
const measure = (...args) => Number(execFileSync(process.execPath, [script, ...args], { encoding: 'utf8' }));

console.log(`Node ${process.version}, ${cpus().length} × ${cpus()[0].model}; ns per call, median of ${ROUNDS}\n`);
console.log('| Case | Switchgear | opossum 10 | Ratio |\n|---|---|---|---|');
for (const name of Object.keys(CASES)) {
  const rounds = Array.from({ length: ROUNDS }, () => [measure('switchgear', name), measure('opossum', name)]);
  const [ours, theirs] = [0, 1].map((index) => summarise(rounds.map((round) => round[index])));
  console.log(`| ${name} | ${ours.text} | ${theirs.text} | ${(ours.median / theirs.median).toFixed(2)} |`);
}
