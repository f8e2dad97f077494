import { codeTable, type Fault, type FaultKind } from './fault.ts';

// The status codes that gRPC and Connect share.

const STATUSES = codeTable({
  cancelled: 'CANCELLED=1 CANCELED',
  invalid: 'INVALIDARGUMENT=3 OUTOFRANGE=11',
  missing: 'NOTFOUND=5',
  conflict: 'ALREADYEXISTS=6 FAILEDPRECONDITION=9',
  forbidden: 'PERMISSIONDENIED=7',
  throttled: 'RESOURCEEXHAUSTED=8',
  contention: 'ABORTED=10',
  unauthenticated: 'UNAUTHENTICATED=16',
  failed: 'UNKNOWN=2 DEADLINEEXCEEDED=4 UNIMPLEMENTED=12 INTERNAL=13 UNAVAILABLE=14 DATALOSS=15',
});

/** The libraries give RESOURCE_EXHAUSTED for a message over the size limit too, which no wait will mend. */
const TOO_LARGE = /\b(?:message|size)\b.{0,40} larger than /i;
/** They give UNAVAILABLE for a proxy's 429. */
const HTTP_429 = /\bHTTP (?:status code )?429$/;
const UNSERIALISABLE = /Request message serialization failure|serialize binary: /;

/** Whether a status, as a number or a name, is that of success. */
export function isOk(status: string): boolean {
  return /^(?:0|ok)$/i.test(status);
}

/** The kind of a status, given as a number or as a name: `NOT_FOUND`, Connect's `not_found` or Envoy's `NotFound`. */
export function kindOfStatus(status: string, message = ''): FaultKind | undefined {
  const kind = STATUSES.get(status.replaceAll('_', '').toUpperCase());
  if (kind === 'throttled') return TOO_LARGE.test(message) ? 'invalid' : kind;
  if (kind !== 'failed') return kind;
  if (HTTP_429.test(message)) return 'throttled';
  return UNSERIALISABLE.test(message) ? 'invalid' : kind;
}

/** The fault of a call that ended with this status. */
export function faultOfStatus(status: number, message: string, retryAfterMs: number | undefined): Fault {
  const code = String(status);
  const kind = kindOfStatus(code, message) ?? 'failed';
  // The handler may have run: it can pass on another service's throttling, or give a reply that is too large.
  const partial = kind === 'throttled' || TOO_LARGE.test(message);
  return { kind, code, retryAfterMs, partial, unsent: kind === 'invalid' && UNSERIALISABLE.test(message) };
}
