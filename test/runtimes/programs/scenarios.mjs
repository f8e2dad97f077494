// What every runtime runs. Each scenario is given two upstreams, and returns what it saw.
import { AsyncLocalStorage } from 'node:async_hooks';
import { dependency, stale, unavailable } from 'switchgear';
import { httpDependencies, httpDependency } from 'switchgear/http';

const hang = () => new Promise(() => {});
const fail = () => Promise.reject(new Error('down'));
const sleep = (ms, value) => new Promise((resolve) => setTimeout(() => resolve(value), ms));
const describe = (error) => [error.name, error.phase].filter(Boolean).join(' ');
const failureOf = (promise) => promise.then(() => 'no error', describe);
const messageOf = async (work) => {
  try {
    return `no error: ${await work()}`;
  } catch (error) {
    return `${error.name}: ${error.message}`;
  }
};
const PATIENT = { read: '20s', total: '20s' };
const http = (origin, options) => httpDependency('api', { origin, timeout: PATIENT, ...options });
const counts = (dep) => {
  const { successes, failures, bulkhead } = dep.stats();
  return { successes, failures, active: bulkhead.active };
};
const until = async (isDone) => {
  for (let waits = 0; waits < 250 && !isDone(); waits++) await sleep(20);
};
const post = async (dep, path, options) => (await dep.fetch(path, { method: 'POST', ...options })).json();

function slowUpload(parts, gapMs) {
  const pull = async (controller) => {
    await sleep(gapMs);
    if (parts.length === 0) controller.close();
    else controller.enqueue(new TextEncoder().encode(await parts.shift()()));
  };
  return { body: new ReadableStream({ pull }, { highWaterMark: 0 }), duplex: 'half' };
}

