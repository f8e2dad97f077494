import { showShare } from '../base/format.ts';
import type { Reason } from '../base/reason.ts';
import type { Usage } from '../base/trace.ts';

/** The fallback that suits a dependency's calls, and whether they go over HTTP. */
export interface FallbackSuggestion extends Reason {
  readonly kind: 'stale' | 'none';
  readonly overHttp: boolean;
}

/** If writes are below this share, the suggestion of a stale cache doesn't mention them. */
const NOTABLE_SHARE = 0.05;

/**
 * Suggests a stale cache where most calls read, and otherwise a fast error. It never suggests a queue: a POST may be a
 * search or a prompt, and only the user knows whether a write can wait.
 */
export function suggestFallback(usage: Usage | undefined): FallbackSuggestion {
  const { reads = 0, writes = 0, http = 0, other = 0 } = usage ?? {};
  const overHttp = http >= other;
  if (reads + writes === 0)
    return { kind: 'stale', overHttp, basis: 'assumed', text: 'nothing shows whether the calls read or write' };
  const writing = writes / (reads + writes);
  if (writes > reads) {
    const text = `${showShare(writing)} of the calls may write, so they fail fast; --fallback chooses another`;
    return { kind: 'none', overHttp, basis: 'assumed', text };
  }
  const rest = writing < NOTABLE_SHARE ? '' : '; use it only for those';
  return {
    kind: 'stale',
    overHttp,
    basis: 'measured',
    text: `${showShare(1 - writing)} of the calls are reads${rest}`,
  };
}
