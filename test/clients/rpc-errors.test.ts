import { createServer } from 'node:http';
import { promisify } from 'node:util';
import { create, createFileRegistry, toBinary } from '@bufbuild/protobuf';
import { BinaryWriter } from '@bufbuild/protobuf/wire';
import { AnySchema, DurationSchema, FileDescriptorProtoSchema } from '@bufbuild/protobuf/wkt';
import { ConnectError, createClient } from '@connectrpc/connect';
import { connectNodeAdapter, createConnectTransport, createGrpcWebTransport } from '@connectrpc/connect-node';
import * as grpc from '@grpc/grpc-js';
import { describe, expect, onTestFinished, test } from 'vitest';
import { checksOf, expectRateLimit, expectWait } from '../support/client-errors.ts';
import { listen, refusingOrigin } from '../support/sockets.ts';

const { expectIgnored, expectOutage } = checksOf('grpc');

const { status } = grpc;
const RETRY_INFO = new BinaryWriter()
  .tag(1, 2)
  .bytes(toBinary(DurationSchema, create(DurationSchema, { seconds: 7n, nanos: 250_000_000 })))
  .finish();
const DETAILS = [
  { type: 'google.rpc.ErrorInfo', value: new Uint8Array([10, 1, 65]) },
  { type: 'google.rpc.RetryInfo', value: RETRY_INFO },
];
const same = (bytes) => bytes;

/** Each of these gives work whose call ends with the given status. With `down`, nothing listens. */
async function viaGrpc({ code, headers = {}, details, down, maxBytes = 1000 }) {
  const metadata = grpc.Metadata.fromHttp2Headers(headers);
  if (details) {
    const writer = new BinaryWriter().tag(1, 0).int32(code).tag(2, 2).string('no');
    for (const { type, value } of details) {
      writer.tag(3, 2).bytes(toBinary(AnySchema, create(AnySchema, { typeUrl: `type.googleapis.com/${type}`, value })));
    }
    metadata.set('grpc-status-details-bin', Buffer.from(writer.finish()));
  }
  const server = new grpc.Server({ 'grpc.max_receive_message_length': maxBytes });
  server.register('/shop.Items/Get', (_, done) => done({ code, details: 'no', metadata }), same, same, 'unary');
  const port = await promisify(server.bindAsync).call(server, '127.0.0.1:0', grpc.ServerCredentials.createInsecure());
  const address = down ? new URL(await refusingOrigin()).host : `127.0.0.1:${port}`;
  const client = new grpc.Client(address, grpc.credentials.createInsecure(), { 'grpc.enable_http_proxy': 0 });
  onTestFinished(() => {
    client.close();
    server.forceShutdown();
  });
  return () => promisify(client.makeUnaryRequest).call(client, '/shop.Items/Get', same, same, Buffer.alloc(100));
}

const ITEMS = createFileRegistry(
  create(FileDescriptorProtoSchema, {
    name: 'shop.proto',
    package: 'shop',
    syntax: 'proto3',
    messageType: [{ name: 'Item', field: [{ name: 'id', jsonName: 'id', number: 1, type: 9, label: 1 }] }],
    service: [{ name: 'Items', method: [{ name: 'Get', inputType: '.shop.Item', outputType: '.shop.Item' }] }],
  }),
  () => undefined,
).getService('shop.Items');

const viaConnect =
  (transportOf) =>
  async ({ code, headers, details = [], down, maxBytes = 1000 }) => {
    const get = () => Promise.reject(Object.assign(new ConnectError('no', code, headers), { details }));
    const adapter = connectNodeAdapter({ readMaxBytes: maxBytes, routes: (router) => router.service(ITEMS, { get }) });
    const baseUrl = down ? await refusingOrigin() : (await listen(createServer(adapter))).origin;
    const client = createClient(ITEMS, transportOf({ baseUrl, httpVersion: '1.1' }));
    return () => client.get({ id: 'x'.repeat(100) });
  };

describe.each([
  ['grpc-js', viaGrpc],
  ['Connect', viaConnect(createConnectTransport)],
  ['Connect over gRPC-Web', viaConnect(createGrpcWebTransport)],
])('%s', (_, ending) => {
  test.each([
    ['INVALID_ARGUMENT', 'invalid'],
    ['OUT_OF_RANGE', 'invalid'],
    ['NOT_FOUND', 'missing'],
    ['ALREADY_EXISTS', 'conflict'],
    ['FAILED_PRECONDITION', 'conflict'],
    ['PERMISSION_DENIED', 'forbidden'],
    ['UNAUTHENTICATED', 'unauthenticated'],
    ['ABORTED', 'contention'],
  ])('%s is no outage', async (name, kind) => {
    await expectIgnored(await ending({ code: status[name] }), kind);
  });

  test('a message that is too large is no outage, and no throttling', async () => {
    await expectIgnored(await ending({ code: status.INTERNAL, maxBytes: 10 }), 'invalid');
  });

  test.each(['UNKNOWN', 'DEADLINE_EXCEEDED', 'UNIMPLEMENTED', 'INTERNAL', 'UNAVAILABLE', 'DATA_LOSS'])(
    '%s opens the breaker',
    async (name) => {
      expect((await expectOutage(await ending({ code: status[name] }))).cause.code).toBe(status[name]);
    },
  );

  test("a server's CANCELLED opens the breaker, although a log can't tell it from a caller's", async () => {
    await expectOutage(await ending({ code: status.CANCELLED }), 'cancelled');
  });

  test('a server that is down opens the breaker', async () => {
    expect((await expectOutage(await ending({ down: true }))).cause.code).toBe(status.UNAVAILABLE);
  });

  test('RESOURCE_EXHAUSTED limits the rate', async () => {
    await expectRateLimit(await ending({ code: status.RESOURCE_EXHAUSTED }));
  });

  test('the wait in a pushback or a RetryInfo is kept', async () => {
    await expectWait(await ending({ code: status.UNAVAILABLE, headers: { 'grpc-retry-pushback-ms': '6000' } }), 6000);
    await expectWait(await ending({ code: status.RESOURCE_EXHAUSTED, details: DETAILS }), 7250);
  });
});
