import { MongoClient, ObjectId } from 'mongodb';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { faultOf } from '../../src/clients/diagnose.ts';
import { rejection } from '../support/calls.ts';
import { checksOf, expectRateLimit } from '../support/client-errors.ts';
import { mongod } from '../support/databases.ts';
import { eventually, freePort } from '../support/servers.ts';

const { expectIgnored, expectOutage } = checksOf('mongodb');

let server;
let client;
let items;
const clientOf = (port, options) =>
  new MongoClient(`mongodb://127.0.0.1:${port}`, { directConnection: true, retryReads: false, ...options });
const admin = (command) => client.db('admin').command(command);

beforeAll(async () => {
  server = await mongod();
  client = clientOf(server.port);
  await admin({ replSetInitiate: { _id: 'rs', members: [{ _id: 0, host: `127.0.0.1:${server.port}` }] } });
  await eventually(async () => expect(await admin({ hello: 1 })).toMatchObject({ isWritablePrimary: true }), 60_000);
  items = await client.db('shop').createCollection('items', { validator: { name: { $type: 'string' } } });
  await items.insertOne({ _id: 1, name: 'a' });
});
afterAll(async () => {
  await client?.close();
  await server?.remove();
});

/** Has the server fail every `find` in this way until the test ends. */
async function failFinds(data) {
  await admin({ configureFailPoint: 'failCommand', mode: 'alwaysOn', data: { failCommands: ['find'], ...data } });
  onTestFinished(() => admin({ configureFailPoint: 'failCommand', mode: 'off' }));
}

test.each([
  ['a duplicate', () => items.insertOne({ _id: 1, name: 'a' }), 'conflict'],
  ['a duplicate in a batch', () => items.insertMany([{ _id: 1, name: 'a' }]), 'conflict'],
  [
    "a duplicate in the client's batch",
    () => client.bulkWrite([{ namespace: 'shop.items', name: 'insertOne', document: { _id: 1, name: 'a' } }]),
    'conflict',
    'failure',
  ],
  ['a document that fails validation', () => items.insertOne({ name: 5 }), 'invalid'],
  ['an unknown operator', () => items.findOne({ name: { $nope: 1 } }), 'invalid'],
  ['an unknown stage', () => items.aggregate([{ $nope: {} }]).toArray(), 'invalid'],
  ['a bad regular expression', () => items.findOne({ name: { $regex: '(' } }), 'invalid'],
  ['adding to text', () => items.updateOne({ _id: 1 }, { $inc: { name: 1 } }), 'invalid'],
  ['an update with no operator', () => items.updateOne({ _id: 1 }, { name: 'b' }), 'invalid'],
  ['a bad id', () => items.findOne({ _id: new ObjectId('nope') }), 'invalid'],
])('%s is no outage', async (_, work, kind, inLog = 'ignored') => {
  await expectIgnored(work, kind, inLog);
});

test('a wrong password is no outage', async () => {
  const stranger = clientOf(server.port, { auth: { username: 'nobody', password: 'wrong' } });
  onTestFinished(() => stranger.close());
  await expectIgnored(() => stranger.db('shop').collection('items').findOne(), 'unauthenticated');
});

test('a write conflict is no outage', async () => {
  const rename = (session) => {
    session.startTransaction();
    return items.updateOne({ _id: 1 }, { $set: { name: 'b' } }, { session });
  };
  await client.withSession(async (holder) => {
    await rename(holder);
    await expectIgnored(() => client.withSession(rename), 'contention');
  });
});

test('a batch that wrote a document before its error is known to be partly applied', async () => {
  const isPartial = async (...ids) =>
    faultOf(await rejection(items.insertMany(ids.map((_id) => ({ _id, name: 'a' }))))).partial;
  expect([await isPartial(1, 2), await isPartial(3, 1)]).toEqual([false, true]);
});

test.each([
  ['MaxTimeMSExpired', 50],
  ['NotPrimaryNoSecondaryOk', 13435],
  ['OutOfDiskSpace', 14031],
])('%s opens the breaker', async (codeName, errorCode) => {
  await failFinds({ errorCode });
  expect((await expectOutage(() => items.findOne())).cause.codeName).toBe(codeName);
});

test('a server that is down opens the breaker', async () => {
  const lost = clientOf(await freePort(), { serverSelectionTimeoutMS: 20 });
  onTestFinished(() => lost.close());
  expect((await expectOutage(() => lost.connect())).cause.name).toBe('MongoServerSelectionError');
});

test('an overloaded server limits the rate', async () => {
  await failFinds({ errorCode: 462, errorLabels: ['SystemOverloadedError', 'RetryableError'] });
  await expectRateLimit(() => items.findOne());
});
