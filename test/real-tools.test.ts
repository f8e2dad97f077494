import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { UndiciInstrumentation } from '@opentelemetry/instrumentation-undici';
import { BatchSpanProcessor, NodeTracerProvider } from '@opentelemetry/sdk-trace-node';
import { describe, expect, onTestFinished, test } from 'vitest';
import { readLogs } from '../src/tuner/index.ts';
import { switchgear } from './support/command.ts';
import { lines, OUTCOMES } from './support/logs.ts';
import { haproxy, logged, nginx, send } from './support/proxies.ts';
import { scratchFile } from './support/scratch.ts';
import { listen, refusingOrigin, routedUpstream } from './support/sockets.ts';

// Each test reads a log that the real tool has just written.

const hostOf = (origin) => new URL(origin).host;
const soon = () => ({ signal: AbortSignal.timeout(200) });

/** Each dependency's calls, in order. */
async function callsIn(path, options) {
  const { traces, skipped } = await readLogs([path], options);
  expect(skipped).toBe(0);
  const callsOf = ({ startMs, durationMs, outcome }) =>
    Array.from(startMs, (ms, i) => ({ startMs: ms, durationMs: durationMs[i], outcome: OUTCOMES[outcome[i]] }));
  return Object.fromEntries([...traces].map(([name, trace]) => [name, callsOf(trace)]));
}

const outcomesIn = (calls) =>
  Object.fromEntries(Object.entries(calls).map(([name, each]) => [name, each.map(({ outcome }) => outcome)]));

/** Sends a request that takes 300 ms, and gives the check that a call is that request. */
async function slowCall(origin, sender = send) {
  const before = Date.now();
  await sender(`${origin}/slow/300?token=secret`);
  const after = Date.now();
  return ({ startMs, durationMs }) => {
    expect(durationMs).toBeGreaterThan(290);
    expect(startMs).toBeGreaterThan(before - 100);
    expect(startMs + durationMs).toBeLessThan(after + 100);
  };
}

