import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { TimeoutError } from '../runtime/errors/errors.ts';
import { NotSentError } from '../runtime/errors/not-sent.ts';
import { diagnose, faultOf } from './diagnose.ts';

const errorOf = (fields, message = 'no') => Object.assign(new Error(message), fields);
const pg = (code, message) => errorOf({ severity: 'ERROR', code }, message);
const mysql = (errno, sqlState) => errorOf({ errno, sqlState });
const aws = (name, httpStatusCode, more) => errorOf({ name, $fault: 'client', $metadata: { httpStatusCode }, ...more });
const metadataOf = (trailers = {}) => ({ get: (name) => (name in trailers ? [trailers[name]] : []) });
const grpc = (code, details = '', trailers) => errorOf({ code, details, metadata: metadataOf(trailers) });
const connect = (code, rawMessage = '', headers = {}) =>
  errorOf({ name: 'ConnectError', code, rawMessage, details: [], metadata: new Headers(headers) });
const prisma = (code, meta) => errorOf({ name: 'PrismaClientKnownRequestError', clientVersion: '6.0.0', code, meta });
const mongo = (code, more) => errorOf({ name: 'MongoServerError', code, errorLabels: [], ...more });
const ioredis = (reply, more) => errorOf({ name: 'a', command: { name: 'get', args: [] }, ...more }, reply);
const nodeRedis = (reply) => new (class extends class extends Error {} {})(reply);
const cancelled = (...codes) =>
  aws('TransactionCanceledException', 400, { CancellationReasons: codes.map((Code) => ({ Code })) });

test.each([
  ['a unique violation', pg('23505'), 'conflict'],
  ['a syntax error', pg('42601'), 'invalid'],
  ['a denied table', pg('42501'), 'forbidden'],
  ['a wrong password', pg('28P01'), 'unauthenticated'],
  ['a deadlock', pg('40P01'), 'contention'],
  ['a commit whose result is unknown', pg('40003'), 'failed'],
  ['a read-only PostgreSQL', pg('25006'), 'failed'],
  ['too few parameters', pg('08P01', 'bind message supplies 0 parameters'), 'invalid'],
  ["PgBouncer's timeout", pg('08P01', 'query_wait_timeout'), 'failed'],
  ["a foreign data wrapper's error", pg('HV000'), 'failed'],
  ["a function's own SQLSTATE", pg('ZZ123'), 'invalid'],
  ['a MySQL error that is known by its SQLSTATE alone', mysql(1055, '42000'), 'invalid'],
  ["a user's connection limit, with the SQLSTATE of a syntax error", mysql(1203, '42000'), 'failed'],
  ["a user's hourly limit", mysql(1226, '42000'), 'throttled'],
  ['a Galera node that is not ready', mysql(1047, '08S01'), 'failed'],
  ['NoSuchKey', aws('NoSuchKey', 404), 'missing'],
  ['a missing table, with a 400', aws('ResourceNotFoundException', 400), 'missing'],
  ['an expired token, with a 400', aws('ExpiredToken', 400), 'unauthenticated'],
  ["S3's timeout, with a 400", aws('RequestTimeout', 400), 'failed'],
  ['an unknown AWS error with a 409', aws('Other', 409), 'conflict'],
  ['an unknown AWS error that may be retried', aws('Other', 409, { $retryable: {} }), 'contention'],
  ['an AWS error that is marked as throttling', aws('Other', 400, { $retryable: { throttling: true } }), 'throttled'],
  ['throttling in an event stream', aws('ThrottlingException', undefined), 'throttled'],
  ['a 500 with the name of a mistake', aws('KeyNotFound', 500), 'failed'],
  ["a 200 that the SDK couldn't parse", aws('SyntaxError', 200), 'failed'],
  ['a transaction with a conflict', cancelled('None', 'TransactionConflict'), 'contention'],
  ['a transaction that was throttled', cancelled('ThrottlingError', 'None'), 'throttled'],
  ['a transaction with a failed condition', cancelled('ThrottlingError', 'ConditionalCheckFailed'), 'conflict'],
  ['ABORTED', grpc(10), 'contention'],
  ['a status that gRPC lacks', grpc(99), 'failed'],
  ['RESOURCE_EXHAUSTED', grpc(8, 'quota'), 'throttled'],
  ["a proxy's 429 to gRPC", grpc(14, 'Received HTTP status code 429'), 'throttled'],
  ["a proxy's 429 to Connect", connect(14, 'HTTP 429'), 'throttled'],
  ["a proxy's 503 to Connect", connect(14, 'HTTP 503'), 'failed'],
  ["Prisma's pool timeout", prisma('P2024'), 'failed'],
  ["a raw query's duplicate in Prisma 6", prisma('P2010', { code: '1062' }), 'conflict'],
  ["a raw query's timeout in Prisma 6", prisma('P2010', { code: '57014' }), 'failed'],
  ["Prisma's wrong password", errorOf({ clientVersion: '6.0.0', errorCode: 'P1000' }), 'unauthenticated'],
  ['a bad pipeline stage', mongo(40324), 'invalid'],
  ['NotWritablePrimary', mongo(10107), 'failed'],
  ['OutOfDiskSpace', mongo(14031), 'failed'],
  ['a write concern that was not met', mongo(64, { name: 'MongoWriteConcernError' }), 'failed'],
  [
    'a failed handshake that the driver labels as overload',
    errorOf({ name: 'MongoNetworkError', errorLabels: ['SystemOverloadedError'] }),
    'failed',
  ],
  ['WRONGTYPE from a minified ioredis', ioredis('WRONGTYPE Operation against a key'), 'invalid'],
  ['a bad command from a minified node-redis', nodeRedis('ERR syntax error'), 'invalid'],
  ['a bad command that quotes an outage', nodeRedis("ERR unknown command 'connection refused'"), 'invalid'],
  ['LOADING', ioredis('LOADING Redis is loading the dataset in memory'), 'failed'],
  ['CLUSTERDOWN', nodeRedis('CLUSTERDOWN The cluster is down'), 'failed'],
  ['a full Redis', ioredis('ERR max number of clients reached'), 'failed'],
  ["a Redis proxy's lost backend", ioredis('ERR Connection refused'), 'failed'],
  [
    'a script on a Redis 6 replica',
    ioredis("ERR Error running script (call to f_1): @user_script:1: @user_script: 1: -READONLY You can't write"),
    'failed',
  ],
  [
    'a transaction that Redis had no memory for',
    ioredis('EXECABORT Transaction discarded', { previousErrors: [ioredis('OOM command not allowed')] }),
    'failed',
  ],
])('reads %s', (_, error, kind) => {
  expect(faultOf(error)?.kind).toBe(kind);
});

