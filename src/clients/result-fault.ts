import type { Verdict } from '../core/verdict.ts';
import { faultOf } from './diagnose.ts';
import { type Fault, verdictOfKind } from './fault.ts';
import { graphqlFault } from './graphql.ts';

/** How a call ended: what its work returned (`ok`) or threw, and how that was judged. */
export interface JudgedResult {
  readonly ok: boolean;
  readonly value: unknown;
  readonly verdict: Verdict | undefined;
  /** Whether the verdict came from a client's error or from a diagnosis by `classify`. */
  readonly diagnosed: boolean;
}

/** The fault behind a call's verdict. There is none if the user's `classify` has overruled it. */
export function faultOfResult({ ok, value, verdict, diagnosed }: JudgedResult): Fault | undefined {
  if (!diagnosed) return undefined;
  const fault = (ok ? undefined : faultOf(value)) ?? graphqlFault(value);
  return fault !== undefined && verdictOfKind(fault.kind) === verdict ? fault : undefined;
}
