// One timed job in a process of its own. Its last line of output is the milliseconds and the peak resident megabytes.
import { createReadStream } from 'node:fs';

const [job, out, ...input] = process.argv.slice(2);
process.on('exit', () => console.log(`\n${performance.now()} ${process.resourceUsage().maxRSS / 1024}`));

if (job === 'papa') {
  const { default: Papa } = await import('papaparse');
  Papa.parse(createReadStream(input[0], 'utf8'), { chunk: () => {} });
} else {
  process.argv.splice(2, Number.POSITIVE_INFINITY, 'tune', ...input, '--out', out, '--force');
  await import('../../dist/cli.mjs');
}