const scenarios = {
  async 'timeouts fire call after call, and abort the signal'() {
    const dep = dependency('db', { timeout: { total: 50 } });
    const aborts = [];
    const work = ({ signal }) => new Promise(() => signal.addEventListener('abort', () => aborts.push(signal.reason)));
    const errors = [await failureOf(dep.call(work)), await failureOf(dep.call(work))];
    return { errors, aborts: aborts.map(describe), status: unavailable(aborts[0]).status };
  },

  async 'the breaker opens, refuses, probes and closes'() {
    const dep = dependency('db', { timeout: { total: '20s' }, breaker: { mode: 'auto', cooldown: { initial: 300 } } });
    const heard = [];
    dep.on('transition', ({ to }) => heard.push(to));
    while (dep.state === 'closed') await dep.call(fail, { fallback: 0 });
    const refusal = await failureOf(dep.call(() => 1));
    await until(() => heard.length > 1);
    for (let probes = 0; probes < 3; probes++) await dep.call(() => 1);
    return { refusal, heard };
  },

  async 'the bulkhead queues, keeps async contexts apart, and refuses the rest'() {
    const dep = dependency('db', { timeout: { total: '20s' }, bulkhead: { max: 1, queue: 2, maxWait: '10s' } });
    const storage = new AsyncLocalStorage();
    const call = () => dep.call(() => sleep(20, storage.getStore()), { fallback: describe });
    return Promise.all(['a', 'b', 'c', 'd'].map((caller) => storage.run(caller, call)));
  },

  async 'a retry has the same idempotency key'() {
    const dep = dependency('db', { timeout: { total: '20s' }, retry: { attempts: 3 } });
    const keys = [];
    await dep.call(({ idempotencyKey }) => (keys.push(idempotencyKey) < 3 ? fail() : 1), { idempotent: true });
    return [keys.length, new Set(keys).size];
  },

  async 'a signal cancels, and a stale value answers'() {
    const dep = dependency('db', { timeout: { total: '20s' } });
    const controller = new AbortController();
    const cancelled = failureOf(dep.call(hang, { signal: controller.signal }));
    controller.abort();
    const answers = [() => ({ price: 1 }), fail];
    const fallback = stale({ maxAge: '1m', scope: 'shared' });
    const price = dep.operation('price', () => answers.shift()(), { fallback });
    return [await cancelled, await price(), await price()];
  },

  async 'a stream gives many items, and times out in a gap'() {
    const dep = dependency('llm', { timeout: { read: 1000, total: '20s' } });
    let items = 0;
    const read = async () => {
      const stream = dep.stream(async function* () {
        // More than the timers that workerd lets one request have.
        for (let i = 0; i < 11_000; i++) yield i;
        await hang();
      });
      for await (const _ of stream) items++;
    };
    return [await failureOf(read()), items];
  },

  async 'fetch sends a request, and gives the whole response'({ origin }) {
    const dep = httpDependency('api', { baseUrl: `${origin}/see`, timeout: PATIENT, headers: { 'x-key': 'k' } });
    const response = await dep.fetch('/a?b=c#d', { headers: { 'x-own': 'o' } });
    const { url, headers } = await response.clone().json();
    await response.text();
    return {
      seen: [url, headers['x-key'], headers['x-own']],
      response: [response instanceof Response, response.url === `${origin}/see/a?b=c`, response.redirected],
      cookies: response.headers.getSetCookie(),
      ...counts(dep),
    };
  },

  async 'each kind of body is sent with its length and its type'({ origin }) {
    const dep = http(origin, { headers: { 'content-type': 'application/json' } });
    const form = new FormData();
    form.set('a', 'b');
    const bodies = ['{}', new URLSearchParams('a=b'), new Blob(['abc'], { type: 'text/csv' }), form];
    const seen = await Promise.all(bodies.map((body) => post(dep, '/see', { body })));
    const request = new Request(`${origin}/see`, { method: 'PUT', body: new Uint8Array([65]) });
    seen.push(await (await dep.fetch(request)).json());
    return seen.map(({ method, headers, body }) => {
      const [type, boundary = ''] = headers['content-type'].split(/;\s*(?:boundary=(.*)|.*)/);
      return [method, type, Number(headers['content-length']) === body.length, body.includes(boundary)].join(' ');
    });
  },

  async 'bodiless, compressed and large responses arrive'({ origin }) {
    const dep = http(origin);
    const seen = [];
    for (const [path, method] of [['/status/204'], ['/ok', 'HEAD'], ['/gzip'], ['/large'], ['/status/404']]) {
      const response = await dep.fetch(path, { method });
      seen.push([response.status, (await response.text()).length]);
    }
    return { seen, ...counts(dep) };
  },

  async 'read fires for headers and for a gap in the body, and total for a drip'({ origin }) {
    const dep = http(origin, { timeout: { connect: '1s', read: 1000, total: 3000 } });
    const read = async (path) => (await dep.fetch(path)).text();
    const errors = await Promise.all(['/silent', '/stall', '/drip'].map((path) => failureOf(read(`${path}?cut`))));
    return { errors, ...counts(dep) };
  },

  async 'a signal and a cancelled body end the request, and are no failure'({ origin }) {
    const dep = http(origin);
    const controller = new AbortController();
    const text = failureOf((await dep.fetch('/drip?cut', { signal: controller.signal })).text());
    controller.abort();
    await (await dep.fetch('/drip?cut')).body.cancel();
    const { failures, active } = counts(dep);
    return { error: await text, failures, active };
  },

  async 'a small body that nobody reads frees its slot'({ origin }) {
    const dep = http(origin);
    await dep.fetch('/ok');
    await until(() => counts(dep).active === 0);
    return counts(dep);
  },

  async 'a slow reader and a slow upload cause no read timeout, and silence after an upload does'({ origin }) {
    const dep = http(origin, { timeout: { read: 1000, total: '20s' } });
    const slowly = async (response) => (await sleep(1500, response)).text();
    const [text, { body }, silent] = await Promise.all([
      dep.fetch('/large').then(slowly),
      post(dep, '/see', slowUpload([() => 'a', () => sleep(1500, 'b')], 10)),
      failureOf(post(dep, '/silent', slowUpload([() => 'a'], 10))),
    ]);
    return [text.length, body, silent];
  },

  async 'a 503, a reset and a refused connection are failures, and a bad request is not'({ origin, refusing }) {
    const [dep, down] = [http(origin), http(refusing)];
    await (await dep.fetch('/status/503')).text();
    await failureOf(dep.fetch('/reset').then((response) => response.text()));
    await failureOf(post(dep, '/see', slowUpload([fail], 10)));
    const invalid = await failureOf(dep.fetch('/ok', { headers: { 'no spaces': '1' } }));
    return [invalid, counts(dep).failures, await down.fetch('/', { fallback: 'fallback' }), counts(down).failures];
  },

  async 'redirects are followed as fetch follows them'({ origin }) {
    const dep = http(origin);
    const seen = [];
    for (const status of [302, 303, 307]) {
      const response = await dep.fetch(`/redirect/${status}?/see`, { method: 'POST', body: 'abc' });
      const { method, body, headers } = await response.json();
      seen.push([method, body, 'content-length' in headers, response.redirected, response.url === `${origin}/see`]);
    }
    const manual = await dep.fetch('/redirect/302?/see', { redirect: 'manual' });
    await manual.text();
    const errors = [dep.fetch('/redirect/302?/see', { redirect: 'error' }), dep.fetch('/loop')].map(failureOf);
    return { seen, manual: manual.status, errors: await Promise.all(errors), active: counts(dep).active };
  },

  async 'a redirect leaves the origin only if allowed, and without credentials'({ origin, other }) {
    const path = `/redirect/302?${other}/see`;
    const secret = { headers: { authorization: 'own', range: 'bytes=0-' } };
    const allowing = http(origin, { headers: { 'x-key': 'k' }, redirects: { allow: [other] } });
    const { headers } = await (await allowing.fetch(path, secret)).json();
    return [
      await failureOf(http(origin).fetch(path)),
      ...['authorization', 'x-key', 'range'].map((name) => name in headers),
    ];
  },

  async 'many hosts have a breaker each, and their redirects carry no credentials'({ origin, other, refusing }) {
    const hooks = httpDependencies('hooks', { timeout: PATIENT });
    while (hooks.stateOf(refusing) === 'closed') await hooks.fetch(refusing, { fallback: 0 });
    const response = await hooks.fetch(`${origin}/redirect/302?${other}/see`, { headers: { authorization: 'own' } });
    return [hooks.stateOf(origin), 'authorization' in (await response.json()).headers];
  },

  async 'the requests of an operation are one call'({ origin }) {
    const dep = http(origin);
    const both = dep.operation('both', ({ fetch }) =>
      Promise.all([fetch('/ok'), dep.fetch('/ok')].map(async (response) => (await response).text())),
    );
    return [await both(), dep.stats().calls];
  },
};

