import { createServer } from 'node:http';
import { GetObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { create, createFileRegistry } from '@bufbuild/protobuf';
import { FileDescriptorProtoSchema } from '@bufbuild/protobuf/wkt';
import { createClient } from '@connectrpc/connect';
import { createConnectTransport } from '@connectrpc/connect-node';
import axios from 'axios';
import { buildSchema, graphql } from 'graphql';
import OpenAI from 'openai';
import Stripe from 'stripe';
import { beforeAll, describe, expect, test, vi } from 'vitest';
import { unavailable } from '../../src/index.ts';
import { rejection } from '../support/calls.ts';
import { client, listen, refusingOrigin } from '../support/sockets.ts';

beforeAll(() => {
  for (const name of ['no_proxy', 'NO_PROXY', 'npm_config_no_proxy']) vi.stubEnv(name, '*');
  for (const name of ['AWS_CONFIG_FILE', 'AWS_SHARED_CREDENTIALS_FILE']) vi.stubEnv(name, '/dev/null');
  vi.stubEnv('AWS_EC2_METADATA_DISABLED', 'true');
  return () => vi.unstubAllEnvs();
});

const file = create(FileDescriptorProtoSchema, {
  name: 'catalog.proto',
  syntax: 'proto3',
  messageType: [{ name: 'Empty' }],
  service: [{ name: 'Catalog', method: [{ name: 'Get', inputType: '.Empty', outputType: '.Empty' }] }],
});
const Catalog = createFileRegistry(file, () => undefined).getService('Catalog');

const openai = (dep, options) => new OpenAI({ apiKey: 'dummy', baseURL: dep.origin, maxRetries: 0, ...options });

/** Each sends one request that the dependency guards from inside the client, so that the client wraps our error. */
const CLIENTS = {
  'the built-in fetch': ({ origin, dispatcher }) => fetch(origin, { dispatcher }).then((response) => response.text()),
  axios: (dep) => axios.get(dep.origin, { adapter: 'fetch', env: { fetch: dep.fetch } }),
  OpenAI: (dep) => openai(dep, { fetch: dep.fetch }).models.list(),
  'OpenAI on the dispatcher': (dep) => openai(dep, { fetchOptions: { dispatcher: dep.dispatcher } }).models.list(),
  Stripe: (dep) =>
    new Stripe('sk_test_dummy', {
      host: '127.0.0.1',
      port: new URL(dep.origin).port,
      protocol: 'http',
      httpClient: Stripe.createFetchHttpClient(dep.fetch),
      maxNetworkRetries: 0,
      telemetry: false,
    }).balance.retrieve(),
  AWS(dep) {
    const credentials = { accessKeyId: 'dummy', secretAccessKey: 'dummy' };
    const s3 = new S3Client({ endpoint: dep.origin, region: 'us-east-1', credentials, maxAttempts: 1 });
    s3.middlewareStack.add((next) => (args) => dep.call(() => next(args)), { step: 'deserialize' });
    return s3
      .send(new GetObjectCommand({ Bucket: 'bucket', Key: 'a' }))
      .then(({ Body }) => dep.call(() => Body.transformToString()));
  },
  Connect(dep) {
    const interceptors = [(next) => (request) => dep.call(() => next(request))];
    return createClient(Catalog, createConnectTransport({ baseUrl: dep.origin, httpVersion: '1.1', interceptors })).get(
      {},
    );
  },
  async GraphQL(dep) {
    const rootValue = { item: async () => (await dep.fetch('/')).text() };
    throw await graphql({ schema: buildSchema('type Query { item: String }'), source: '{ item }', rootValue });
  },
};

describe.each(Object.entries(CLIENTS))('through %s', (_, send) => {
  const answerOf = async (dep) => unavailable(await rejection(send(dep)));

  test("an open breaker gives 503 with the breaker's wait", async () => {
    const dep = client(await refusingOrigin(), { breaker: { cooldown: { initial: '7s' } } });
    dep.force('open');
    expect(await answerOf(dep)).toEqual({ status: 503, retryAfterMs: 7000 });
  });

  test('a full bulkhead gives 503', async () => {
    const dep = client(await refusingOrigin(), { bulkhead: { max: 1, queue: 0 } });
    let release;
    dep.call(() => new Promise((resolve) => (release = resolve)));
    expect(await answerOf(dep)).toEqual({ status: 503, retryAfterMs: 1000 });
    release();
  });

  test.each([
    ['headers', () => {}],
    ['body', (_, response) => response.writeHead(200, { 'content-type': 'application/proto' }).write('{')],
  ])('a timeout in the %s gives 504', async (_, answer) => {
    const { origin, sockets } = await listen(createServer(answer));
    const dep = client(origin, { timeout: { connect: '300ms', read: '300ms', total: '300ms' } });
    expect(await answerOf(dep)).toEqual({ status: 504, retryAfterMs: 1000 });
    for (const socket of sockets) socket.destroy();
  });

  test('a refused connection gives nothing', async () => {
    expect(await answerOf(client(await refusingOrigin()))).toBeUndefined();
  });
});
