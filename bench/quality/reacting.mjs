// Overloads and rate limits depend on what is sent, so these run the real library against the arena's upstreams.
import { dependency } from '../../dist/index.mjs';
import { profile, tune } from '../../dist/tuner.mjs';
import { CONTENDERS } from '../arena/contenders.mjs';
import { play } from '../arena/play.mjs';
import { score } from '../arena/score.mjs';
import { drawScenario } from '../arena/workloads/index.mjs';
import { hystrix } from './hystrix.mjs';
import { FAILURE, SUCCESS } from './traffic.mjs';

/** The arena's workloads, by their label here. */
export const REACTING = { overload: 'overload', 'a rate limit': 'rate-limit' };

/** The log of a client that has a timeout and no breaker. */
async function logOf(scenario) {
  const calls = [];
  await play(scenario, 'none', (call) => calls.push(call));
  calls.sort((a, b) => a.atMs - b.atMs);
  return {
    length: calls.length,
    startMs: Float64Array.from(calls, ({ atMs }) => atMs),
    durationMs: Float64Array.from(calls, ({ atMs, endMs }) => endMs - atMs),
    outcome: Uint8Array.from(calls, ({ outcome }) => (outcome === 'succeeded' ? SUCCESS : FAILURE)),
    detail: Uint32Array.from(calls, ({ error }) => (error?.status === 429 ? 1 : 0)),
    details: [undefined, { status: 429 }],
  };
}

/** `dependency()` enforces only `total`, so that stands in for the read timeout, as an HTTP client would have it. */
const contender = ({ timeout, breaker, bulkhead }) => ({
  create(timeoutMs, clock) {
    const total = Math.min(timeout.read, timeoutMs);
    const guard = dependency('arena', { timeout: { total }, breaker, bulkhead, clock });
    return { call: (work) => guard.call(({ signal }) => work(signal)) };
  },
});

/** One run: tunes on the log of an unguarded client, and offers the same calls again under each contender. */
export async function scoreReacting(workload, seed) {
  const scenario = drawScenario(workload, seed);
  const trace = await logOf(scenario);
  const tuning = tune(trace, profile(trace));
  CONTENDERS.tuned = contender(tuning.settings);
  CONTENDERS.numbers = contender(hystrix(tuning.settings));
  const { tuned, numbers, none } = await score(scenario, ['tuned', 'numbers']);
  return { tuning, tuned: tuned.misjudged, hystrix: numbers.misjudged, none: none.misjudged };
}
