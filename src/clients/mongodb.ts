import { type Client, codeTable, type Fault, type FaultKind, type Shape, shapeOf } from './fault.ts';
import { millisecondsOf } from './waits.ts';

const CODES = codeTable({
  conflict: 'DuplicateKey=11000 NamespaceExists=48 IndexAlreadyExists=68',
  missing: 'NamespaceNotFound=26 IndexNotFound=27 NoMatchingDocument=47',
  unauthenticated: 'AuthenticationFailed=18',
  forbidden: 'Unauthorized=13',
  contention: 'LockTimeout=24 LockBusy=46 WriteConflict=112 NoSuchTransaction=251',
  // 16500 is Azure Cosmos DB's.
  throttled: `AdmissionQueueOverflow=433 RateLimitExceeded=449 PooledConnectionAcquisitionRejected=450
    IngressRequestRateLimitExceeded=462 RequestRateTooLarge=16500`,
  invalid: `BadValue=2 FailedToParse=9 TypeMismatch=14 Overflow=15 InvalidLength=16 IllegalOperation=20 InvalidBSON=22
    PathNotViable=28 ConflictingUpdateOperators=40 DollarPrefixedFieldName=52 InvalidIdField=53 EmptyFieldName=56
    DottedFieldName=57 CommandNotFound=59 ShardKeyNotFound=61 ImmutableField=66 CannotCreateIndex=67 InvalidOptions=72
    InvalidNamespace=73 IndexOptionsConflict=85 IndexKeySpecsConflict=86 DocumentValidationFailure=121
    InvalidPipelineOperator=168 CannotIndexParallelArrays=171 ConversionFailure=241 BSONObjectTooLarge=10334`,
  failed: `ClientMarkedKilled=46841 BackupCursorOpenConflictWithCheckpoint=50915 ConfigServerUnreachable=56846
    RetriableRemoteCommandFailure=91331 InterruptedDueToFCVChange=10045600`,
});

/** From here up, a code mostly just numbers the check in the server's source that a query or a document failed. */
const FIRST_CHECK = 15_000;

const FROM_SERVER = /^Mongo(?:Server|BulkWrite|ClientBulkWrite)Error$/;
const BEFORE_SENDING = /^(?:BSONError|Mongo(?:InvalidArgument|ExpiredSession|Transaction|Cursor\w+)Error)$/;

/** The `mongodb` driver, which Mongoose uses too. */
export const mongodb: Client = {
  systems: /^mongodb$/,
  ownCodes: /^(?:DuplicateKey|WriteConflict|DocumentValidationFailure)$/,
  kindOf: (code) => (BEFORE_SENDING.test(code) ? 'invalid' : kindOf(code)),
  faultOf(error): Fault | undefined {
    const name = String(error.name);
    if (BEFORE_SENDING.test(name)) return { kind: 'invalid', code: name, unsent: true };
    // The driver labels a failed handshake as overload too, so labels count only on what the server said.
    if (!FROM_SERVER.test(name)) return /^Mongo[A-Z]\w*Error$/.test(name) ? { kind: 'failed', code: name } : undefined;
    const { errorLabels, writeErrors, message } = error;
    const code = String(error.code ?? (writeErrors instanceof Map ? shapeOf([...writeErrors.values()][0]).code : name));
    const isOverloaded = Array.isArray(errorLabels) && errorLabels.includes('SystemOverloadedError');
    return {
      kind: isOverloaded ? 'throttled' : (kindOf(code) ?? 'failed'),
      code,
      retryAfterMs: millisecondsOf(error.baseBackoffMS ?? /\bRetryAfterMs=(\d+)/.exec(String(message))?.[1]),
      // Without `RetryableError`, the server doesn't promise that it shed the call before it began.
      partial: hasWrittenSome(error) || (isOverloaded ? !errorLabels.includes('RetryableError') : code === '16500'),
    };
  },
};

function kindOf(code: string): FaultKind | undefined {
  if (!/^\d+$/.test(code)) return CODES.get(code);
  return CODES.get(code) ?? (Number(code) >= FIRST_CHECK ? 'invalid' : 'failed');
}

/** A bulk write keeps what it wrote before the error. */
function hasWrittenSome({ result, partialResult }: Shape): boolean {
  const counts = shapeOf(result ?? partialResult);
  return ['insertedCount', 'upsertedCount', 'modifiedCount', 'deletedCount'].some((name) => Number(counts[name]) > 0);
}
