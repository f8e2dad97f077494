import type { Diagnosis } from '../core/verdict.ts';
import { codeTable, diagnosisOf, type Fault, type FaultKind, type Shape, shapeOf } from './fault.ts';

/** GraphQL has no standard codes. These are the usual servers' and APIs', in capitals and without punctuation. */
const CODES = codeTable({
  invalid: `GRAPHQLPARSEFAILED GRAPHQLVALIDATIONFAILED BADUSERINPUT BADREQUEST OPERATIONRESOLUTIONFAILURE
    PERSISTEDQUERYNOTFOUND PERSISTEDQUERYNOTSUPPORTED PARSEFAILED VALIDATIONFAILED VALIDATIONERROR INVALIDSYNTAX
    DATAEXCEPTION UNPROCESSABLE INVALIDARGUMENT MAXCOSTEXCEEDED MAXNODELIMITEXCEEDED`,
  missing: 'NOTFOUND',
  conflict: 'CONFLICT ALREADYEXISTS CONSTRAINTVIOLATION FAILEDPRECONDITION',
  unauthenticated: 'UNAUTHENTICATED UNAUTHORIZED INVALIDJWT',
  forbidden: 'FORBIDDEN ACCESSDENIED PERMISSIONDENIED PERMISSIONERROR INSUFFICIENTSCOPES',
  throttled: 'RATELIMITED RATELIMIT RATELIMITEXCEEDED THROTTLED TOOMANYREQUESTS',
  failed: 'INTERNAL INTERNALERROR INTERNALSERVERERROR SERVICEUNAVAILABLE UNAVAILABLE TIMEOUT',
});

/** The reference server's errors for a bad request that point at no place in the query. */
const BAD_REQUEST = /^(?:Must provide (?:an )?(?:operation|query)|Unknown operation named)/;

/** What `graphqlErrors` is shown of a call. */
interface GraphqlResult {
  readonly ok: boolean;
  readonly value?: unknown;
  readonly error?: unknown;
  readonly status?: number | undefined;
}

/**
 * A `classify` for GraphQL, whose errors come inside a 200. It reads the parsed body that the work returns, or the
 * error that a GraphQL client throws.
 */
export function graphqlErrors({ ok, value, error, status = 200 }: GraphqlResult): Diagnosis | undefined {
  const fault = graphqlFault(ok ? value : error);
  // An error status speaks for itself, except that some APIs throttle with a 400 or a 403.
  return fault === undefined || (status >= 400 && fault.kind !== 'throttled') ? undefined : diagnosisOf(fault);
}

/** The fault in a GraphQL response, or in a client's result or error that holds one. It never throws. */
export function graphqlFault(result: unknown): Fault | undefined {
  try {
    const outer = shapeOf(result);
    // graphql-request throws the body in `response`. urql, and Apollo if told to, return their error beside the data.
    const holders = [outer, shapeOf(outer.response), shapeOf(outer.error)];
    const holder = holders.find((each) => errorsOf(each).length > 0);
    if (holder !== undefined) return faultOfErrors(errorsOf(holder), holder.data ?? outer.data, holder.extensions);
    return shapeOf(outer.error).networkError ? { kind: 'failed', code: 'networkError' } : undefined;
  } catch {
    // Strict proxies and some getters throw when asked for a property that they lack.
    return undefined;
  }
}

function errorsOf({ errors, graphQLErrors }: Shape): Shape[] {
  const list = graphQLErrors ?? errors;
  return Array.isArray(list) ? list.map(shapeOf) : [];
}

function faultOfErrors(errors: readonly Shape[], data: unknown, extensions: unknown): Fault {
  const faults = errors.map(faultOfError);
  const first = (...kinds: FaultKind[]): Fault | undefined => faults.find(({ kind }) => kinds.includes(kind));
  const mistake = first('unauthenticated', 'forbidden', 'missing') ?? first('conflict', 'invalid');
  // Partial data must reach the caller, so it is never a failure. Nor is it a success, to be cached or taken as proof.
  if (Object.values(shapeOf(data)).some((field) => field !== null)) {
    return { kind: 'invalid', code: 'partial', ...mistake, partial: true };
  }
  const fault = (first('throttled') ?? first('failed') ?? mistake) as Fault;
  // An error with a path comes from a resolver, so a mutation before it may have run.
  const partial = errors.some(({ path }) => path !== undefined);
  return { ...fault, partial, retryAfterMs: fault.kind === 'throttled' ? refillMs(extensions) : undefined };
}

function faultOfError({ extensions, type, errorType, path, locations, message }: Shape): Fault {
  const { code: given, classification } = shapeOf(extensions);
  const code = String(given ?? type ?? errorType ?? classification);
  // An error with a place in the query and none in the result was found before anything ran.
  const isBadRequest = path == null && (Array.isArray(locations) || BAD_REQUEST.test(String(message)));
  return { kind: CODES.get(code.toUpperCase().replace(/[^A-Z]/g, '')) ?? (isBadRequest ? 'invalid' : 'failed'), code };
}

/** Shopify tells what the query costs, and how fast the bucket that pays for it fills. */
function refillMs(extensions: unknown): number {
  const { requestedQueryCost, throttleStatus } = shapeOf(shapeOf(extensions).cost);
  const { currentlyAvailable, restoreRate } = shapeOf(throttleStatus);
  return Math.ceil(((Number(requestedQueryCost) - Number(currentlyAvailable)) / Number(restoreRate)) * 1000);
}
