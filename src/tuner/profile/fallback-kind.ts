import { showShare } from '../base/format.ts';
import type { Reason } from '../base/reason.ts';
import type { Usage } from '../base/trace.ts';

/** The fallback that suits a dependency's calls, and whether they go over HTTP. */
export interface FallbackSuggestion extends Reason {
  readonly kind: 'stale' | 'queue';
  readonly overHttp: boolean;
}

/** If the rarer of reads and writes is below this share, the suggestion doesn't mention it. */
const NOTABLE_SHARE = 0.05;

/** Suggests a stale cache for reads and a queue for writes, by which the log has more of. */
export function suggestFallback(usage: Usage | undefined): FallbackSuggestion {
  const { reads = 0, writes = 0, http = 0, other = 0 } = usage ?? {};
  const overHttp = http >= other;
  if (reads + writes === 0)
    return { kind: 'stale', overHttp, basis: 'assumed', text: 'nothing shows whether the calls read or write' };
  const share = Math.max(reads, writes) / (reads + writes);
  const [kind, these, others] =
    writes > reads
      ? (['queue', 'writes', 'reads a stale cache'] as const)
      : (['stale', 'reads', 'writes a queue'] as const);
  const rest = 1 - share < NOTABLE_SHARE ? '' : `; give the ${others}`;
  return { kind, overHttp, basis: 'measured', text: `${showShare(share)} of the calls are ${these}${rest}` };
}
