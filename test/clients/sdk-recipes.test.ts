import { createServer } from 'node:http';
import * as s3 from '@aws-sdk/client-s3';
import OpenAI from 'openai';
import Stripe from 'stripe';
import { beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import * as http from '../../src/http/index.ts';
import * as switchgear from '../../src/index.ts';
import { rejection } from '../support/calls.ts';
import { exampleWith, runExample } from '../support/doc-code.ts';
import { eventually } from '../support/servers.ts';
import { listen } from '../support/sockets.ts';

const { dependency, unavailable } = switchgear;
const MIN_CALLS = 10;

/** Stripe's telemetry would write a file in the home folder. */
class QuietStripe extends Stripe {
  constructor(key, options) {
    super(key, { ...options, telemetry: false });
  }
}

const modules = { '@aws-sdk/client-s3': s3, openai: OpenAI, stripe: QuietStripe, switchgear, 'switchgear/http': http };
const recipe = (env) =>
  runExample(exampleWith('docs/recipes.md', `process.env.${Object.keys(env)[0]}`), { modules, env });

beforeEach(() => {
  const env = {
    AWS_ACCESS_KEY_ID: 'dummy',
    AWS_SECRET_ACCESS_KEY: 'dummy',
    AWS_REGION: 'us-east-1',
    AWS_PROFILE: undefined,
    AWS_CONFIG_FILE: '/dev/null',
    AWS_SHARED_CREDENTIALS_FILE: '/dev/null',
    AWS_EC2_METADATA_DISABLED: 'true',
    OPENAI_API_KEY: 'dummy',
    no_proxy: '*',
    NO_PROXY: '*',
  };
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  return () => vi.unstubAllEnvs();
});

/** A server that gives its answers in turn, and then goes on with the last. */
async function mock(...answers) {
  const keys = [];
  const upstream = await listen(
    createServer((request, response) => {
      const answer = answers[Math.min(keys.length, answers.length - 1)];
      keys.push(request.headers['idempotency-key']);
      request.resume().on('end', () => answer(response));
    }),
  );
  return Object.assign(upstream, { keys });
}

const hang = () => {};
const stall = (response) => response.write('{');
const reset = (response) => response.socket.resetAndDestroy();
const json = (status, body) => (response) =>
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
const apiError = (status) => json(status, { error: { message: 'no' } });

/** Waits until the upstream has no connection, and the dependency has no call. */
const allStopped = (upstream, dep) =>
  eventually(() => expect([upstream.sockets.size, dep.stats().bulkhead.active]).toEqual([0, 0]), 5000);

describe('the AWS recipe', () => {
  const text = (response) => response.end('hello');
  const s3Error = (status, code) => (response) => response.writeHead(status).end(`<Error><Code>${code}</Code></Error>`);

  async function started(...answers) {
    const upstream = await mock(...answers);
    vi.stubEnv('AWS_ENDPOINT_URL_S3', upstream.origin);
    return { upstream, ...(await recipe({ S3_BUCKET: 'bucket' })) };
  }

  test('a blip is retried, and the text is given', async () => {
    const { upstream, readText } = await started(s3Error(500, 'InternalError'), text);
    expect(await readText('a')).toBe('hello');
    expect(upstream.requests).toEqual(Array(2).fill('/bucket/a?x-id=GetObject'));
  });

  test('three attempts send three requests, and nine without the recipe', async () => {
    const { upstream, readText, files } = await started(s3Error(500, 'InternalError'));
    await expect(readText('a')).rejects.toMatchObject({ name: 'InternalError' });
    expect([files.stats().calls, upstream.requests.splice(0).length]).toEqual([3, 3]);

    const usual = new s3.S3Client({ endpoint: upstream.origin });
    const dep = dependency('s3', { timeout: { total: '60s' }, retry: {} });
    await rejection(
      dep.call(() => usual.send(new s3.GetObjectCommand({ Bucket: 'b', Key: 'a' })), { idempotent: true }),
    );
    expect([dep.stats().calls, upstream.requests.length]).toEqual([3, 9]);
  });

  test.each([
    ['headers', hang],
    ['body', stall],
  ])('a timeout in the %s closes the socket, frees the slot and gives 504', async (_, answer) => {
    const { upstream, readText, files } = await started(text, answer);
    await readText('a');
    files.configure({ timeout: { total: '500ms' } });
    expect(unavailable(await rejection(readText('a')))).toMatchObject({ status: 504 });
    await allStopped(upstream, files);
    expect(upstream.requests).toHaveLength(2);
  });

  test('every call that has a slot has a socket', async () => {
    const { upstream, readText, files } = await started(hang);
    files.configure({ timeout: { total: '60s' } });
    const controller = new AbortController();
    const calls = Array.from({ length: 80 }, () => rejection(readText.with({ signal: controller.signal })('a')));
    await eventually(() => expect([upstream.requests.length, files.stats().bulkhead.active]).toEqual([50, 50]));
    controller.abort();
    await Promise.all(calls);
  });

  test('missing keys reach the caller, are not retried and never trip', async () => {
    const { upstream, readText, files } = await started(s3Error(404, 'NoSuchKey'));
    for (let i = 0; i < MIN_CALLS; i++) await expect(readText('a')).rejects.toMatchObject({ name: 'NoSuchKey' });
    expect([files.state, files.stats().failures, upstream.requests.length]).toEqual(['closed', 0, MIN_CALLS]);
  });
});

describe('the OpenAI recipe', () => {
  async function started(...answers) {
    const upstream = await mock(...answers);
    const exports = await recipe({ OPENAI_URL: upstream.origin });
    onTestFinished(() => exports.llm.close());
    return { upstream, ...exports };
  }

  test('gives the completion, as one call', async () => {
    const { upstream, llm, ask } = await started(json(200, { choices: [{ message: { content: 'hello' } }] }));
    expect(await ask('model', 'hi')).toBe('hello');
    expect([llm.stats().successes, upstream.requests]).toEqual([1, ['/v1/chat/completions']]);
  });

  test('a 500 costs one request, and three without the recipe', async () => {
    const { upstream, llm, ask } = await started(apiError(500));
    await expect(ask('model', 'hi')).rejects.toMatchObject({ status: 500 });
    expect(upstream.requests.splice(0)).toHaveLength(1);

    await rejection(new OpenAI({ baseURL: upstream.origin, fetch: llm.fetch }).models.list());
    expect(upstream.requests).toHaveLength(3);
  });

  test('500s trip it, and then a call is refused once, and three times without the recipe', async () => {
    const { upstream, llm, ask, openai } = await started(apiError(500));
    llm.configure({ breaker: { mode: 'auto', cooldown: { initial: '1m', max: '1m' } } });
    for (let i = 0; i < MIN_CALLS; i++) await rejection(ask('model', 'hi'));
    expect(unavailable(await rejection(openai.models.list()))).toMatchObject({ status: 503 });
    expect(llm.stats().refused).toBe(1);

    await rejection(new OpenAI({ baseURL: upstream.origin, fetch: llm.fetch }).models.list());
    expect([llm.stats().refused, upstream.requests.length]).toEqual([1 + 3, MIN_CALLS]);
  });

  test.each([
    ['headers', hang],
    ['body', stall],
  ])('a timeout in the %s stops the request and gives 504', async (_, answer) => {
    let stopped = 0;
    const { upstream, llm, ask } = await started((response) => answer(response.on('close', () => stopped++)));
    llm.configure({ timeout: { read: '500ms' } });
    expect(unavailable(await rejection(ask('model', 'hi')))).toMatchObject({ status: 504 });
    await eventually(() => expect([upstream.requests.length, stopped, llm.stats().bulkhead.active]).toEqual([1, 1, 0]));
  });

  test("a caller's cancel stops the request", async () => {
    const controller = new AbortController();
    let stopped = false;
    const { ask } = await started((response) => response.on('close', () => (stopped = true)) && controller.abort());
    await expect(ask.with({ signal: controller.signal })('model', 'hi')).rejects.toThrow('aborted');
    await eventually(() => expect(stopped).toBe(true), 5000);
  });
});

describe('the Stripe recipe', () => {
  const paid = json(200, { id: 'pi_1' });
  const PAYMENT = { amount: 100, currency: 'usd' };

  async function started(...answers) {
    const upstream = await mock(...answers);
    const exports = await recipe({ STRIPE_URL: upstream.origin, STRIPE_KEY: 'sk_test_dummy' });
    onTestFinished(() => exports.payments.close());
    const address = { host: '127.0.0.1', port: new URL(upstream.origin).port, protocol: 'http' };
    const usual = (options) => new QuietStripe('sk_test_dummy', { ...address, ...options });
    return { upstream, usual, ...exports };
  }

  test('a write whose answer is lost or late is retried under the same key', async () => {
    const { upstream, payments, pay } = await started(reset, hang, paid);
    payments.configure({ timeout: { read: '1s' } });
    expect(await pay('7', 100)).toMatchObject({ id: 'pi_1' });
    expect([payments.stats().calls, upstream.keys]).toEqual([3, Array(3).fill('pay-7')]);
  });

  test('three attempts send three requests with one key, and nine with three keys without the recipe', async () => {
    const { upstream, pay, usual } = await started(apiError(500));
    await expect(pay('7', 100)).rejects.toMatchObject({ statusCode: 500 });
    expect(upstream.keys.splice(0)).toEqual(Array(3).fill('pay-7'));

    const dep = dependency('stripe', { timeout: { total: '60s' }, retry: {} });
    await rejection(dep.call(() => usual().paymentIntents.create(PAYMENT), { idempotent: true }));
    expect([upstream.keys.length, new Set(upstream.keys).size]).toEqual([9, 3]);
  });

  test('the SDK resends nothing on a closed connection, as it does with only its retries off', async () => {
    const { upstream, stripe, usual } = await started(reset);
    await rejection(stripe.paymentIntents.create(PAYMENT));
    expect(upstream.requests.splice(0)).toHaveLength(1);

    await rejection(usual({ maxNetworkRetries: 0 }).paymentIntents.create(PAYMENT));
    expect(upstream.requests).toHaveLength(2);
  });

  test('declined cards reach the caller, are not retried and never trip', async () => {
    const { upstream, payments, pay } = await started(apiError(402));
    for (let i = 0; i < MIN_CALLS; i++) await expect(pay('7', 100)).rejects.toMatchObject({ type: 'StripeCardError' });
    expect([payments.state, payments.stats().failures, upstream.requests.length]).toEqual(['closed', 0, MIN_CALLS]);
  });

  test('a hang gives 504, and frees the slot', async () => {
    const { payments, pay } = await started(hang);
    payments.configure({ timeout: { read: '200ms' } });
    expect(unavailable(await rejection(pay('7', 100)))).toMatchObject({ status: 504 });
    await eventually(() => expect(payments.stats().bulkhead.active).toBe(0), 5000);
  });
});
