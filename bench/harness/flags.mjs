import { relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';

const OPTIONS = {
  contender: { type: 'string', multiple: true },
  rounds: { type: 'string' },
  help: { type: 'boolean' },
};

function usage(suites, { rounds }) {
  const cases = suites.flatMap(({ name, cases }) =>
    cases.map(({ id, contenders }) => `  ${`${name}/${id}`.padEnd(26)}${contenders.join(', ')}`),
  );
  const [{ script, cases: examples }] = suites;
  return `Usage: node ${relative('.', process.argv[1])} [part of a case's name]... [--contender name]... [--rounds ${rounds}]

${cases.join('\n')}

To profile, give a case and a contender to the script in that suite's folder:
  node --cpu-prof ${relative('.', fileURLToPath(script))} ${examples[0].id} ${examples[0].contenders[0]}`;
}

function pick(suites, filters, names) {
  const narrowed = ({ name, cases }) =>
    cases
      .filter(({ id }) => filters.length === 0 || filters.some((part) => `${name}/${id}`.includes(part)))
      .map((each) => ({ ...each, contenders: each.contenders.filter((one) => names?.includes(one) ?? true) }))
      .filter(({ contenders }) => contenders.length > 0);
  return suites.map((suite) => ({ ...suite, cases: narrowed(suite) })).filter(({ cases }) => cases.length > 0);
}

/** The suites, cut down to what the command line asks for, and the number of rounds. */
export function readFlags(suites, defaults) {
  try {
    const { values, positionals } = parseArgs({ options: OPTIONS, allowPositionals: true });
    if (values.help) {
      console.log(usage(suites, defaults));
      process.exit(0);
    }
    const rounds = Number(values.rounds ?? defaults.rounds);
    if (!Number.isInteger(rounds) || rounds < 1) throw new Error(`--rounds is ${values.rounds}; give 1 or more`);
    const picked = pick(suites, positionals, values.contender);
    if (picked.length === 0) throw new Error('No case has that name and contender');
    return { picked, rounds };
  } catch (error) {
    console.error(`${error.message}\n\n${usage(suites, defaults)}`);
    process.exit(2);
  }
}
