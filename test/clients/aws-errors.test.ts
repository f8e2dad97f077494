import { DynamoDB } from '@aws-sdk/client-dynamodb';
import { S3 } from '@aws-sdk/client-s3';
import { expect, test } from 'vitest';
import { checksOf, expectRateLimit, expectWait } from '../support/client-errors.ts';
import { fakeAws } from '../support/fake-aws.ts';
import { refusingOrigin } from '../support/sockets.ts';

const { expectIgnored, expectOutage } = checksOf('aws-api');

const OBJECT = { Bucket: 'shop', Key: 'a' };

/** Work whose one request gets this answer. */
async function answered(method, answer, settings) {
  const config = { ...(await fakeAws(() => answer)), ...settings };
  const isS3 = method.endsWith('Object');
  const client = isS3 ? new S3({ ...config, forcePathStyle: true }) : new DynamoDB(config);
  return () => client[method](isS3 ? OBJECT : { TableName: 'shop', Item: {}, TransactItems: [] });
}

const cancelled = (Code) => ({
  status: 400,
  name: 'TransactionCanceledException',
  CancellationReasons: [{ Code: 'None' }, { Code }],
});

test.each([
  ['getObject', { status: 404, name: 'NoSuchKey' }, 'missing'],
  ['headObject', { status: 404 }, 'missing'],
  ['getObject', { status: 304 }, 'invalid'],
  ['getObject', { status: 403, name: 'AccessDenied' }, 'forbidden'],
  ['getObject', { status: 403, name: 'InvalidAccessKeyId' }, 'unauthenticated'],
  ['getObject', { status: 412, name: 'PreconditionFailed' }, 'conflict'],
  ['putItem', { status: 400, name: 'ConditionalCheckFailedException' }, 'conflict'],
  ['putItem', { status: 400, name: 'ValidationException' }, 'invalid'],
  ['putItem', { status: 400, name: 'TransactionConflictException' }, 'contention'],
  ['transactWriteItems', cancelled('ConditionalCheckFailed'), 'conflict'],
])('%s answered with %j is no outage', async (method, answer, kind) => {
  await expectIgnored(await answered(method, answer), kind);
});

test('a key that the SDK refuses to send is no outage', async () => {
  const s3 = new S3({ ...(await fakeAws(() => {})), forcePathStyle: true });
  await expectIgnored(() => s3.getObject({ Bucket: 'shop' }), 'invalid');
});

test.each([
  ['getObject', { status: 500, name: 'InternalError' }],
  ['getObject', { status: 400, name: 'RequestTimeout' }],
  ['putItem', { status: 500, name: 'InternalServerError' }],
])('%s answered with %j opens the breaker', async (method, answer) => {
  expect((await expectOutage(await answered(method, answer))).cause.name).toBe(answer.name);
});

test('a refused connection opens the breaker', async () => {
  const { cause } = await expectOutage(await answered('getObject', {}, { endpoint: await refusingOrigin() }));
  expect(cause.code).toBe('ECONNREFUSED');
});

test.each([
  ['getObject', { status: 503, name: 'SlowDown' }],
  ['putItem', { status: 400, name: 'ProvisionedThroughputExceededException' }],
  ['transactWriteItems', cancelled('ThrottlingError')],
])('%s answered with %j limits the rate', async (method, answer) => {
  await expectRateLimit(await answered(method, answer));
});

test.each([
  [{ 'x-amz-retry-after': '7500' }, 7500],
  [{ 'retry-after': '9' }, 9000],
])('the wait in %j is kept', async (headers, ms) => {
  await expectWait(await answered('putItem', { status: 400, name: 'ThrottlingException', headers }), ms);
});
