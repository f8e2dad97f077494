import { dependency } from 'switchgear';
import { httpDependency } from 'switchgear/http';
import { statusFetchHandler } from 'switchgear/status';
import { runAll } from './scenarios.mjs';

const hang = () => new Promise(() => {});
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const describe = (error) => [error.name, error.phase].filter(Boolean).join(' ');

// As in any worker, they are made once, and shared by all requests.
const OPTIONS = {
  quick: { timeout: { total: 100 } },
  queued: { timeout: { total: '20s' }, bulkhead: { max: 1, queue: 10, maxWait: '20s' } },
  single: { timeout: { total: 500 }, bulkhead: { max: 1, queue: 1 } },
  probing: { timeout: { total: 500 }, breaker: { minCalls: 1, probes: 1, cooldown: { initial: 100 } } },
  retrying: { timeout: { total: '2s' }, retry: { attempts: 2, backoff: { initial: 300, max: 300 } } },
  watched: { timeout: { total: 500 }, breaker: { minCalls: 1, cooldown: { initial: '1h', max: '1h' } } },
};
const deps = Object.fromEntries(Object.entries(OPTIONS).map(([name, options]) => [name, dependency(name, options)]));
deps.watched.on('transition', () => {});
const status = statusFetchHandler([deps.quick]);
let api;
let outlived = false;

const WORK = {
  ok: () => 'ok',
  slow: () => sleep(100),
  hang,
  fail: () => Promise.reject(new Error('down')),
  // Only its own request may read a request's body.
  echo: (request) => sleep(50).then(() => request.text()),
};

const ROUTES = {
  all: async (request) => runAll(await request.json()),
  call: (request, name, work) => deps[name].call(() => WORK[work](request), { fallback: describe, idempotent: true }),
  /** Responds while a call is in flight. */
  leave(request, name, work) {
    void ROUTES.call(request, name, work);
    return 'left';
  },
  status: async (request) => (await status(new Request(request.url))).json(),
  stats: (_, name) => deps[name].stats(),
  close: (_, name) => Promise.race([deps[name].close().then(() => 'closed'), sleep(1000).then(() => 'busy')]),
  async fetch(request, path) {
    const origin = await request.text();
    api ??= httpDependency('api', {
      origin,
      timeout: { read: 1000, total: '20s' },
      bulkhead: { max: 2, queue: 20, maxWait: '20s' },
    });
    return api.fetch(`/${path}`).then((response) => response.text(), describe);
  },
  /** The event loop is blocked until a call is long overdue, and another call is made before its timer can fire. */
  async stall() {
    let signal;
    const work = (context) => {
      signal = context.signal;
      return hang();
    };
    const first = deps.single.call(work, { fallback: describe });
    const blockedUntil = performance.now() + 2000;
    while (performance.now() < blockedUntil);
    const second = await deps.single.call(WORK.ok);
    return { first: await first, aborted: signal.aborted, second, cancelled: deps.single.stats().cancelled };
  },
  /** Opens a breaker that has a listener, and sets a timer that fires only if the request outlives its response. */
  background(request) {
    setTimeout(() => {
      outlived = true;
    }, 300);
    return ROUTES.call(request, 'watched', 'fail');
  },
  outlived: () => outlived,
};

export default {
  async fetch(request, _, context) {
    const [, route, ...args] = new URL(request.url).pathname.split('/');
    if (route !== 'abort') return Response.json(await ROUTES[route](request, ...args));
    // Ends the request with its calls in flight, as a limit on time or memory does.
    for (const work of args.slice(1)) void ROUTES.call(request, args[0], work);
    await sleep(1);
    return context.abort();
  },
};