describe('nginx', () => {
  async function proxy(logs) {
    const [up, down] = [hostOf((await routedUpstream()).origin), hostOf(await refusingOrigin())];
    const server = await nginx(
      (folder, address) => `${logs(folder)}
        upstream stock { server ${up} max_fails=0; }
        upstream retried { server ${down} max_fails=0; server ${up} backup; }
        upstream gone { server ${down}; server ${down}; }
        server {
          listen ${address};
          proxy_read_timeout 1s;
          location / { proxy_pass http://stock; }
          location /retried { proxy_pass http://retried/ok; }
          location /gone { proxy_pass http://gone; }
          location /rescued { proxy_pass http://${down}; error_page 502 = /ok; }
          location /own { return 204; }
        }`,
    );
    return { ...server, up, down };
  }

  test('the combined log is refused with lines that make a log which needs no flag', async () => {
    const plain = await proxy((folder) => `access_log ${folder}/access.log;`);
    await send(`${plain.origin}/ok`);
    await logged(plain.log('access.log'), /GET/, 1);
    const { code, err } = await switchgear('profile', plain.log('access.log'));
    expect([code, err]).toEqual([2, expect.stringContaining('has no durations')]);

    const [advice] = /log_format .* timed;/.exec(err);
    const { origin, log, up, down } = await proxy((folder) => advice.replace('/var/log/nginx', folder));
    const isSlowCall = await slowCall(origin);
    const paths = ['/status/404', '/status/503', '/silent', '/rescued', '/reset', '/retried', '/gone', '/gone', '/own'];
    for (const path of paths) await send(origin + path);
    await send(`${origin}/silent`, soon());
    await logged(log('timed.log'), /GET/, 11);

    const calls = await callsIn(log('timed.log'));
    isSlowCall(calls.stock[0]);
    // nginx logs a body that broke off with the status that it had sent, and nothing else.
    const [rescued, brokenBody] = ['success', 'success'];
    const { stock, ...others } = outcomesIn(calls);
    expect(stock.toSorted()).toEqual(
      ['success', 'ignored', 'failure', 'failure', rescued, brokenBody, 'cancelled'].sort(),
    );
    expect(others).toEqual({ retried: ['success'], gone: ['failure', 'failure'] });
    expect(calls.stock.filter(({ durationMs }) => durationMs > 990)).toMatchObject([{ outcome: 'failure' }]);

    const byServer = outcomesIn(await callsIn(log('timed.log'), { dependencyColumn: 'upstream_addr' }));
    expect([byServer[down], byServer[up].length, byServer.gone]).toEqual([Array(4).fill('failure'), 8, ['failure']]);

    const mixed = scratchFile('both.log', ['error.log', 'timed.log'].map((name) => readFileSync(log(name))).join(''));
    expect(await callsIn(mixed)).toEqual(calls);
  });

  test('a custom format, JSON and the format of ingress-nginx give the same calls', async () => {
    const logFormat = `log_format mine '$msec\\t$request [$status] '
      "via $proxy_host: $upstream_addr $upstream_status $upstream_response_time \\"$http_user_agent\\" $request_time";`;
    const keys = ['time_iso8601', 'request', 'status', 'request_time', 'upstream_response_time', 'proxy_host'];
    const { origin, log } = await proxy(
      (folder) => `${logFormat}
        log_format json escape=json '{${keys.map((key) => `"${key}":"$${key}"`)}}';
        log_format ingress '$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent "$http_referer" '
          '"$http_user_agent" $request_length $request_time [$proxy_host] [] $upstream_addr $upstream_response_length '
          '$upstream_response_time $upstream_status $request_id';
        ${['mine', 'json', 'ingress'].map((name) => `access_log ${folder}/${name} ${name};`).join(' ')}`,
    );
    const isSlowCall = await slowCall(origin);
    for (const path of ['/retried', '/gone', '/own'])
      await send(origin + path, { method: 'PUT', headers: { 'user-agent': 'a "b" c' } });
    await logged(log('ingress'), /HTTP/, 4);

    const calls = await callsIn(log('mine'), { logFormat });
    isSlowCall(calls.stock[0]);
    expect(outcomesIn(calls)).toEqual({ stock: ['success'], retried: ['success'], gone: ['failure'] });
    for (const name of ['json', 'ingress']) {
      const same = await callsIn(log(name));
      expect([outcomesIn(same), same.stock[0].durationMs]).toEqual([outcomesIn(calls), calls.stock[0].durationMs]);
      expect(Math.abs(same.stock[0].startMs - calls.stock[0].startMs)).toBeLessThan(1100);
    }
  });
});

