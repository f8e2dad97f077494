import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect, createServer as createTcpServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { onTestFinished } from 'vitest';
import { httpDependency } from '../../src/http/index.ts';

/** Starts a server on loopback for this test, and keeps count of its connections. */
export async function listen(server, scheme = 'http') {
  const upstream = { sockets: new Set(), connections: 0, requests: [] };
  server.on('connection', (socket) => {
    upstream.connections++;
    upstream.sockets.add(socket.on('error', () => {}).on('close', () => upstream.sockets.delete(socket)));
  });
  server.on('request', ({ url }) => upstream.requests.push(url));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close();
    for (const socket of upstream.sockets) socket.destroy();
  });
  return Object.assign(upstream, { origin: `${scheme}://127.0.0.1:${server.address().port}` });
}

export const BIG = Buffer.alloc(32 * 1024 * 1024, 'x');

export const ROUTES = {
  ok: (response) => response.end('ok'),
  status: (response, code) => response.writeHead(Number(code)).end(`{"status":"${code}"}`),
  slow: (response, ms) => setTimeout(() => response.end('ok'), Number(ms)),
  silent: () => {},
  stall: (response) => response.write('part'),
  drip: (response) => {
    const timer = setInterval(() => response.write('.'), 30);
    response.on('close', () => clearInterval(timer)).flushHeaders();
  },
  hints: (response) => {
    const timer = setInterval(() => response.writeProcessing(), 30);
    response.on('close', () => clearInterval(timer));
  },
  reset: (response) => response.write('part', () => setTimeout(() => response.socket?.resetAndDestroy(), 40)),
  big: (response) => response.end(BIG),
  last: (response, bytes) => response.setHeader('connection', 'close').end(BIG.subarray(0, Number(bytes))),
  redirect: (response, to) => response.writeHead(302, { location: decodeURIComponent(to) }).end(),
  echo: (response) => response.req.pipe(response),
};

/** An upstream whose path names its behaviour, such as /status/503 or /drip. */
export function routedUpstream() {
  return listen(
    createServer((request, response) => {
      const [, route, argument] = request.url.split('?')[0].split('/');
      ROUTES[route](response, argument);
    }),
  );
}

/** The origin of a port that was just ours, that nothing listens on now, and that no other test is given for a minute. */
export async function refusingOrigin() {
  const server = createTcpServer((socket) => socket.end()).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  // A connection that the server ends stays in TIME_WAIT for a minute. Until then Linux gives the port to no server that
  // asks for any free one, while a server that names it can still listen on it.
  await once(connect(port, '127.0.0.1').resume(), 'close');
  await once(server.close(), 'close');
  return `http://127.0.0.1:${port}`;
}

/** A port whose owner never accepts and whose backlog is full, so that the kernel leaves a connect unanswered. */
export async function hangingOrigin() {
  const worker = new Worker(
    `const server = require('node:net').createServer().listen({ port: 0, host: '127.0.0.1', backlog: 1 }, () => {
      require('node:worker_threads').parentPort.postMessage(server.address().port);
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 30000);
    });`,
    { eval: true },
  );
  const [port] = await once(worker, 'message');
  const fillers = Array.from({ length: 4 }, () => connect(port, '127.0.0.1').on('error', () => {}));
  onTestFinished(async () => {
    for (const socket of fillers) socket.destroy();
    await worker.terminate();
  });
  await sleep(50);
  return `http://127.0.0.1:${port}`;
}

/** An HTTP dependency that is closed when the test ends. */
export function client(origin, { timeout, ...options } = {}) {
  const dep = httpDependency('catalog', {
    origin,
    timeout: { connect: '5s', read: '5s', total: '10s', ...timeout },
    ...options,
  });
  onTestFinished(() => dep.close());
  return dep;
}

const fromFetch = (response) => ({
  status: response.status,
  text: () => response.text(),
  drop: () => response.body.cancel(),
});
const fromRequest = ({ statusCode, body }) => ({
  status: statusCode,
  text: () => body.text(),
  drop: () => body.on('error', () => {}).destroy(),
});
const passThrough = (dispatch) => (options, handler) => dispatch(options, handler);

/** Every way to send a request, each giving `{ status, text(), drop() }`. */
export const WAYS = Object.entries({
  fetch: (dep, path, options) => dep.fetch(path, options).then(fromFetch),
  request: (dep, path, options) => dep.request({ path, ...options }).then(fromRequest),
  'built-in fetch on the dispatcher': (dep, path, options) =>
    fetch(dep.origin + path, { ...options, dispatcher: dep.dispatcher }).then(fromFetch),
  'an interceptor on the dispatcher': (dep, path, options) =>
    dep.dispatcher
      .compose(passThrough)
      .request({ origin: dep.origin, method: 'GET', path, ...options })
      .then(fromRequest),
});

/** The error under the TypeError that the built-in fetch wraps everything in. */
export const causeOf = (error) => (error instanceof TypeError && error.cause ? error.cause : error);

/** The same server, behind a proxy that leaves it to `pass` what the client gets of each answer. */
export async function throughProxy(direct, pass) {
  const url = new URL(direct);
  const port = Number(url.port);
  const proxy = createTcpServer({ noDelay: true }, (client) => {
    const real = connect({ port, host: '127.0.0.1', noDelay: true }).on('error', () => {});
    client.on('close', () => real.destroy()).pipe(real);
    real.on('data', (chunk) => pass(chunk, client));
  });
  url.port = new URL((await listen(proxy)).origin).port;
  return url.href;
}

/** Answers with the request that it got, as JSON. `/redirect?to=…&status=…` redirects instead. */
export async function mirror(request, response) {
  const { url, method, headers, httpVersion, socket } = request;
  const { pathname, searchParams } = new URL(url, 'http://any');
  if (pathname.endsWith('/redirect')) {
    response.writeHead(Number(searchParams.get('status') ?? 302), { location: searchParams.get('to') }).end();
    return;
  }
  const body = String(Buffer.concat(await request.toArray()));
  const hasCertificate = socket.getPeerCertificate?.().subject !== undefined;
  response.end(JSON.stringify({ url, method, headers, body, httpVersion, hasCertificate }));
}

export const mirrorUpstream = () => listen(createServer(mirror));

/** What a `mirror` saw of a request that was sent in one of the `WAYS`, or with `fetch`. */
export const seenBy = async (sent) => JSON.parse(await (await sent).text());
