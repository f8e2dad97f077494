import { CODE, isGood } from '../../base/trace.ts';
import type { Kind } from '../metrics/dependencies.ts';
import type { Ending } from '../metrics/endings.ts';
import type { Span } from '../options.ts';
import type { Durations } from './durations.ts';

/** Calls of one instance that ended alike, and took about as long, between two scrapes. */
export interface Batch extends Span {
  readonly instance: string;
  readonly kind: Kind & { readonly ending: Ending };
  readonly count: number;
  /** Undefined if the metrics have none for these calls. */
  readonly durations: Durations | undefined;
}

/** The number of calls in some batches. */
export function callsIn(batches: readonly { readonly count: number }[]): number {
  return batches.reduce((sum, { count }) => sum + count, 0);
}

/** Whether a batch's calls failed, or were refused by a breaker or a bulkhead. */
export function hasFailed({ kind: { ending } }: Batch): boolean {
  return ending.code === CODE.failure || ending.code === CODE.refused;
}

/** Whether a batch's calls got no answer worth having. */
export function isNotGood({ kind }: Batch): boolean {
  return !isGood(kind.ending.code);
}
