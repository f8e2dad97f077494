import { readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from 'vitest';
import { main } from '../src/cli/main.ts';
import { json, switchgear } from './support/command.ts';
import { scraped } from './support/exporter.mjs';
import { calls, countsOf, reading } from './support/history.ts';
import { startPrometheus } from './support/prometheus-server.mjs';
import { scratchFile, scratchFolder } from './support/scratch.ts';
import { listen, refusingOrigin } from './support/sockets.ts';

// A real Prometheus behind a gateway of the test's own, which asks for credentials or goes wrong.

const CALLS = calls({ seconds: 1200, rate: 2, outages: [[300, 360]] });
const SECRET = 's3cr3t-t0ken';

let server;
beforeAll(async () => {
  // It refuses a query for over 500 samples, as a large one does for over 50 million.
  server = await startPrometheus({ samples: scraped(CALLS), flags: ['--query.max-samples=500'] });
});
afterAll(() => server?.stop());
afterEach(() => vi.unstubAllEnvs());

/** A gateway that passes on each request unless `answer` takes it. It gives its origin, and the requests. */
async function gateway(answer = () => false, edit = (body) => body) {
  const requests = [];
  const { origin } = await listen(
    createServer(async (request, response) => {
      requests.push(request);
      if (answer(request, response, requests.length)) return;
      const { method, headers } = request;
      const body = method === 'POST' ? await text(request) : undefined;
      const options = { method, body, headers: { 'content-type': headers['content-type'] ?? '' } };
      const passed = await fetch(server.url + request.url.replace('/prometheus/', '/'), options);
      response.writeHead(passed.status).end(JSON.stringify(edit(await passed.json(), request)));
    }),
  );
  return { origin, requests };
}

const always = (status, body, headers) => (_, response) => response.writeHead(status, headers).end(body);
const profile = (url, ...flags) => switchgear('profile', ...reading(url), ...flags);
const totalFrom = async (url, ...flags) => (await json('profile', ...reading(url), ...flags)).total;

test('it only reads, under a progress bar, and in chunks that shrink until the server accepts them', async () => {
  const { origin, requests } = await gateway();
  const [shares, out] = [[], []];
  const bar = { show: (label, share) => label === 'Reading' && shares.push(share), clear() {} };
  const terminal = { out: (line) => out.push(line), err() {}, progressBar: () => bar };
  expect(await main(['profile', ...reading(origin), '--json'], terminal)).toBe(0);
  expect(JSON.parse(out[0]).total).toMatchObject(countsOf(CALLS));
  const asked = new Set(
    requests.map(({ method, url }) => `${method} ${url.split('?')[0].replace(/label\/\w+/, 'label')}`),
  );
  expect([...asked].sort()).toEqual(
    ['label/values', 'query', 'query_range', 'series'].map((each) => `GET /api/v1/${each}`),
  );
  expect([shares[0], shares.at(-1), shares]).toEqual([0, 1, shares.toSorted((a, b) => a - b)]);
});

test.each(['/prometheus', '/prometheus/', '/graph?g0.expr=up', '/api/v1/query'])(
  'an address may end in %s',
  async (path) => {
    expect(await totalFrom((await gateway()).origin.replace('http://', '') + path)).toMatchObject(countsOf(CALLS));
  },
);

// Prometheus 2 can't be asked for such names, so the gateway spells them as Prometheus 3 would.
test("names that keep OpenTelemetry's dots are found, and quoted in the queries", async () => {
  const dotted = ['http.client.request.duration', 'server.address', 'http.response.status_code'];
  const plain = (name) => name.replaceAll('.', '_');
  const respell = (request) => {
    const url = new URL(request.url, server.url);
    for (const [key, query] of [...url.searchParams]) {
      if (!/^(?:query|match\[\])$/.test(key)) continue;
      const hidden = dotted.reduce((rest, name) => rest.replaceAll(plain(name), 'absent'), query);
      const unquoted = hidden.replace(/"([\w.]+)"(?=[=!])/g, (_, label) => plain(label));
      url.searchParams.set(
        key,
        unquoted.replace(/__name__=~?"[^"]*"/, (names) => names.replace(/\\*\./g, '_')),
      );
    }
    request.url = plain(url.pathname) + url.search;
  };
  const withDots = (body) =>
    JSON.parse(dotted.reduce((rest, name) => rest.replaceAll(plain(name), name), JSON.stringify(body)));
  const { origin } = await gateway(respell, withDots);
  for (const match of ['job=shop', 'server.address=stock,job=shop', '{job="shop","server.address"="stock"}']) {
    const { dependencies } = await json('profile', ...reading(origin), '--match', match);
    expect(dependencies).toMatchObject([{ name: 'stock', ...countsOf(CALLS) }]);
  }
});

describe('credentials', () => {
  const basic = `Basic ${Buffer.from(`ops:${SECRET}/+`).toString('base64')}`;

  test.each([
    ['a token', () => ({ PROMETHEUS_TOKEN: SECRET }), { authorization: `Bearer ${SECRET}` }],
    [
      "a token's file",
      () => ({ PROMETHEUS_TOKEN_FILE: scratchFile('token', `\ufeff${SECRET}\r\n`) }),
      { authorization: `Bearer ${SECRET}` },
    ],
    [
      'a password',
      () => ({ PROMETHEUS_USERNAME: 'ops', PROMETHEUS_PASSWORD: `${SECRET}/+` }),
      { authorization: basic },
    ],
    [
      'a tenant',
      () => ({ PROMETHEUS_TENANT: `${SECRET}|b` }),
      { 'x-scope-orgid': `${SECRET}|b`, 'thanos-tenant': `${SECRET}|b` },
    ],
  ])('%s goes with every request, and into no output', async (_, variables, headers) => {
    for (const [name, value] of Object.entries(variables())) vi.stubEnv(name, value);
    const [{ origin, requests }, out] = [await gateway(), scratchFolder()];
    const result = await switchgear('tune', ...reading(origin), '--out', out, '--verbose');
    expect(result.code).toBe(0);
    for (const request of requests) expect(request.headers).toMatchObject(headers);
    const files = readdirSync(out).map((name) => readFileSync(join(out, name), 'utf8'));
    expect(JSON.stringify([result, files])).not.toContain(SECRET);
  });

  test('in the address, they are sent, and not shown even if the server repeats them', async () => {
    const echo = ({ headers, url }, response) =>
      response.writeHead(401).end(`refused ${headers.authorization} for ${url.slice(0, 60)}`);
    const { origin, requests } = await gateway(echo);
    const { code, err } = await profile(`${origin.replace('//', `//ops:${SECRET}%2F+@`)}?key=${SECRET}`);
    expect([code, requests[0].headers.authorization]).toEqual([2, basic]);
    expect(err).toContain(`${origin} answered 401 (refused Basic *** for /api/v1/label/__name__/values?key=***`);
    expect(err).toContain('check PROMETHEUS_TOKEN, or PROMETHEUS_USERNAME and PROMETHEUS_PASSWORD');
  });

  test('they do not follow a redirect', async () => {
    vi.stubEnv('PROMETHEUS_TOKEN', SECRET);
    const other = await gateway();
    const { origin } = await gateway(always(302, '', { location: `${other.origin}/login?state=${SECRET}` }));
    expect((await profile(origin)).err).toBe(
      `error: ${origin} redirects to ${other.origin}/login; give that address or, if it is a sign-in page, credentials`,
    );
    expect(other.requests).toEqual([]);
  });

  test.each([
    [{ PROMETHEUS_TOKEN: `${SECRET}\nmore` }, 'PROMETHEUS_TOKEN has a line break'],
    [{ PROMETHEUS_TOKEN_FILE: SECRET }, "the file that PROMETHEUS_TOKEN_FILE names can't be read (ENOENT)"],
    [{ PROMETHEUS_TOKEN: SECRET, PROMETHEUS_USERNAME: 'ops' }, 'give only one kind of credentials'],
    [{ PROMETHEUS_PASSWORD: SECRET }, 'set PROMETHEUS_USERNAME'],
  ])('%j is refused without being shown', async (variables, message) => {
    for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
    const { code, err } = await profile(server.url);
    expect([code, err, err.includes(SECRET)]).toEqual([2, expect.stringContaining(message), false]);
  });

  test.each([
    `ftp://ops:${SECRET}@127.0.0.1`,
    `http://ops:${SECRET}/x@127.0.0.1`,
    `http://127.0.0.1:12/${SECRET}@127.0.0.1`,
  ])('%s is refused without being shown', async (address) => {
    expect((await profile(address)).err).toBe(
      'error: --prometheus needs an address such as http://prometheus:9090; a password goes in PROMETHEUS_PASSWORD',
    );
  });
});

describe('a server', () => {
  const failure = (error) => JSON.stringify({ status: 'error', error });

  test('that is down is named', async () => {
    const origin = await refusingOrigin();
    expect(await profile(origin)).toEqual({
      code: 2,
      out: '',
      err: expect.stringContaining(`${origin} can't be reached (ECONNREFUSED)`),
    });
  });

  test.concurrent.for([
    [
      'is silent',
      () => true,
      'gave no answer within 2 s; check that it is well, or wait longer with --prometheus-timeout',
    ],
    [
      'stalls in a query',
      ({ url }, response) => url.includes('query_range') && response.write('{'),
      'gave no answer within 2 s; read less',
    ],
    ['hangs up', ({ socket }) => socket.destroy(), 'closed the connection before it had answered'],
    ['wants credentials', always(403, '<html>Forbidden</html>'), 'answered 403; set PROMETHEUS_TOKEN'],
    ['is another program', always(200, '<html>Dashboards</html>'), "doesn't answer as Prometheus does"],
    ['has other JSON', always(200, '{"status":"success","data":{}}'), "doesn't answer as Prometheus does"],
    ['has no such path', always(404, 'not found'), 'which for Mimir ends in /prometheus'],
    [
      'is starting',
      always(503, 'Service Unavailable'),
      'answered 503 (Service Unavailable); try again when it is well',
    ],
    [
      'has limits',
      always(422, failure('limit \u001b[31mexceeded')),
      'answered 422 (limit \\u001b[31mexceeded); read less',
    ],
  ])('that $0 gets a clear message', async ([, answer, message], { expect, onTestFinished }) => {
    const own = createServer((request, response) => {
      if (!answer(request, response))
        fetch(server.url + request.url).then(async (passed) => response.end(await passed.text()));
    });
    await new Promise((resolve) => own.listen(0, '127.0.0.1', resolve));
    onTestFinished(() => own.close().closeAllConnections());
    const result = await profile(`127.0.0.1:${own.address().port}`, '--prometheus-timeout', '2s');
    expect(result).toEqual({ code: 2, out: '', err: expect.stringContaining(message) });
  });

  test('that stumbles is asked again', async () => {
    const stumble = (_, response, number) =>
      (number === 3 || number === 12) && response.writeHead(number === 3 ? 429 : 502).end();
    expect(await totalFrom((await gateway(stumble)).origin)).toMatchObject(countsOf(CALLS));
  });

  test('whose answers are partial gives a warning and a verdict of review, while a remark on the query gives neither', async () => {
    const tune = async (warning) => {
      const { origin } = await gateway(undefined, (body) => ({ ...body, warnings: [warning] }));
      const { out, err } = await switchgear('tune', ...reading(origin), '--json');
      return [JSON.parse(out).dependencies[0].verdict.kind, err];
    };
    expect(await tune('store 2 is down')).toEqual([
      'review',
      expect.stringContaining('gave partial answers (store 2 is down)'),
    ]);
    expect(await tune('PromQL info: metric might not be a counter')).toEqual(['apply', '']);
  });
});

test.each([
  [
    ['profile', 'https://ops:secret@prometheus'],
    'error: a log must be a file; for a Prometheus server, put --prometheus',
  ],
  [['profile', '--promethues=https://ops:secret@prometheus'], 'https://***@prometheus'],
  [['profile'], 'give a log, or --prometheus URL'],
  [['profile', 'calls.csv', '--prometheus', 'x'], 'give only one of the two'],
  [['profile', 'calls.csv', '--since', '1d'], '--since goes with --prometheus URL'],
  [['tune', '--since', '1d'], '--since goes with --prometheus URL'],
  [['tune', '--prometheus', 'x', '--p99', '1s'], 'stand in for a log or metrics'],
  [['profile', '--prometheus', 'x', '--status-column', 'code'], 'for metrics, give --status-label'],
])('%j is refused', async (args, message) => {
  expect(await switchgear(...args)).toEqual({ code: 2, out: '', err: expect.stringContaining(message) });
});
