import { createServer, request as post } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { getRequestListener } from '@hono/node-server';
import * as nestCommon from '@nestjs/common';
import * as nestCore from '@nestjs/core';
import express from 'express';
import fastify from 'fastify';
import * as hono from 'hono';
import { HTTPException } from 'hono/http-exception';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import * as switchgear from '../../src/index.ts';
import { fail, guarded, untilAborted } from '../support/calls.ts';
import { examplesOf, exampleWith, runExample } from '../support/doc-code.ts';
import { eventually } from '../support/servers.ts';
import { listen } from '../support/sockets.ts';

const PAGE = 'docs/frameworks.md';

/** `middleware` has code that awaits `hold()` before the route, and the place in the recipe to put it. */
const FRAMEWORKS = [
  {
    name: 'express',
    modules: () => ({ express }),
    serverOf: (app) => createServer(app),
    errorWith: (status) => Object.assign(new Error('chosen'), { status }),
    middleware: ['app.post(', 'app.use((_request, response, next) => hold(response).then(next));'],
  },
  {
    name: 'fastify',
    modules: (write) => ({ fastify: ({ logger }) => fastify({ logger: { ...logger, stream: { write } } }) }),
    serverOf: async (app) => (await app.ready()).server,
    errorWith: (statusCode) => Object.assign(new Error('chosen'), { statusCode }),
    middleware: ['app.post<', "app.addHook('preHandler', async () => hold());"],
  },
  {
    name: '@nestjs/core',
    modules: () => ({ '@nestjs/common': nestCommon, '@nestjs/core': nestCore }),
    serverOf: async (app) => (await app.init()).getHttpServer(),
    errorWith: (status) => new nestCommon.HttpException('chosen', status),
    middleware: [
      'app.useGlobalFilters(',
      'app.useGlobalGuards({ canActivate: (context) => hold(context.getArgByIndex(1)).then(() => true) });',
    ],
  },
  {
    name: 'hono',
    modules: () => ({ hono }),
    serverOf: (app) => createServer(getRequestListener(app.fetch, { overrideGlobalObjects: false })),
    errorWith: (status) => new HTTPException(status),
    middleware: ['routes.post(', 'routes.use((c, next) => c.req.json().then(hold).then(next));'],
  },
];

test('the page has no recipe that is not run here', () => {
  const recipes = examplesOf(PAGE).filter(({ code }) => !code.includes('node:assert'));
  expect(recipes.map(({ code }) => code)).toEqual(FRAMEWORKS.map(({ name }) => exampleWith(PAGE, `from '${name}'`)));
});

