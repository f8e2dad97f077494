// Switchgear with only a timeout set, and its peers, against upstreams that react to load, in virtual time.
import { readFlags } from './flags.mjs';
import { faultTable, harmlessTable, runLine } from './report.mjs';
import { score } from './score.mjs';
import { drawScenario, WORKLOADS } from './workloads/index.mjs';

const { workloads, contenders, seeds, verbose } = readFlags();
console.log(`Seeds ${seeds[0]} to ${seeds.at(-1)}`);

const played = { faults: [], harmless: [] };
for (const name of workloads) {
  const { label, harmless, missing } = WORKLOADS[name];
  if (missing !== undefined) {
    console.log(`Leaving out ${name}: ${missing}`);
    continue;
  }
  const runs = [];
  for (const seed of seeds) {
    const scenario = drawScenario(name, seed);
    runs.push(await score(scenario, contenders));
    if (verbose) console.log(runLine(scenario, runs.at(-1)));
  }
  played[harmless ? 'harmless' : 'faults'].push({ label, runs });
}

if (played.faults.length > 0) console.log(faultTable(played.faults, contenders));
if (played.harmless.length > 0) console.log(harmlessTable(played.harmless, contenders));