describe('HAProxy', () => {
  const config = (address, defaults, rest) => `
    defaults
      log stdout format ${defaults}
      option dontlognull
      timeout connect 1s
      timeout client 5s
      timeout server 1s
    frontend web
      bind ${address}
      ${rest}`;

  test('a log without httplog is refused with the line that makes one which needs no flag', async () => {
    const [up, down] = [hostOf((await routedUpstream()).origin), hostOf(await refusingOrigin())];
    const routes = `
        http-request deny if { path /denied }
        use_backend %[path,field(2,/)] if { path_beg /gone /empty }
        use_backend retried if { path /ok }
        default_backend stock
      backend stock
        server up ${up}
      backend retried
        option redispatch 1
        server down ${down}
        server up ${up}
      backend gone
        retries 0
        server down ${down}
      backend empty`;
    const plain = await haproxy((address) => config(address, 'raw local0\nmode http', routes));
    await send(`${plain.origin}/status/200`);
    await logged(plain.log, /Connect/, 1);
    const { code, err } = await switchgear('profile', plain.log);
    expect([code, err]).toEqual([2, expect.stringContaining('has no durations')]);

    const [, advice] = /add "(.*?)"/.exec(err);
    const { origin, log } = await haproxy((address) => config(address, `rfc3164 local0\nmode http\n${advice}`, routes));
    const isSlowCall = await slowCall(origin);
    for (const path of ['/status/404', '/silent', '/reset', '/stall', '/ok', '/gone', '/empty', '/denied'])
      await send(origin + path);
    await send(`${origin}/drip`, soon());
    await logged(log, /GET/, 10);

    const calls = await callsIn(log);
    isSlowCall(calls.stock[0]);
    const { stock, ...others } = outcomesIn(calls);
    expect([stock[0], stock.slice(1, 3).sort(), stock.slice(3)]).toEqual([
      'success',
      ['failure', 'ignored'],
      ['failure', 'failure', 'success'],
    ]);
    expect(others).toEqual({ retried: ['success'], gone: ['failure'], empty: ['failure'] });
  });

  test('a client that gives up has cancelled its call', async () => {
    const up = hostOf((await routedUpstream()).origin);
    const defaults = 'rfc5424 local0\nmode http\noption httplog\noption abortonclose';
    const { origin, log } = await haproxy((address) =>
      config(address, defaults, `default_backend stock\nbackend stock\nserver up ${up}`),
    );
    await send(`${origin}/silent`, soon());
    await logged(log, /GET/, 1);
    expect(outcomesIn(await callsIn(log))).toEqual({ stock: ['cancelled'] });
  });

  test('a TCP log has a call for each connection', async () => {
    const up = hostOf((await routedUpstream()).origin);
    const routes = `tcp-request inspect-delay 1s\ntcp-request content reject unless HTTP\ndefault_backend stock\nbackend stock\nserver up ${up}`;
    const { origin, log } = await haproxy((address) => config(address, 'raw local0\nmode tcp\noption tcplog', routes));
    const isSlowCall = await slowCall(origin);
    await send(`${origin}/silent`);
    await logged(log, /stock\/up/, 2);
    const calls = await callsIn(log);
    isSlowCall(calls.stock[0]);
    expect(outcomesIn(calls)).toEqual({ stock: ['success', 'failure'] });
  });
});

test("the OpenTelemetry SDK's spans of fetch are read as its exporter sent them", async () => {
  const exports = [];
  const receiver = await listen(
    createServer(async (request, response) => {
      exports.push(await text(request));
      response.end('{}');
    }),
  );
  const exporter = new OTLPTraceExporter({ url: `${receiver.origin}/v1/traces` });
  const provider = new NodeTracerProvider({
    spanProcessors: [new BatchSpanProcessor(exporter, { maxExportBatchSize: 4 })],
  });
  const instrumentation = new UndiciInstrumentation();
  instrumentation.setTracerProvider(provider);
  onTestFinished(() => instrumentation.disable());

  const [{ origin }, down] = [await routedUpstream(), await refusingOrigin()];
  const get = (url, options) =>
    fetch(url, options)
      .then((response) => response.text())
      .catch(() => {});
  const isSlowCall = await slowCall(origin, get);
  for (const path of ['/status/404', '/status/503', '/reset']) await get(origin + path);
  const caller = new AbortController();
  setTimeout(() => caller.abort(), 100);
  await get(`${origin}/silent`, { signal: caller.signal });
  await get(down, { method: 'POST' });
  provider.getTracer('shop').startSpan('not a call').end();
  await provider.shutdown();

  const log = scratchFile('traces.jsonl', lines(...exports));
  const calls = await callsIn(log);
  isSlowCall(calls[hostOf(origin)][0]);
  expect([exports.length, outcomesIn(calls)[hostOf(origin)].toSorted(), outcomesIn(calls)[hostOf(down)]]).toEqual([
    2,
    ['cancelled', 'failure', 'failure', 'ignored', 'success'],
    ['failure'],
  ]);
  expect((await readLogs([log])).traces.get(hostOf(down)).usage).toEqual({ reads: 0, writes: 1, http: 1, other: 0 });
});
