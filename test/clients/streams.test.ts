import { createServer } from 'node:http';
import { Readable } from 'node:stream';
import * as aws from '@aws-sdk/client-s3';
import * as grpc from '@grpc/grpc-js';
import OpenAI from 'openai';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { grpcInterceptor } from '../../src/grpc/index.ts';
import * as http from '../../src/http/index.ts';
import * as switchgear from '../../src/index.ts';
import { examplesOf, exampleWith, runExample } from '../support/doc-code.ts';
import { inventoryServer } from '../support/grpc.ts';
import { eventually } from '../support/servers.ts';
import { listen } from '../support/sockets.ts';

const PAGE = 'docs/streams.md';
const modules = {
  openai: { __esModule: true, default: OpenAI },
  '@aws-sdk/client-s3': aws,
  switchgear,
  'switchgear/http': http,
};
const soon = (check) => eventually(check, 10_000);

/** A server that gives `respond` the request's text, and notes in `open` the responses that are still going. */
async function httpServer(respond) {
  const open = new Set();
  const { origin, requests } = await listen(
    createServer(async (request, response) => {
      open.add(response.on('close', () => open.delete(response)));
      respond(`${request.url} ${Buffer.concat(await request.toArray())}`, response);
    }),
  );
  return { origin, requests, running: () => open.size };
}

/** Sends `a`, and then ends with `b`, stalls or breaks off, as the request's text says. */
function play(text, response, a, b) {
  response.write(a);
  if (text.includes('whole')) response.end(b);
  else if (text.includes('broken')) setTimeout(() => response.destroy(), 200);
}

async function openAi() {
  const event = (content) => `data: ${JSON.stringify({ choices: [{ delta: { content } }] })}\n\n`;
  const server = await httpServer((text, response) => {
    if (text.includes('missing')) return response.writeHead(404).end('{}');
    if (text.includes('down')) return response.writeHead(503).end('{}');
    return play(
      text,
      response.writeHead(200, { 'content-type': 'text/event-stream' }),
      event('a'),
      `${event('b')}data: [DONE]\n\n`,
    );
  });
  const env = { OPENAI_BASE_URL: `${server.origin}/v1`, OPENAI_API_KEY: 'dummy' };
  const { llm, answer } = await runExample(exampleWith(PAGE, 'new OpenAI'), { modules, env });
  onTestFinished(() => llm.close());
  return { ...server, dep: llm, open: (how) => answer('model', how) };
}

async function s3() {
  const server = await httpServer((text, response) => {
    if (text.includes('missing')) response.writeHead(404).end('<Error><Code>NoSuchKey</Code></Error>');
    else play(text, response.writeHead(200, { 'content-length': 2 }), 'a', 'b');
  });
  const settings = {
    AWS_REGION: 'eu-west-1',
    AWS_ACCESS_KEY_ID: 'dummy',
    AWS_SECRET_ACCESS_KEY: 'dummy',
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_CONFIG_FILE: '/dev/null',
    AWS_SHARED_CREDENTIALS_FILE: '/dev/null',
    AWS_PROFILE: undefined,
  };
  for (const [name, value] of Object.entries(settings)) vi.stubEnv(name, value);
  onTestFinished(() => vi.unstubAllEnvs());
  const { storage, download } = await runExample(exampleWith(PAGE, 'new S3Client'), {
    modules,
    env: { S3_URL: server.origin },
  });
  return { ...server, dep: storage, open: (how) => download('bucket', how) };
}

async function serverStream(isIntercepted) {
  const server = await inventoryServer({
    watchStock(call) {
      const { sku } = call.request;
      if (sku === 'missing') return call.emit('error', { code: grpc.status.NOT_FOUND });
      call.write('a');
      if (sku === 'whole') call.end(void call.write('b'));
      return sku === 'broken' && call.emit('error', { code: grpc.status.UNAVAILABLE });
    },
  });
  const client = {};
  const { inventory, watchStock } = await runExample(exampleWith(PAGE, 'client.watchStock'), {
    modules,
    declared: { client },
  });
  const real = server.connect({ interceptors: isIntercepted ? [grpcInterceptor(inventory)] : [] });
  client.watchStock = (request) => real.watchStock(request);
  return { dep: inventory, open: watchStock, running: () => server.calls.filter(({ cancelled }) => !cancelled).length };
}

/** The text of a stream's items, and the error that ended it. */
async function read(stream) {
  let text = '';
  try {
    for await (const item of stream) text += item;
    return { text };
  } catch (error) {
    return { text, error };
  }
}

