import type { Estimate } from '../base/estimate.ts';
import { showCount, showTime } from '../base/format.ts';

/** Tells the reader that figures come from metrics, and how much of their period was replayed. */
export function describeEstimates(estimates: readonly Estimate[]): string | undefined {
  const [first] = estimates;
  if (first === undefined) return undefined;
  const scrapeMs = Math.max(...estimates.map((each) => each.scrapeMs));
  const rebuilt = estimates.reduce((sum, { rebuiltCalls }) => sum + rebuiltCalls, 0);
  const isWhole = estimates.every(({ rebuiltCalls, totals }) => rebuiltCalls >= totals.calls);
  const part = isWhole ? '' : ` The incidents and a sample of the rest were rebuilt: ${showCount(rebuilt, 'call')}.`;
  return `Estimated: the calls are rebuilt from metrics (${first.metrics}), which lose the order of calls and anything shorter than a scrape (${showTime(scrapeMs)}).${part}`;
}
