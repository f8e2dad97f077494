import { expect, test } from 'vitest';
import { refusingOrigin } from '../support/sockets.ts';
import { tool, userProject } from './project.ts';
import { LARGE_BYTES, upstream } from './upstream.ts';
import { bundleWorker, OLDEST, startWorker } from './workerd.ts';

const project = userProject();
const { run } = project;

/** What each scenario of programs/scenarios.mjs must see, on Node.js and on every other runtime. */
const EXPECTED = {
  'timeouts fire call after call, and abort the signal': {
    errors: ['TimeoutError total', 'TimeoutError total'],
    aborts: ['TimeoutError total', 'TimeoutError total'],
    status: 504,
  },
  'the breaker opens, refuses, probes and closes': {
    refusal: 'CircuitOpenError',
    heard: ['open', 'half-open', 'closed'],
  },
  'the bulkhead queues, keeps async contexts apart, and refuses the rest': ['a', 'b', 'c', 'BulkheadFullError'],
  'a retry has the same idempotency key': [3, 1],
  'a signal cancels, and a stale value answers': ['AbortError', { price: 1 }, { price: 1 }],
  'a stream gives many items, and times out in a gap': ['TimeoutError read', 11_000],
  'fetch sends a request, and gives the whole response': {
    seen: ['/see/a?b=c', 'k', 'o'],
    response: [true, true, false],
    cookies: ['a=1', 'b=2'],
    successes: 1,
    failures: 0,
    active: 0,
  },
  'each kind of body is sent with its length and its type': [
    'POST application/json true true',
    'POST application/x-www-form-urlencoded true true',
    'POST text/csv true true',
    'POST multipart/form-data true true',
    'PUT application/json true true',
  ],
  'bodiless, compressed and large responses arrive': {
    seen: [
      [204, 0],
      [200, 0],
      [200, 1000],
      [200, LARGE_BYTES],
      [404, 0],
    ],
    successes: 4,
    failures: 0,
    active: 0,
  },
  'read fires for headers and for a gap in the body, and total for a drip': {
    errors: ['TimeoutError read', 'TimeoutError read', 'TimeoutError total'],
    successes: 0,
    failures: 3,
    active: 0,
  },
  'a signal and a cancelled body end the request, and are no failure': { error: 'AbortError', failures: 0, active: 0 },
  'a small body that nobody reads frees its slot': { successes: 1, failures: 0, active: 0 },
  'a slow reader and a slow upload cause no read timeout, and silence after an upload does': [
    LARGE_BYTES,
    'ab',
    'TimeoutError read',
  ],
  'a 503, a reset and a refused connection are failures, and a bad request is not': ['TypeError', 2, 'fallback', 1],
  'redirects are followed as fetch follows them': {
    seen: [
      ['GET', '', false, true, true],
      ['GET', '', false, true, true],
      ['POST', 'abc', true, true, true],
    ],
    manual: 302,
    errors: ['TypeError', 'TypeError'],
    active: 0,
  },
  'a redirect leaves the origin only if allowed, and without credentials': ['WrongOriginError', false, false, true],
  'many hosts have a breaker each, and their redirects carry no credentials': ['closed', false],
  'the requests of an operation are one call': [['ok', 'ok'], 1],
};

function refusals(runtime) {
  const connects = ['', 'operations.report.', 'operations.report.', '', '', ''].map((path) => `${path}timeout.connect`);
  return [
    ...['tls', 'socketPath', 'proxy', 'http2', 'maxConnectionAge', ...connects].map((option) =>
      expect.stringContaining(`ConfigError: api: ${option} can't work on ${runtime}`),
    ),
    `TypeError: request() is undici's, and can't work on ${runtime}; use fetch`,
    expect.stringContaining(`TypeError: dispatcher would be ignored on ${runtime}`),
    `TypeError: api: dispatcher would be ignored on ${runtime}; leave it out`,
  ];
}

const script =
  (...command) =>
  async (upstreams) => {
    const { stdout, stderr } = await run(...command, JSON.stringify(upstreams));
    return { ...JSON.parse(stdout), log: stderr };
  };

const bundleForNode =
  (...command) =>
  async (upstreams) => {
    await run(tool('esbuild'), 'script.mjs', '--bundle', '--format=esm', '--platform=node', '--outfile=for-node.mjs');
    return script(...command, 'for-node.mjs')(upstreams);
  };

const worker = (compatibilityDate) => async (upstreams) => {
  await bundleWorker(project, 'worker.mjs');
  const started = await startWorker(project, compatibilityDate);
  const seen = await started.ask('/all', JSON.stringify(upstreams));
  return { ...seen, log: started.log };
};

const BUN = [tool('bun'), '--no-install'];
const DENO = [tool('deno'), 'run', '--no-remote', '--no-prompt', '--allow-net=127.0.0.1'];

test.each([
  ['Node.js', 'as installed', script(process.execPath, 'script.mjs')],
  ['Bun', 'as installed', script(...BUN, 'script.mjs')],
  ['Bun', 'bundled for Node.js', bundleForNode(...BUN)],
  ['Deno', 'as installed', script(...DENO, 'script.mjs')],
  // undici is in this bundle, and reads the environment as it loads.
  ['Deno', 'bundled for Node.js', bundleForNode(...DENO, '--allow-env')],
  ['workerd', `as of ${OLDEST}`, worker(OLDEST)],
  ['workerd', 'as of 2026-12-01', worker('2026-12-01')],
])('on %s, %s, calls and requests are guarded, and what cannot work throws', async (runtime, _, runAll) => {
  const isNode = runtime === 'Node.js';
  const seen = await runAll({
    origin: await upstream(),
    other: await upstream(),
    refusing: await refusingOrigin(),
    isNode,
  });
  expect(seen).toEqual({
    scenarios: EXPECTED,
    asGlobalFetch: ['abc', 'abc', 2, 'abc', 'abc', 2],
    nodeOnly: isNode ? [] : refusals(runtime),
    stillOpen: { all: 5, open: 0 },
    log: '',
  });
});