test("only a server's trouble is a failure, and a mistake that was never sent is no answer", () => {
  expect(diagnose(pg('23505'))).toEqual({ verdict: 'ignored' });
  expect(diagnose(pg('40001'))).toEqual({ verdict: 'ignored' });
  expect(diagnose(pg('53300'))).toEqual({ verdict: 'failure', throttled: false });
  expect(diagnose(aws('SlowDown', 503))).toEqual({ verdict: 'failure', throttled: true });
  expect(diagnose(errorOf({ name: 'BSONError' }))).toEqual({ verdict: 'ignored', answered: false });
});

describe('the wait', () => {
  const slowDown = (headers) => aws('SlowDown', 503, { $response: { headers } });
  const dated = { 'retry-after': 'Fri, 14 Mar 2025 09:00:04 GMT', date: 'Fri, 14 Mar 2025 09:00:00 GMT' };

  test.each([
    ['x-amz-retry-after', slowDown({ 'x-amz-retry-after': '1500' }), 1500],
    ['Retry-After in seconds', slowDown({ 'retry-after': '2' }), 2000],
    ['Retry-After as a date', slowDown(dated), 4000],
    ['a Retry-After that makes no sense', slowDown({ 'retry-after': 'soon' }), undefined],
    ['a pushback', grpc(14, '', { 'grpc-retry-pushback-ms': '250' }), 250],
    ['a negative pushback', grpc(14, '', { 'grpc-retry-pushback-ms': '-1' }), undefined],
    ["Connect's Retry-After", connect(8, '', { 'retry-after': '3' }), 3000],
    ["MongoDB's back-off", mongo(462, { baseBackoffMS: 80n }), 80],
    ["Cosmos DB's message", mongo(16500, { message: 'Error=16500, RetryAfterMs=34, Details=' }), 34],
  ])('is read from %s', (_, error, ms) => {
    expect(diagnose(error)).toMatchObject({ verdict: 'failure', retryAfterMs: ms });
  });

  test("damaged status details don't lose the diagnosis", () => {
    const property = fc.property(fc.uint8Array({ maxLength: 300 }), (bytes) => {
      expect(diagnose(grpc(8, '', { 'grpc-status-details-bin': bytes }))).toMatchObject({ throttled: true });
    });
    fc.assert(property, { seed: 1, numRuns: 2000 });
  });
});

test.each(['cause', 'original', 'driverError'])("finds a driver's error in an ORM's %s", (field) => {
  expect(faultOf(new Error('saving', { cause: errorOf({ [field]: pg('23505') }) }))?.kind).toBe('conflict');
});

test.each([
  ['a system error', errorOf({ code: 'EPIPE', errno: -32, syscall: 'write' })],
  ['a system error that the AWS SDK has retried', errorOf({ code: 'ECONNRESET', $metadata: { attempts: 3 } })],
  ['a DOMException', new DOMException('gone', 'NotFoundError')],
  ["an application's code", errorOf({ code: 5, details: 'no such user' })],
  ["an application's code that looks like a SQLSTATE", errorOf({ code: '23505' })],
  ['a message that looks like a reply of Redis', new Error('ERR something broke')],
  ["our interceptor's refusal", errorOf({ code: 14, details: '', metadata: { ...metadataOf(), cause: new Error() } })],
  ['one of our own errors', Object.assign(new TimeoutError('db', 'total', 5), { cause: pg('23505') })],
  ['a mistake before the write', new NotSentError(pg('23505'))],
  ['null', null],
  ['a string', 'WRONGTYPE'],
])('%s gets no diagnosis', (_, error) => {
  expect(diagnose(error)).toBeUndefined();
});

test('a chain that loops, or an error that throws when read, gets no diagnosis', () => {
  const looping = new Error('again');
  looping.cause = looping;
  const { proxy, revoke } = Proxy.revocable({}, {});
  revoke();
  expect([diagnose(looping), diagnose(proxy)]).toEqual([undefined, undefined]);
});
