import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { summarise } from '../summarise.mjs';

const CHILD = { encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'], timeout: 120_000 };

/** Runs each contender in a process of its own, turn about. Gives `figure(contender, name)`: a summary, if it ran. */
export function measureCase(script, { id, contenders }, rounds) {
  const samples = new Map(contenders.map((contender) => [contender, []]));
  for (let round = 0; round < rounds; round++) {
    for (let turn = 0; turn < contenders.length; turn++) {
      // The order rotates, so that none always runs in the wake of the same other.
      const contender = contenders[(round + turn) % contenders.length];
      const printed = execFileSync(process.execPath, [fileURLToPath(script), id, contender], CHILD);
      samples.get(contender).push(JSON.parse(printed));
    }
  }
  return (contender, name) => {
    if (!samples.has(contender)) return undefined;
    const { median, text } = summarise(samples.get(contender).map((figures) => figures[name]));
    return { median, text: rounds === 1 ? String(median) : text };
  };
}
