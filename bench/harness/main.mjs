import { cpus } from 'node:os';
import { readFlags } from './flags.mjs';
import { measureCase } from './rounds.mjs';
import { row } from './table.mjs';

/**
 * Runs the cases that the command line picks, and prints a Markdown table for each suite. A suite has a `name`, a
 * `heading`, `columns`, `cases` (each an `id` and its `contenders`), the `script` that measures one contender in one
 * case, and `rows(case, figure)`.
 */
export async function main(suites, defaults) {
  const { picked, rounds } = readFlags(suites, defaults);
  const over = rounds === 1 ? 'one round' : `the median of ${rounds} rounds, with the range`;
  console.log(`Node ${process.version}, ${cpus().length} × ${cpus()[0].model}; ${over}`);
  for (const { heading, columns, cases, script, rows } of picked) {
    console.log(`\n${heading}\n\n${row(columns)}\n|${'---|'.repeat(columns.length)}`);
    for (const each of cases) {
      for (const cells of rows(each, await measureCase(script, each, rounds))) console.log(row(cells));
    }
  }
}