describe.each([
  ['OpenAI', openAi],
  ['S3', s3],
  ['gRPC', () => serverStream(false)],
  ['intercepted gRPC', () => serverStream(true)],
])('the %s example', (_, start) => {
  const stopped = ({ dep, running }) => soon(() => expect([running(), dep.stats().bulkhead.active]).toEqual([0, 0]));

  test('gives every item, as one call in one slot', async () => {
    const { dep, open } = await start();
    dep.configure({ bulkhead: { max: 1 } });
    expect(await read(open('whole'))).toEqual({ text: 'ab' });
    await soon(() => expect(dep.stats()).toMatchObject({ calls: 1, successes: 1, bulkhead: { active: 0 } }));
  });

  test('throws a timeout when the server stalls, and stops it', async () => {
    const example = await start();
    await read(example.open('whole'));
    example.dep.configure({ timeout: { read: '1s' } });
    expect(await read(example.open('stall'))).toMatchObject({ text: 'a', error: { code: 'TIMEOUT', phase: 'read' } });
    await stopped(example);
    expect(example.dep.stats()).toMatchObject({ calls: 2, failures: 1, timeouts: { read: 1 } });
  });

  test('throws the error of a stream that breaks off, which is a failure', async () => {
    const { dep, open } = await start();
    expect(await read(open('broken'))).toEqual({ text: 'a', error: expect.any(Error) });
    expect(dep.stats()).toMatchObject({ calls: 1, failures: 1, fallbacks: 0 });
  });

  test('stops the server on a break, which is a success', async () => {
    const example = await start();
    for await (const _ of example.open('stall')) break;
    await stopped(example);
    expect(example.dep.stats()).toMatchObject({ calls: 1, successes: 1 });
  });

  test('stops the server at the total timeout if it is dropped, and is not cut short in silence', async () => {
    const example = await start();
    await read(example.open('whole'));
    example.dep.configure({ timeout: { total: '1s' } });
    const stream = example.open('stall');
    await stream.next();
    await stopped(example);
    await expect(stream.next()).rejects.toMatchObject({ code: 'TIMEOUT', phase: 'total' });
    expect(example.dep.stats().failures).toBe(0);
  });

  test("throws the caller's mistake, which is no failure", async () => {
    const { dep, open } = await start();
    expect(await read(open('missing'))).toEqual({ text: '', error: expect.any(Error) });
    expect(dep.stats()).toMatchObject({ calls: 1, ignored: 1 });
  });
});

test('the OpenAI example falls back after one request', async () => {
  const { open, requests } = await openAi();
  expect(await read(open('down'))).toEqual({ text: 'Sorry, try again later.' });
  expect(requests).toHaveLength(1);
});

test('each example has at most 10 lines of glue', () => {
  const glue = ({ code }) => code.split('\n').filter((line) => /\S/.test(line) && !/^(?:import|declare) /.test(line));
  expect(Math.max(...examplesOf(PAGE).map((example) => glue(example).length))).toBeLessThanOrEqual(10);
});

describe("a stream of an HTTP dependency's own fetch", () => {
  async function start() {
    const server = await httpServer((text, response) =>
      play(text, response.writeHead(text.includes('down') ? 503 : 200), 'a', 'b'),
    );
    const dep = http.httpDependency('files', { origin: server.origin, timeout: { read: '30s', total: '1m' } });
    onTestFinished(() => dep.close());
    const text = async (response) => (await response).body.pipeThrough(new TextDecoderStream());
    return { ...server, dep, text };
  }

  test('may make a request for each page', async () => {
    const { dep, text } = await start();
    const pages = dep.stream(async function* ({ fetch }) {
      for (const page of [1, 2]) yield* await text(fetch(`/whole/${page}`));
    });
    expect(await read(pages)).toEqual({ text: 'abab' });
    expect(dep.stats()).toMatchObject({ calls: 1, successes: 1 });
  });

  test("does not give a 503's body as its items", async () => {
    const { dep, text, running } = await start();
    const work = ({ fetch }) => text(fetch('/down'));
    expect(await read(dep.stream(work))).toMatchObject({ text: '', error: { code: 'UPSTREAM_FAILED', status: 503 } });
    expect(await read(dep.stream(work, { fallback: ['sorry'] }))).toEqual({ text: 'sorry' });
    await soon(() => expect([running(), dep.stats().bulkhead.active]).toEqual([0, 0]));
  });

  test('does not end in silence if its source swallows a broken connection', async () => {
    const { dep, text } = await start();
    const swallowing = dep.stream(async function* ({ fetch }) {
      try {
        yield* await text(fetch('/broken'));
      } catch {}
    });
    expect(await read(swallowing)).toMatchObject({ text: 'a', error: { code: 'UPSTREAM_FAILED' } });
  });

  test('stops a request that was given no signal when a Readable around it is destroyed', async () => {
    const { dep, text, running } = await start();
    const readable = Readable.from(dep.stream(() => text(dep.fetch('/stall'))));
    for await (const _ of readable) break;
    await soon(() => expect([running(), dep.stats().bulkhead.active]).toEqual([0, 0]));
    expect(dep.stats()).toMatchObject({ calls: 1, successes: 1 });
  });
});