describe.each(FRAMEWORKS)('the recipe for $name', ({ name, modules, serverOf, errorWith, middleware }) => {
  /** Serves the recipe's app, whose operation runs this work on a dependency named inventory. */
  async function started(work, { options, fallback, hold } = {}) {
    const { dep, clock, trip } = guarded(options);
    const logged = [];
    const log = (entry) => logged.push(String(entry));
    vi.stubEnv('NODE_ENV', 'production');
    vi.spyOn(console, 'error').mockImplementation(log);
    vi.spyOn(nestCommon.Logger.prototype, 'error').mockImplementation(log);
    onTestFinished(() => vi.restoreAllMocks().unstubAllEnvs());

    const operation = dep.operation('quote', work, { fallback });
    const signals = [];
    const quote = {
      with(limits) {
        signals.push(limits.signal);
        return operation.with(limits);
      },
    };
    const code = exampleWith(PAGE, `from '${name}'`);
    const [place, added] = middleware;
    const { app } = await runExample(hold ? code.replace(place, added + place) : code, {
      modules: { switchgear, ...modules(log) },
      declared: { quote, hold },
    });
    const server = await listen(await serverOf(app));
    const send = () =>
      post(`${server.origin}/quotes`, { method: 'POST', agent: false, headers: { 'content-type': 'application/json' } })
        .on('error', () => {})
        .end('{"sku":"A-1"}');
    const ask = async () => {
      const response = await new Promise((resolve, reject) => send().on('response', resolve).on('error', reject));
      const body = await text(response);
      expect(body + response.rawHeaders).not.toContain('inventory');
      return { status: response.statusCode, retryAfter: response.headers['retry-after'], body };
    };
    const running = () => eventually(() => expect(dep.stats().bulkhead.active).toBe(1));
    return { dep, clock, trip, logged, signals, server, send, ask, running };
  }

  test('a POST whose call takes a while is answered, and its signal never aborts', async () => {
    const { ask, signals, server } = await started((_, sku) => sleep(100, { sku }));
    expect(await ask()).toMatchObject({ body: '{"sku":"A-1"}', retryAfter: undefined });
    await eventually(() => expect(server.sockets.size).toBe(0));
    expect(signals.map(({ aborted }) => aborted)).toEqual([false]);
  });

  test('an open breaker gives 503, with its wait rounded up to whole seconds', async () => {
    const { ask, trip, clock, logged } = await started(fail);
    await trip();
    await clock.advance(2900);
    expect(await ask()).toMatchObject({ status: 503, retryAfter: '8' });
    expect(logged).toEqual([]);
  });

  test('a full bulkhead gives 503, and a timeout 504', async () => {
    const { ask, clock, running } = await started(untilAborted, { options: { bulkhead: { max: 1, queue: 0 } } });
    const first = ask();
    await running();
    expect(await ask()).toMatchObject({ status: 503, retryAfter: '1' });
    await clock.advance('1s');
    expect(await first).toMatchObject({ status: 504, retryAfter: '1' });
  });

  test('a refusal that an SDK wrapped gives 503', async () => {
    const cause = new switchgear.CircuitOpenError('inventory', 2000);
    const { ask } = await started(() => Promise.reject(new Error(cause.message, { cause })));
    expect(await ask()).toMatchObject({ status: 503, retryAfter: '2' });
  });

  test('a disconnect cancels the call, which is neither a failure nor logged', async () => {
    const { dep, send, running, logged, ask } = await started(vi.fn(() => ({})).mockImplementationOnce(untilAborted));
    const request = send();
    await running();
    request.destroy();
    await eventually(() => expect(dep.stats()).toMatchObject({ cancelled: 1, failures: 0, bulkhead: { active: 0 } }));
    expect((await ask()).body).toBe('{}');
    expect(logged).toEqual([]);
  });

  test('a client that left during a middleware has its call cancelled too', async () => {
    const hold = vi.fn(() => eventually(() => expect(server.sockets.size).toBe(0)).then(() => sleep(20)));
    const { dep, send, server, signals, logged } = await started(untilAborted, { hold });
    const request = send();
    await eventually(() => expect(hold).toHaveBeenCalled());
    request.destroy();
    await eventually(() => expect(signals.map(({ aborted }) => aborted)).toEqual([true]), 5000);
    await sleep(50);
    expect([dep.stats().bulkhead.active, logged]).toEqual([0, []]);
  });

  test('a refusal in a middleware gives 503', async () => {
    const hold = () => Promise.reject(new switchgear.CircuitOpenError('inventory', 2000));
    const { ask } = await started(fail, { hold });
    expect(await ask()).toMatchObject({ status: 503, retryAfter: '2' });
  });

  // The other two send nothing until the route has returned.
  if (['express', '@nestjs/core'].includes(name)) {
    test('a refusal after the headers have left cuts the response off, and is logged', async () => {
      const hold = async (response) => {
        await new Promise((resolve) => response.write('part', resolve));
        throw new switchgear.CircuitOpenError('inventory', 2000);
      };
      const { ask, logged } = await started(fail, { hold });
      await expect(ask()).rejects.toMatchObject({ code: 'ECONNRESET' });
      await eventually(() => expect(logged).toEqual([expect.stringContaining('CircuitOpenError')]));
    });
  }

  test('a bug gives 500 and is logged', async () => {
    const { ask, logged } = await started(() => Promise.reject(new Error('a bug')));
    expect(await ask()).toMatchObject({ status: 500, retryAfter: undefined });
    await eventually(() => expect(logged).toEqual([expect.stringContaining('a bug')]));
  });

  test("a write in doubt gives 500, and only the log has the dependency's name", async () => {
    const timeout = new switchgear.TimeoutError('inventory', 'total', 1000);
    const inDoubt = new switchgear.WriteInDoubtError('inventory', 'save', 'key', 'so it was not queued', timeout);
    const { ask, logged } = await started(() => Promise.reject(inDoubt));
    expect(await ask()).toMatchObject({ status: 500, retryAfter: undefined });
    await eventually(() => expect(logged).toEqual([expect.stringContaining('inventory: save may have been sent')]));
  });

  test("the framework's own error, thrown by a fallback, keeps its status", async () => {
    const { ask, trip } = await started(fail, { fallback: () => Promise.reject(errorWith(502)) });
    await trip();
    expect(await ask()).toMatchObject({ status: 502, retryAfter: undefined });
  });
});
