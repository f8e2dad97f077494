import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { appendFileSync, readFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { createServer as createHttp2Server } from 'node:http2';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pinoHttp from 'pino-http';
import { expect, onTestFinished, test } from 'vitest';
import { readLogs } from '../src/tuner/index.ts';
import { switchgear } from './support/command.ts';
import { OUTCOMES } from './support/logs.ts';
import { apache, caddy, haproxy, logged, nginx, send, traefik } from './support/proxies.ts';
import { scratchFile } from './support/scratch.ts';
import { eventually } from './support/servers.ts';
import { listen, refusingOrigin } from './support/sockets.ts';

// Each test sends the same troubles through a real server, and reads the log that it wrote.

const SLOW_MS = 300;
// HAProxy checks that the answer fits the key.
const KEY = 'AAAAAAAAAAAAAAAAAAAAAA==';
const ACCEPT = createHash('sha1').update(`${KEY}258EAFA5-E914-47DA-95CA-C5AB0DC85B11`).digest('base64');
const UPGRADE = `Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: ${ACCEPT}`;
const hostOf = (origin) => new URL(origin).host;

/** An upstream whose path names its behaviour, and the address of one that is down. */
async function upstreams(onRequest = () => {}) {
  const server = createServer((incoming, response) => {
    onRequest(incoming, response);
    const { url } = incoming;
    if (url === '/slow') setTimeout(() => response.end('ok'), SLOW_MS);
    else if (url === '/abandoned') server.emit('abandoned');
    else if (url === '/cached') response.setHeader('cache-control', 'max-age=60').end('ok');
    else if (url.startsWith('/shop.')) response.setHeader('grpc-status', '14').end();
    else if (url !== '/timeout') response.writeHead({ '/missing': 404, '/broken': 503 }[url] ?? 200).end('ok');
  });
  server.on('upgrade', (_, socket) => {
    socket.on('error', () => {}).end(`HTTP/1.1 101 Switching Protocols\r\n${UPGRADE}\r\n\r\n`);
  });
  const { origin } = await listen(server);
  return { server, origin, up: hostOf(origin), down: hostOf(await refusingOrigin()) };
}

/** A gRPC server whose `Early` fails in its headers, and whose other methods fail in their trailers. */
async function grpcUpstream() {
  const server = createHttp2Server().on('stream', (stream, headers) => {
    const start = { ':status': 200, 'content-type': 'application/grpc' };
    stream.on('error', () => {}).resume();
    if (headers[':path'].endsWith('Early'))
      return stream.respond({ ...start, 'grpc-status': '5' }, { endStream: true });
    stream.respond(start, { waitForTrailers: true });
    stream.on('wantTrailers', () => stream.sendTrailers({ 'grpc-status': '14' })).end('x');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return `127.0.0.1:${server.address().port}`;
}

/** Requests these paths, and gives the time before the first. */
async function drive(origin, { server }, paths) {
  const beforeMs = Date.now();
  const visit = async (path) => {
    if (path === '/socket') {
      const upgrading = request(origin + path, {
        agent: false,
        headers: { connection: 'Upgrade', upgrade: 'websocket', 'sec-websocket-key': KEY },
      });
      const [, socket] = await once(upgrading.end(), 'upgrade');
      return socket
        .on('error', () => {})
        .resume()
        .end();
    }
    const caller = new AbortController();
    if (path === '/abandoned') server.once('abandoned', () => sleep(50).then(() => caller.abort()));
    return send(origin + path, { method: path.startsWith('/shop.') ? 'POST' : 'GET', signal: caller.signal });
  };
  await Promise.all(paths.map(visit));
  return beforeMs;
}

/** Each operation's outcomes, and the counts of what was left out. It also checks the slow call's start and duration. */
async function summary(path, beforeMs, options, resolutionMs = 10) {
  const { traces, warnings, skipped } = await readLogs([path], options);
  const outcomes = {};
  for (const { operations, operation, outcome, startMs, durationMs } of traces.values()) {
    outcome.forEach((code, index) => {
      const name = operations[operation[index]];
      outcomes[name] = [outcomes[name], OUTCOMES[code]].filter(Boolean).join();
      if (name !== '/slow') return;
      expect(durationMs[index]).toBeGreaterThan(SLOW_MS - 10);
      expect(startMs[index]).toBeGreaterThan(beforeMs - resolutionMs);
      expect(startMs[index] + durationMs[index]).toBeLessThan(Date.now() + resolutionMs);
    });
  }
  const count = (what) => Number(new RegExp(`left out (\\d+) .*${what}`).exec(warnings.join('\n'))?.[1] ?? 0);
  return {
    outcomes,
    skipped,
    upgraded: count('WebSocket'),
    own: count('no upstream'),
    names: [...traces.keys()].sort(),
  };
}

const USUAL = {
  '/slow': 'success',
  '/missing': 'ignored',
  '/broken': 'failure',
  '/timeout': 'failure',
  '/down': 'failure',
  '/abandoned': 'cancelled',
};
const GRPC = { 'shop.Stock/Early': 'ignored', 'shop.Stock/Late': 'failure' };
const PATHS = [...Object.keys(USUAL), '/socket', '/own'];
const GRPC_PATHS = Object.keys(GRPC).map((method) => `/${method}`);

test('Caddy, as JSON and in its console format', async () => {
  const [upstream, grpc] = [await upstreams(), await grpcUpstream()];
  for (const format of ['json', 'console']) {
    const { origin, log } = await caddy(`log {\nformat ${format}\n}
      handle /own {\nrewrite * /output.log\nfile_server\n}
      handle /down {\nreverse_proxy ${upstream.down}\n}
      handle /shop.* {\nreverse_proxy h2c://${grpc}\n}
      handle /timeout {\nreverse_proxy ${upstream.up} {\ntransport http {\nresponse_header_timeout 100ms\n}\n}\n}
      handle {\nreverse_proxy ${upstream.up}\n}`);
    const beforeMs = await drive(origin, upstream, [...PATHS, ...GRPC_PATHS]);
    await logged(log, /handled request/, 10);
    const expected = { outcomes: { ...USUAL, ...GRPC }, upgraded: 1, own: 1, names: [hostOf(origin)] };
    expect(await summary(log, beforeMs)).toMatchObject(expected);
  }
});

test.each(['common', 'json'])('Traefik, in its format %s', async (format) => {
  const [upstream, grpc] = [await upstreams(), await grpcUpstream()];
  const balancer = (url, more) => ({ loadBalancer: { servers: url ? [{ url }] : [], ...more } });
  const route = (path, service) => ({ rule: `PathPrefix(\`${path}\`)`, service });
  const routes = {
    routers: {
      web: { rule: '!Path(`/unrouted`)', priority: 1, service: 'stock' },
      down: route('/down', 'down'),
      empty: route('/empty', 'empty'),
      timeout: route('/timeout', 'timeout'),
      grpc: route('/shop.', 'grpc'),
      own: route('/own', 'ping@internal'),
    },
    serversTransports: { hasty: { forwardingTimeouts: { responseHeaderTimeout: '100ms' } } },
    services: {
      stock: balancer(upstream.origin),
      down: balancer(`http://${upstream.down}`),
      empty: balancer(),
      timeout: balancer(upstream.origin, { serversTransport: 'hasty' }),
      grpc: balancer(`h2c://${grpc}`),
    },
  };
  const logging = [`format=${format}`, 'addInternals', 'fields.headers.defaultMode=keep'].map(
    (each) => `--accessLog.${each}`,
  );
  const { origin, log } = await traefik(routes, '--ping.manualRouting', '--log.level=INFO', ...logging);
  await eventually(async () => expect((await fetch(`${origin}/own`)).status).toBe(200));
  const beforeMs = await drive(origin, upstream, [...PATHS, ...GRPC_PATHS, '/empty', '/unrouted']);
  await logged(log, /^(?!.*\/own).*HTTP\/1/, 11);
  const probes = readFileSync(log, 'utf8').match(/^.*\/own.*HTTP\/1/gm).length;

  const { names, ...rest } = await summary(log, beforeMs, {}, format === 'json' ? 10 : 1000);
  // The text has no gRPC status, and its reader warns of that.
  const ofGrpc = format === 'json' ? GRPC : { 'shop.Stock/Early': 'success', 'shop.Stock/Late': 'success' };
  expect(rest).toEqual({
    outcomes: { ...USUAL, ...ofGrpc, '/empty': 'failure' },
    skipped: 0,
    upgraded: 1,
    own: 1 + probes,
  });
  expect(names).toContain(format === 'json' ? 'stock@file' : 'web@file');
  expect((await readLogs([log])).warnings.join().includes('no gRPC status')).toBe(format === 'common');
});

test("Apache's durations, in each of their spellings", async () => {
  const upstream = await upstreams();
  const common = String.raw`%h %l %u %t \"%r\" %>s %b`;
  const combined = String.raw`${common} \"%{Referer}i\" \"%{User-Agent}i\"`;
  const untimed = scratchFile('log', '192.0.2.7 - - [14/Mar/2025:13:05:10 +0000] "GET / HTTP/1.1" 200 5\n');
  const [, advice] = /end the LogFormat with (\S+)/.exec((await switchgear('profile', untimed)).err);
  const custom = '%{end:%Y-%m-%dT%H:%M:%S}t.%{end:msec_frac}t %v %p %D %m %U%q %>s';
  const formats = [
    [`${common} %D`, { durationUnit: 'us' }],
    [`%v:%p ${combined} %{ms}T`, { durationUnit: 'ms' }],
    [`${combined} **%T/%D**`, {}],
    [`${combined} ${advice}`, {}],
    [custom, { logFormat: `LogFormat "${custom}" mine` }],
    [String.raw`time:%t\thost:%h\treq:%r\tstatus:%>s\treqtime_microsec:%D\tapptime:%D\tvhost:%v`, {}],
  ];
  const { origin, folder } = await apache(`ProxyPass /down http://${upstream.down}/
    ProxyPass /timeout ${upstream.origin}/timeout timeout=1
    ProxyPass / ${upstream.origin}/ upgrade=websocket
    ${formats.map(([format], index) => `CustomLog ${index}.log "${format}"`).join('\n')}`);
  // Apache doesn't notice that a client has left until it has an answer to send.
  const { '/abandoned': _, ...outcomes } = USUAL;
  const beforeMs = await drive(origin, upstream, [...Object.keys(outcomes), '/socket']);
  await logged(join(folder, `${formats.length - 1}.log`), /GET/, 6);

  const names = [];
  for (const [index, [format, options]] of formats.entries()) {
    const read = await summary(join(folder, `${index}.log`), beforeMs, options, format === custom ? 10 : 1000);
    expect(read, format).toMatchObject({ outcomes, skipped: 0, upgraded: 1 });
    names.push(...read.names);
  }
  expect(names).toEqual(['unknown', 'shop.test', 'unknown', 'unknown', 'shop.test', 'shop.test']);
});

test("nginx's LTSV, with its cache", async () => {
  const upstream = await upstreams();
  const labels =
    'time:$time_local host:$remote_addr req:$request status:$status ua:$http_user_agent reqtime:$request_time';
  const more = 'apptime:$upstream_response_time grpc_status:$upstream_http_grpc_status vhost:$host';
  const { origin, log } = await nginx(
    (folder, address) => `log_format ltsv "${`${labels} ${more}`.replaceAll(' ', '\\t')}";
      access_log ${folder}/ltsv ltsv;
      proxy_cache_path ${folder}/cache keys_zone=answers:1m;
      server {
        listen ${address};
        proxy_http_version 1.1;
        proxy_set_header Upgrade $http_upgrade;
        proxy_set_header Connection upgrade;
        location / { proxy_pass ${upstream.origin}; }
        location /timeout { proxy_pass ${upstream.origin}; proxy_read_timeout 100ms; }
        location /cached { proxy_pass ${upstream.origin}; proxy_cache answers; }
        location /down { proxy_pass http://${upstream.down}; }
        location /own { return 204; }
      }`,
  );
  const beforeMs = await drive(origin, upstream, [...PATHS, '/cached', '/shop.Stock/Late']);
  await send(`${origin}/cached`);
  await logged(log('ltsv'), /HTTP/, 11);
  expect(await summary(log('ltsv'), beforeMs, {}, 1500)).toEqual({
    outcomes: { ...USUAL, '/cached': 'success', 'shop.Stock/Late': 'failure' },
    skipped: 0,
    upgraded: 1,
    own: 2,
    names: ['127.0.0.1'],
  });
});

test("HAProxy's cache, statistics and redirects, and a gRPC status that it captured", async () => {
  const upstream = await upstreams();
  const httplog = '%ci:%cp [%tr] %ft %b/%s %TR/%Tw/%Tc/%Tr/%Ta %ST %B %CC %CS %tsc %ac/%fc/%bc/%sc/%rc %sq/%bq %{+Q}r';
  const { origin, log } = await haproxy(
    (address) => `cache answers
        total-max-size 1
      defaults
        log stdout format raw local0
        mode http
        option dontlognull
        timeout connect 20s
        timeout client 20s
        timeout server 20s
      frontend web
        bind ${address}
        capture response header grpc-status len 2
        log-format "${httplog} grpc_status=%[capture.res.hdr(0)]"
        default_backend stock
      backend stock
        stats uri /stats
        http-request redirect location /a if { path /own }
        http-request cache-use answers
        http-response cache-store answers
        server up ${upstream.up}`,
  );
  const beforeMs = await drive(origin, upstream, ['/slow', '/cached', '/own', '/stats', '/socket', '/shop.Stock/Late']);
  await send(`${origin}/cached`);
  await logged(log, /HTTP\/1/, 7);
  expect(await summary(log, beforeMs)).toMatchObject({
    outcomes: { '/slow': 'success', '/cached': 'success', 'shop.Stock/Late': 'failure' },
    upgraded: 1,
    own: 3,
  });
});

test('pino-http', async () => {
  const log = scratchFile('pino.log', '');
  const logger = pinoHttp({}, { write: (line) => appendFileSync(log, line) });
  const upstream = await upstreams((incoming, response) => {
    logger(incoming, response);
    incoming.log.info('working');
  });
  const { '/timeout': _, '/down': __, ...outcomes } = { ...USUAL, 'shop.Stock/Late': 'failure' };
  const beforeMs = await drive(upstream.origin, upstream, [
    '/slow',
    '/missing',
    '/broken',
    '/abandoned',
    '/shop.Stock/Late',
  ]);
  await logged(log, /responseTime/, 5);
  expect(readFileSync(log, 'utf8')).toContain('request aborted');
  expect(await summary(log, beforeMs)).toEqual({ outcomes, skipped: 0, upgraded: 0, own: 0, names: [upstream.up] });
});
