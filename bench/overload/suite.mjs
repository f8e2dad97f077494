import { SETTINGS } from '../outage/scenario.mjs';
import { LABELS } from '../outage/suite.mjs';

export const SCENARIO = {
  /** The load is a multiple of the upstream's capacity: first one that it can bear, then one that it can't. */
  calm: { load: 0.5, forMs: 2000 },
  overloaded: { load: 2, forMs: 20_000 },
};

const { load, forMs } = SCENARIO.overloaded;
const contenders = Object.keys(LABELS);

const COLUMNS = {
  percentOfCapacity: 'Successes, % of capacity',
  timeouts: 'Sent, then timed out',
  refusals: 'Refused',
  lateP99Ms: 'Load ran late, p99 ms',
};

/** How much of an overloaded upstream's capacity goes to callers who are still waiting. */
export const overload = {
  name: 'overload',
  script: new URL('measure.mjs', import.meta.url),
  heading: `An upstream is offered ${load} times its capacity for ${forMs / 1000} s. It queues requests, and works on them even after their callers have left.
Callers wait ${SETTINGS.timeoutMs / 1000} s. Switchgear has only that timeout set, and the peers are set as for the hang, with ${SETTINGS.slots} slots.`,
  columns: ['Upstream', 'Guard', ...Object.values(COLUMNS)],
  // The fast upstream can answer 100 queued calls within the timeout, so 100 slots happen to suit it. The slow one can't.
  cases: [
    { id: 'slow', workers: 4, answerMs: 80, contenders },
    { id: 'fast', workers: 8, answerMs: 40, contenders },
  ],
  rows: ({ workers, answerMs, contenders: ran }, figure) =>
    ran.map((contender) => [
      `${workers} workers, ${answerMs} ms each`,
      LABELS[contender],
      ...Object.keys(COLUMNS).map((name) => figure(contender, name)),
    ]),
};
