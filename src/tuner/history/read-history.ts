import type { Trace } from '../base/trace.ts';
import { LogError } from '../logs/log-format.ts';
import type { Logs } from '../logs/read-logs.ts';
import { Reader } from './counts/reader.ts';
import { dependenciesIn, type Feed } from './metrics/dependencies.ts';
import { discover } from './metrics/discover.ts';
import type { HistoryOptions, Span } from './options.ts';
import { periodOf, showSpan } from './period.ts';
import { readDependency } from './read-dependency.ts';
import type { Budget } from './rebuild/excerpts.ts';
import { accessTo } from './server/access.ts';
import { Api } from './server/api.ts';

/** What all dependencies share, and the least and the most that one gets of it. They bound the time and the memory. */
const CALLS = { all: 4_000_000, least: 20_000, most: 2_000_000 };
const SAMPLES = { all: 4_000_000, least: 50_000, most: 4_000_000 };
/** The server works on one dependency's query while another's answer is being read, and is never asked for more. */
const AT_ONCE = 2;

/**
 * Reads a service's client metrics from the Prometheus at `address`, and rebuilds calls that fit them. Credentials come
 * from the environment. `progress` is called with the share that is done. Throws a `LogError` if it can't.
 */
export async function readHistory(
  address: string,
  options: HistoryOptions = {},
  progress?: (share: number) => void,
): Promise<Logs> {
  const period = periodOf(options, Date.now());
  const api = new Api(accessTo(address, process.env), options.prometheusTimeout);
  const warnings: string[] = [];
  try {
    progress?.(0);
    const found = await discover(api, period, options);
    const dependencies = dependenciesIn(found, options, (warning) => warnings.push(warning));
    const traces = await readAll(api, dependencies, period, warnings, progress);
    const metrics = found.map(({ source }) => source.title).join(' and ');
    if (traces.length === 0)
      throw new LogError(
        `${api.shown}: the metrics of ${metrics} count no calls ${showSpan(period)}; give a longer period`,
      );
    if (api.partial !== undefined)
      warnings.push(`${api.shown} gave partial answers (${api.partial}), so calls and incidents may be missing`);
    const callsOf = ({ estimate }: Trace): number => estimate?.totals.calls ?? 0;
    traces.sort(([a, first], [b, second]) => callsOf(second) - callsOf(first) || (a < b ? -1 : 1));
    const isPartial = api.partial !== undefined;
    const marked = traces.map(([name, trace]): [string, Trace] => [
      name,
      { ...trace, estimate: trace.estimate && { ...trace.estimate, metrics, isPartial } },
    ]);
    return { traces: new Map(marked), skipped: 0, warnings };
  } finally {
    api.close();
  }
}

async function readAll(
  api: Api,
  dependencies: ReadonlyMap<string, readonly Feed[]>,
  period: Span,
  warnings: string[],
  progress: ((share: number) => void) | undefined,
): Promise<[string, Trace][]> {
  const shareOf = ({ all, least, most }: typeof CALLS): number =>
    Math.min(most, Math.max(least, all / dependencies.size));
  const budget: Budget = { calls: shareOf(CALLS), samples: shareOf(SAMPLES) };
  const traces: [string, Trace][] = [];
  const waiting = dependencies.entries();
  let done = 0;
  const work = async (): Promise<void> => {
    for (const [name, feeds] of waiting) {
      let own = 0;
      const advance = (share: number): void => {
        done += share - own;
        own = share;
        progress?.(done / dependencies.size);
      };
      const warn = (warning: string): void => void warnings.push(`${name}: ${warning}`);
      const trace = await readDependency({ reader: new Reader(api, feeds), period, budget, progress: advance, warn });
      if (trace !== undefined) traces.push([name, trace]);
      advance(1);
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  return traces;
}
