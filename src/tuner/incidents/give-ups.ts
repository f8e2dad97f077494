import { quantile, sortedWhere } from '../base/quantile.ts';
import { at, CODE, isGood, type Trace } from '../base/trace.ts';

/** The most calls that are sampled to estimate the usual latency. */
const SAMPLE = 100_000;
/** A caller who left before this many times the median was impatient, whatever the other calls did. */
const MIN_WAIT = 1.5;
/** This many late cancels in a row are a hang, even if some successes in the log took longer. */
const MIN_RUN = 5;

/**
 * Turns into failures the calls whose callers gave up on a hang, which a proxy logs as 499 or `0 DC`. Such a call had
 * waited longer than 99% of its operation's answers took, or was one of a run that all waited well past the median.
 */
export function withGiveUps(trace: Trace): Trace {
  const { length, durationMs, operation } = trace;
  if (!trace.outcome.includes(CODE.cancelled)) return trace;
  const usual: { p50: number; p99: number }[] = [];
  const usualOf = (number: number): { p50: number; p99: number } => (usual[number] ??= latencyOf(trace, number));
  const outcome = trace.outcome.slice();
  let [run, found] = [0, false];
  for (let index = 0; index < length; index++) {
    if (outcome[index] !== CODE.cancelled) {
      run = 0;
      continue;
    }
    const { p50, p99 } = usualOf(operation?.[index] ?? 0);
    const waitedMs = at(durationMs, index);
    run = waitedMs > Math.max(5 * p50, p50 + 100) ? run + 1 : 0;
    if (run === MIN_RUN) outcome.fill(CODE.failure, index + 1 - MIN_RUN, index);
    if (run < MIN_RUN && !(waitedMs > Math.max(p99, p50 * MIN_WAIT, p50 + 50))) continue;
    outcome[index] = CODE.failure;
    found = true;
  }
  return found ? { ...trace, outcome } : trace;
}

/** The latency of an operation's answers or, if it has none, of all answers. */
function latencyOf({ length, durationMs, outcome, operation }: Trace, number: number): { p50: number; p99: number } {
  const stride = Math.ceil(length / SAMPLE);
  const isOwn = (index: number): boolean => isGood(outcome[index]) && (operation?.[index] ?? 0) === number;
  const own = sortedWhere(durationMs, isOwn, stride);
  const sorted = own.length > 0 ? own : sortedWhere(durationMs, (index) => isGood(outcome[index]), stride);
  return { p50: quantile(sorted, 0.5), p99: quantile(sorted, 0.99) };
}
