import { type Client, codeTable, type Fault, type FaultKind, type Shape, shapeOf } from './fault.ts';
import { millisecondsOf, retryAfterOfHeaders } from './waits.ts';

/** Most services answer 400 for all of these, so the status alone would mislead. */
const NAMES = codeTable({
  throttled: `BandwidthLimitExceeded LimitExceededException PriorRequestNotComplete ProvisionedThroughputExceeded
    ProvisionedThroughputExceededException RequestLimitExceeded SlowDown TooManyRequestsException`,
  contention: `ConditionalRequestConflict OperationAborted ReplicatedWriteConflictException TransactionConflict
    TransactionConflictException TransactionInProgressException`,
  unauthenticated: `AuthFailure ExpiredToken ExpiredTokenException InvalidAccessKeyId InvalidClientTokenId
    InvalidSignatureException InvalidToken RequestExpired RequestTimeTooSkewed SignatureDoesNotMatch
    UnrecognizedClientException`,
  failed: `InternalError InternalFailure InternalServerError RequestTimeout RequestTimeoutException ServiceUnavailable`,
});

/** Each service has errors of its own, but they are named alike. */
const PATTERNS: readonly [RegExp, FaultKind][] = [
  [/Throttl/, 'throttled'],
  [/^NoSuch|NotFound|DoesNotExist|NonExistent/, 'missing'],
  [/^AccessDenied|^AuthorizationError/, 'forbidden'],
  [/^ConditionalCheckFailed|^PreconditionFailed|AlreadyExists|^Duplicate/, 'conflict'],
  [/^Validation(?:Exception|Error)$|^InvalidParameter/, 'invalid'],
];

const STATUSES = codeTable({
  unauthenticated: '401',
  forbidden: '403',
  missing: '404 410',
  conflict: '409 412',
  throttled: '429',
  failed: '408',
});

/** Of the reasons for a cancelled transaction, the first of these decides: no retry mends a failed condition. */
const DECISIVE: readonly FaultKind[] = ['conflict', 'invalid', 'throttled', 'contention'];

/** The AWS SDK for JavaScript, version 3. */
export const aws: Client = {
  systems: /^(?:aws|dynamodb)/,
  ownCodes:
    /^(?:NoSuch(?:Key|Bucket|Upload|Version)|AccessDenied|SlowDown|(?:AccessDenied|ConditionalCheckFailed|ProvisionedThroughputExceeded|ResourceNotFound|Throttling|TransactionConflict|Validation)Exception)$/,
  kindOf: (code, { status }) => kindOf(code, status),
  faultOf(error): Fault | undefined {
    const { name, message, $fault, $metadata, $response } = error;
    if (/^(?:No|Empty) value provided for input HTTP label/.test(String(message))) {
      return { kind: 'invalid', code: 'HttpLabel', unsent: true };
    }
    const { httpStatusCode, attempts } = shapeOf($metadata);
    const status = typeof httpStatusCode === 'number' ? httpStatusCode : undefined;
    // The SDK adds `$metadata` to a socket's errors too. One in an event stream has a `$fault` and no status.
    if (status === undefined && $fault !== 'client' && $fault !== 'server') return undefined;
    const headers = shapeOf(shapeOf($response).headers);
    return {
      kind: kindOfError(error, status),
      code: String(name),
      retryAfterMs: millisecondsOf(headers['x-amz-retry-after']) ?? retryAfterOfHeaders((header) => headers[header]),
      // An earlier request with the same token is still running.
      partial: name === 'TransactionInProgressException',
      tries: typeof attempts === 'number' ? attempts : undefined,
    };
  },
};

function kindOfError({ name, $retryable, CancellationReasons }: Shape, status: number | undefined): FaultKind {
  if (shapeOf($retryable).throttling === true) return 'throttled';
  const reasons = Array.isArray(CancellationReasons) ? CancellationReasons : [];
  const kinds = reasons.map((reason) => kindOfName(String(shapeOf(reason).Code)));
  const kind = DECISIVE.find((each) => kinds.includes(each)) ?? kindOf(String(name), status) ?? 'failed';
  // The service itself says that the same request may pass next time.
  return $retryable !== undefined && (kind === 'invalid' || kind === 'conflict') ? 'contention' : kind;
}

function kindOf(name: string, status: number | undefined): FaultKind | undefined {
  const named = status === 429 ? 'throttled' : kindOfName(name);
  if (status === undefined || named === 'throttled') return named;
  // An error with a 2xx is a response that broke off or couldn't be parsed. S3 throws for a 304 too.
  if (status < 300 || status >= 500) return 'failed';
  return named ?? STATUSES.get(String(status)) ?? 'invalid';
}

function kindOfName(name: string): FaultKind | undefined {
  return NAMES.get(name) ?? PATTERNS.find(([pattern]) => pattern.test(name))?.[1];
}
