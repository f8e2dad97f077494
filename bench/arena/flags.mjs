import { parseArgs } from 'node:util';
import { CONTENDERS } from './contenders.mjs';
import { WORKLOADS } from './workloads/index.mjs';

/** Published figures come from these seeds, so develop on others. */
const REPORT_SEEDS = '2001-2010';

const OPTIONS = {
  seeds: { type: 'string', default: REPORT_SEEDS },
  contender: { type: 'string', multiple: true, default: Object.keys(CONTENDERS) },
  verbose: { type: 'boolean' },
  help: { type: 'boolean' },
};

const USAGE = `Usage: node bench/arena/run.mjs [part of a workload's name]... [--seeds ${REPORT_SEEDS}] [--contender name]... [--verbose]

Workloads: ${Object.keys(WORKLOADS).join(', ')}
Contenders: ${Object.keys(CONTENDERS).join(', ')}. The first always runs, as the baseline.`;

function readSeeds(text) {
  const [, first, last = first] = /^(\d+)(?:-(\d+))?$/.exec(text) ?? [];
  const count = Number(last) - Number(first) + 1;
  if (!(count >= 1)) throw new Error(`--seeds is ${text}; give a number or a range, such as 1-10`);
  return Array.from({ length: count }, (_, index) => Number(first) + index);
}

/** The names of the workloads and contenders that the command line asks for, with the seeds. */
export function readFlags() {
  try {
    const { values, positionals } = parseArgs({ options: OPTIONS, allowPositionals: true });
    if (values.help) {
      console.log(USAGE);
      process.exit(0);
    }
    const unknown = values.contender.find((name) => !Object.hasOwn(CONTENDERS, name));
    if (unknown !== undefined) throw new Error(`No contender is called ${unknown}`);
    const workloads = Object.keys(WORKLOADS).filter(
      (name) => positionals.length === 0 || positionals.some((part) => name.includes(part)),
    );
    if (workloads.length === 0) throw new Error('No workload has that name');
    const contenders = [...new Set(values.contender)].filter((name) => name !== 'none');
    return { workloads, contenders, seeds: readSeeds(values.seeds), verbose: values.verbose };
  } catch (error) {
    console.error(`${error.message}\n\n${USAGE}`);
    process.exit(2);
  }
}