/** It changes a global, so it runs with no other scenario. */
async function asGlobalFetch({ origin }) {
  const original = globalThis.fetch;
  const seen = [];
  for (const dep of [http(origin), httpDependencies('all', { timeout: PATIENT })]) {
    for (const replacement of [dep.fetch, (input, init) => dep.fetch(input, init)]) {
      globalThis.fetch = replacement;
      seen.push((await (await fetch(`${origin}/see`, { method: 'POST', body: 'abc' })).json()).body);
      globalThis.fetch = original;
    }
    seen.push(dep.stats().calls);
  }
  return seen;
}

/** The message of each thing that only Node.js can do. */
function nodeOnly({ origin }) {
  const connect = { timeout: { connect: '1s' } };
  const options = { tls: {}, socketPath: '/absent', proxy: origin, http2: true, maxConnectionAge: '1m' };
  const uses = [
    ...Object.entries(options).map(
      ([name, value]) =>
        () =>
          http(origin, { [name]: value }),
    ),
    () => http(origin, { timeout: { ...PATIENT, connect: '1s' } }),
    () => http(origin, { operations: { report: connect } }),
    () => http(origin).operation('report', hang, connect),
    () => http(origin).configure(connect),
    () => httpDependencies('api', { timeout: { ...PATIENT, connect: '1s' } }),
    () => httpDependencies('api', { timeout: PATIENT }).configure(connect),
    () => http(origin).request({ path: '/ok', fallback: 'hidden' }),
    () => http(origin).dispatcher,
    () => http(origin).fetch('/ok', { dispatcher: {}, fallback: 'hidden' }),
  ];
  return Promise.all(uses.map(messageOf));
}

/** Runs everything, and gives what was seen. */
export async function runAll(upstreams) {
  const run = async ([name, scenario]) => [name, await scenario(upstreams).catch((error) => error.stack)];
  return {
    scenarios: Object.fromEntries(await Promise.all(Object.entries(scenarios).map(run))),
    asGlobalFetch: await asGlobalFetch(upstreams),
    nodeOnly: upstreams.isNode ? [] : await nodeOnly(upstreams),
    // Asked from here, because the end of the process or the request would close every socket anyway.
    stillOpen: await (await fetch(`${upstreams.origin}/still-open`)).json(),
  };
}
