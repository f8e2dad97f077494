// Tunes on one log, and replays another that is drawn from the same figures.
import { oneInstance, replay, tune } from '../../dist/tuner.mjs';
import { seeded } from '../arena/random.mjs';
import { hystrix } from './hystrix.mjs';
import { generate, IGNORED, SUCCESS } from './traffic.mjs';

function tuned(workload, seed, current) {
  const { trace, profile } = oneInstance(generate(workload, seed).trace);
  return tune(trace, profile, { current });
}

/** Good calls lost, plus the calls sent that a fault doomed. It goes by what was generated, and not by the tuner's reading. */
export function misjudged({ trace, doomed }, settings) {
  let calls = 0;
  const decided = (index, decision) => {
    const isGood = trace.outcome[index] === SUCCESS || trace.outcome[index] === IGNORED;
    if (isGood ? decision !== 'answered' : doomed[index] && ['answered', 'timed-out'].includes(decision)) calls++;
  };
  replay(trace, settings, { decided });
  return calls;
}

/** One run of a workload: the tuning, and each contender's misjudged calls. */
export function scoreReplayed(name, draw, seed) {
  const workload = draw(seeded(`${name} ${seed}`));
  const tuning = tuned(workload, seed, workload.before && tuned(workload.before, seed + 200_000).settings);
  const unseen = generate(workload.next ?? workload, seed + 100_000);
  return {
    tuning,
    tuned: misjudged(unseen, tuning.settings),
    hystrix: misjudged(unseen, hystrix(tuning.settings)),
    none: unseen.doomed.filter(Boolean).length,
  };
}
