import { readdirSync, readFileSync, renameSync, statSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { JAVA_CLIENTS, resilience4jFiles } from '../src/targets/resilience4j/outputs/index.ts';
import { faultyUpstream } from '../src/testing/faulty-upstream.ts';
import { shopApplication } from './java/app/application.ts';
import { tuned } from './java/app/tuned.ts';
import { eventually } from './support/servers.ts';

// The generated cache and queue must leak no answer, and lose, double or reorder no write.
// Each test has a dependency of its own in one application, so that their back-offs can pass side by side.

vi.setConfig({ maxConcurrency: 20 });

const shop = shopApplication();
const dependencies = [];

const LIVE = { source: 'LIVE' };
const QUEUED = { source: 'QUEUED' };
const MISS = { error: 'DependencyUnavailableException' };
const HTML = { 'content-type': 'text/html' };
const status = (code) => new Response(null, { status: code, headers: { location: '/login' } });
const page = (text = '\n<!DOCTYPE html><title>Back soon</title>') => new Response(text, { headers: HTML });

/** Declares a test that runs once for each client. `files` are in the queue's folder before the application starts. */
function scenario(title, { fallback = 'queue', clients = JAVA_CLIENTS, settings, files = () => ({}) }, body) {
  for (const client of clients) {
    const dependency = { name: `d${dependencies.length}`, client, fallback, settings, files };
    dependencies.push(dependency);
    test.concurrent(`${client}: ${title}`, () => body(controls(dependency)));
  }
}

/** Starts a dependency's upstream. It applies each request, unless `intercept` answers in its place. */
async function startUpstream(dependency) {
  dependency.applied = [];
  dependency.upstream = await faultyUpstream(async (request) => {
    const response = await dependency.intercept?.(request);
    if (response) return response;
    dependency.applied.push(request.body);
    return { serial: dependency.applied.length };
  });
}

function controls(dependency) {
  const { name, upstream, applied } = dependency;
  const path = (...parts) => join(shop.folder, 'queues', name, ...parts);
  const call = (input, options) => shop.ask('POST', 'call', { name, input, ...options });
  const bodies = (state) => shop.queued(name, state).map(({ json }) => json);
  return {
    upstream,
    applied,
    path,
    call,
    bodies,
    invalidate: (input) => shop.ask('POST', 'invalidate', { name, input }),
    intercept: (handler) => (dependency.intercept = handler),
    /** Queues each `body` or `[body, orderingKey]` while the upstream refuses connections. */
    async backlog(writes) {
      await upstream.fail('down');
      for (const [input, key] of writes.map((each) => [each].flat())) {
        expect(await call(input, key && { key })).toMatchObject(QUEUED);
      }
      await upstream.recover();
    },
    /** Waits for the queue to empty, and gives what it set aside. */
    async drained() {
      await eventually(() => expect(['pending', 'sending', 'pending'].flatMap(bodies)).toEqual([]), 60_000);
      return { refused: bodies('refused'), inDoubt: bodies('in-doubt') };
    },
    /** Sends a write until it goes live. The queue holds a line for a moment after its last file has left. */
    goesLive: (input, options) => eventually(async () => expect(await call(input, options)).toMatchObject(LIVE)),
    /** Moves a state's only file to pending/, as an operator would. */
    replay(state, rename = (file) => file) {
      const [file] = readdirSync(path(state));
      renameSync(path(state, file), path('pending', rename(file)));
    },
  };
}

/** Scope beans that read a thread local or, for WebClient, the Reactor context. */
function scopeBeans(scoped) {
  const beans = scoped.map(({ name, client }) => {
    const scope =
      client === 'webclient'
        ? '() -> reactor.core.publisher.Mono.deferContextual(it -> reactor.core.publisher.Mono.justOrEmpty(it.<String>getOrEmpty("user")))'
        : 'Shop.USER::get';
    return `@Bean ${name.toUpperCase()}Gateway.Scope ${name}Scope() { return ${scope}; }`;
  });
  const text = `package shop;
import org.springframework.context.annotation.*;
@Configuration(proxyBeanMethods = false) class Scopes { ${beans.join('\n')} }`;
  return { file: 'Scopes.java', text };
}

let startUpError;

beforeAll(async () => {
  // The breaker stays closed, so that each pause in these tests is the queue's own.
  const breaker = { slidingWindowSize: 1000, minimumNumberOfCalls: 1000 };
  const instances = dependencies.map(({ name, client, fallback }) => tuned(name, { client, fallback, breaker }));
  const generated = resilience4jFiles(instances, { javaPackage: 'shop' });
  await shop.compile([
    ...generated.filter(({ file }) => !/(Test|Config)\.java$/.test(file)),
    scopeBeans(dependencies.filter(({ fallback, settings }) => fallback === 'stale' && !settings?.staleScope)),
  ]);
  await Promise.all(dependencies.map(startUpstream));
  const configure = (settingsOf) => {
    const client = (each) => ({ url: `${each.upstream.origin}/items`, queueFolder: `queues/${each.name}` });
    shop.configure(
      Object.fromEntries(dependencies.map((each) => [each.name, { ...client(each), ...settingsOf(each) }])),
    );
  };

  configure(() => ({}));
  startUpError = await shop.start('application.yml').then(shop.kill, (error) => error);

  configure(({ settings }) => settings);
  for (const { name, files } of dependencies) {
    for (const [file, text] of Object.entries(files())) {
      const path = shop.write(join('queues', name, file), text);
      // The first format used a file's time as the earliest time to send it.
      const time = new Date(Number(/\d{13}/.exec(file)?.[0] ?? 0));
      utimesSync(path, time, time);
    }
  }
  await shop.start('application.yml');
});

afterAll(async () => {
  await shop.remove();
  await Promise.all(dependencies.map(({ upstream }) => upstream?.close()));
});

describe('the stale cache', () => {
  const [ann, bob] = [{ user: 'ann' }, { user: 'bob' }];

  test('without a scope, the application does not start, and shows both ways to give one', () => {
    expect(startUpError?.message).toMatch(/set clients\.d\d+\.stale-scope=shared/);
    expect(startUpError?.message).toMatch(/@Bean D\d+Gateway\.Scope/);
  });

  scenario(
    'a shared answer is served to everyone',
    { fallback: 'stale', clients: ['feign'], settings: { staleScope: 'shared' } },
    async ({ upstream, call }) => {
      const { value } = await call('1', ann);
      await upstream.fail(503);
      expect(await call('1', bob)).toMatchObject({ source: 'STALE', value });
    },
  );

  scenario('an answer is served only in its own scope', { fallback: 'stale' }, async ({ upstream, call }) => {
    const { value } = await call('1', ann);
    for (const nobody of [{}, { user: '' }]) expect(await call('1', nobody)).toMatchObject(LIVE);
    await upstream.fail(503);
    expect(await call('1', ann)).toMatchObject({ source: 'STALE', value });
    for (const other of [bob, {}, { user: '' }]) expect(await call('1', other)).toMatchObject(MISS);
    expect(await call('n1', { user: 'an' })).toMatchObject(MISS);
  });

  scenario('a denial or invalidate drops an answer, even one in flight', { fallback: 'stale' }, async (cache) => {
    const { call, intercept, invalidate } = cache;
    const duringOutage = (id, user) => {
      intercept(() => status(503));
      return call(id, user);
    };
    for (const drop of [302, 401, 402, 403, 404, 410, 451, 'invalidate']) {
      const id = `${drop}`;
      intercept(undefined);
      for (const user of [ann, bob]) await call(id, user);

      let release;
      intercept(() => new Promise((resolve) => (release = resolve)));
      const inFlight = call(id, ann);
      await eventually(() => expect(release).toBeDefined());
      intercept(() => status(drop));
      await (drop === 'invalidate' ? invalidate(id) : call(id, ann));
      release();
      expect(await inFlight).toMatchObject(LIVE);

      expect([drop, await duringOutage(id, ann)]).toMatchObject([drop, MISS]);
      expect(await duringOutage(id, bob)).toMatchObject(drop === 'invalidate' ? MISS : { source: 'STALE' });
      intercept(undefined);
      const { value } = await call(id, ann);
      expect(await duringOutage(id, ann)).toMatchObject({ source: 'STALE', value });
    }
  });
});

describe('the queue', () => {
  const NOTHING = { refused: [], inDoubt: [] };
  const ONE = { clients: ['restclient'] };
  const numbered = (count) => Array.from({ length: count }, (_, index) => `write ${index}`);
  const refusing = (prefix, code) => (request) => request.body.startsWith(prefix) && status(code);

  const INCIDENTS = [
    ['a redirect to a login page', [() => status(302), () => status(307)], JAVA_CLIENTS],
    ['a maintenance page', [page], JAVA_CLIENTS],
    ['a run of 403 and 404', [() => status(403), () => status(404)], JAVA_CLIENTS],
    ['a run of 400', [() => status(400)], ['feign']],
    ['a run of 421, 425 and 429', [() => status(421), () => status(425), () => status(429)], ['webclient']],
    ['a run of 401', [() => status(401)], ['restclient']],
  ];
  for (const [incident, answers, clients] of INCIDENTS) {
    scenario(`${incident} slows the drain, and every write is delivered afterwards`, { clients }, async (queue) => {
      const times = [];
      queue.intercept(({ body }) => {
        if (body === 'write 0') times.push(performance.now());
        // The incident lasts for three passes over the queue.
        return times.length <= 3 && answers[(times.length - 1) % answers.length]();
      });
      await queue.backlog(numbered(12));
      expect(await queue.drained()).toEqual(NOTHING);
      expect(queue.applied).toEqual(numbered(12));
      expect(times[3] - times[0]).toBeGreaterThan(6900);
      expect(queue.upstream.requests.length).toBeLessThanOrEqual(12 + 9);
    });
  }

  scenario('a run of 5xx puts writes in doubt ever more slowly', { clients: ['feign'] }, async (queue) => {
    const times = [];
    queue.intercept(() => times.push(performance.now()) <= 2 && status(times.length === 1 ? 503 : 303));
    await queue.backlog(numbered(5));
    expect(await queue.drained()).toEqual({ refused: [], inDoubt: numbered(2) });
    expect(queue.applied).toEqual(numbered(5).slice(2));
    expect(times[1] - times[0]).toBeGreaterThan(1900);
    expect(times[2] - times[1]).toBeGreaterThan(9900);
  });

  scenario('a live write waits behind a queued one, unless their ordering keys differ', {}, async (queue) => {
    queue.intercept(refusing('old', 429));
    await queue.backlog([['old a', 'a']]);
    expect(await queue.call('other', { key: 'b' })).toMatchObject(LIVE);
    expect(await queue.call('free', { key: 'any' })).toMatchObject(LIVE);
    expect(await queue.call('new a', { key: 'a' })).toMatchObject(QUEUED);
    expect(await queue.call('no key')).toMatchObject(QUEUED);
    expect(await queue.call('later b', { key: 'b' })).toMatchObject(QUEUED);
    await eventually(() => expect(queue.upstream.requests.length).toBeGreaterThan(3));
    queue.intercept(undefined);
    expect(await queue.drained()).toEqual(NOTHING);
    expect(queue.applied).toEqual(['other', 'free', 'old a', 'new a', 'no key', 'later b']);
    await queue.goesLive('after');
  });

  scenario('bad writes among good ones are set aside, and the good ones keep their order', {}, async (queue) => {
    queue.intercept(refusing('bad', 404));
    await queue.backlog(['a', 'bad 1', 'b', 'bad 2', 'bad 3', 'c', 'bad last']);
    await eventually(() => expect(queue.upstream.requests.at(-1).body).toBe('bad last'));
    await queue.call('d');
    expect(await queue.drained()).toEqual({ refused: ['bad 1', 'bad 2', 'bad 3', 'bad last'], inDoubt: [] });
    expect(queue.applied).toEqual(['a', 'b', 'c', 'd']);
  });

  scenario('a write that is refused once, as an incident ends, gets another try', ONE, async (queue) => {
    queue.intercept(() => queue.upstream.requests.length === 1 && status(403));
    await queue.backlog([
      ['a1', 'a'],
      ['b', 'b'],
      ['a2', 'a'],
    ]);
    expect(await queue.drained()).toEqual(NOTHING);
    expect(queue.applied).toEqual(['b', 'a1', 'a2']);
  });

  scenario('a refused write that is moved back is not sent after a later one, unless forced', {}, async (queue) => {
    const refuse = async (input) => {
      queue.intercept(refusing(input, 422));
      // The pool drops its connection to the stopped upstream once that has been idle for half a second.
      await queue.upstream.fail('down');
      await sleep(600);
      await queue.backlog([[input, 'a']]);
      await eventually(async () => {
        await queue.call('other', { key: 'b' });
        expect(queue.bodies('refused')).toEqual([input]);
      });
      queue.intercept(undefined);
    };
    const replayed = async (rename) => {
      queue.replay('refused', rename);
      await queue.drained();
      return queue.applied.filter((body) => body !== 'other');
    };
    await refuse('first');
    expect(await replayed()).toEqual(['first']);

    await refuse('old');
    await eventually(() => expect(queue.bodies('pending')).toEqual([]));
    await queue.goesLive('other', { key: 'a' });
    expect(await queue.call('new', { key: 'a' })).toMatchObject(LIVE);
    expect(await replayed()).toEqual(['first', 'new']);
    expect(await replayed((file) => file.replace('.overtaken', ''))).toEqual(['first', 'new', 'old']);
  });

  scenario('a web page is no proof of a live write, but a plain ok labelled as HTML is', {}, async (queue) => {
    for (const text of [undefined, '\uFEFF<html lang="en">', '<h1>Maintenance</h1>']) {
      queue.intercept(() => page(text));
      expect(await queue.call('x')).toMatchObject({ error: 'WriteInDoubtException', cause: 'WebPageException' });
    }
    for (const value of ['ok', '<payment id="1"/>', '{"note":"<html>"}']) {
      queue.intercept(() => page(value));
      expect(await queue.call('x')).toMatchObject({ ...LIVE, value });
    }
  });

  scenario(
    'an idempotent write is retried through a 409 until its key expires, and is then in doubt',
    { settings: { idempotent: true, keyLifetime: '5s' } },
    async (queue) => {
      queue.intercept(({ body }) => body === 'slow' && status(queue.upstream.requests.length === 1 ? 504 : 409));
      const start = performance.now();
      expect(await queue.call('slow')).toMatchObject(QUEUED);
      // This one waits for longer than the key's lifetime too, but was never sent.
      expect(await queue.call('behind')).toMatchObject(QUEUED);
      expect(await queue.drained()).toEqual({ refused: [], inDoubt: ['slow'] });
      const sent = queue.upstream.requests.map(({ body }) => body);
      expect(sent.join()).toMatch(/^slow(,slow){1,3},behind$/);
      expect(performance.now() - start).toBeGreaterThan(4900);

      queue.intercept(undefined);
      queue.replay('in-doubt', (file) => file.replace('.overtaken', ''));
      expect(await queue.drained()).toEqual(NOTHING);
      expect(queue.applied).toEqual(['behind', 'slow']);
    },
  );

  scenario(
    'a write that may be applied and finds the queue full is in doubt',
    { ...ONE, settings: { idempotent: true, queueMaxWrites: 0 } },
    async ({ upstream, call }) => {
      await upstream.fail('lost-response');
      expect(await call('x')).toMatchObject({ error: 'WriteInDoubtException' });
    },
  );

  scenario(
    "only the owner can read a queued write, and it is sent with nobody's context",
    { clients: ['restclient', 'webclient'] },
    async ({ upstream, call, path, intercept, drained, goesLive }) => {
      let modes;
      intercept(() => {
        const paths = [path('pending'), path('sending'), path('sending', readdirSync(path('sending'))[0])];
        modes = paths.map((each) => statSync(each).mode & 0o777);
      });
      await upstream.fail('down');
      await call('queued', { user: 'ann' });
      await upstream.recover();
      await drained();
      expect(modes).toEqual([0o700, 0o700, 0o600]);
      intercept(undefined);
      await goesLive('live', { user: 'ann' });
      const users = upstream.requests.map(({ headers }) => headers['x-user']);
      expect([users[0], users.at(-1)]).toEqual(['null', 'ann']);
    },
  );

  // The folder that the first released queue left when it was killed in the middle of a send.
  const FORMAT_1 = JSON.parse(readFileSync('test/java/app/queue-format-1.json', 'utf8'));
  const FORMAT_1_PENDING = Object.entries(FORMAT_1)
    .filter(([file]) => file.startsWith('pending/'))
    .map(([, text]) => JSON.parse(text));
  /** The same folder, as if its writes had been queued this long ago. */
  const format1Aged = (ageMs) =>
    Object.fromEntries(
      Object.entries(FORMAT_1).map(([file, text]) => [
        file.replace(/\d{10}(?=\d{3}-)/, Math.floor((Date.now() - ageMs) / 1000)),
        text,
      ]),
    );
  const HOUR_MS = 3_600_000;

  scenario('files of the first format are sent whole', { files: () => FORMAT_1 }, async (queue) => {
    expect(await queue.drained()).toEqual({ refused: ['refused'], inDoubt: ['in doubt', 'in flight'] });
    const sent = queue.upstream.requests.map(({ headers, body }) => ({
      idempotencyKey: headers['idempotency-key'],
      json: body,
    }));
    expect(sent).toEqual(FORMAT_1_PENDING);
    expect(statSync(queue.path('refused', readdirSync(queue.path('refused'))[0])).mode & 0o777).toBe(0o600);
  });

  scenario(
    'a folder that a crash left half migrated is sent in order',
    {
      ...ONE,
      files: () =>
        Object.fromEntries(
          Object.entries(FORMAT_1).map(([file, text]) => [
            text.includes('second') ? file.replace('.json', '.line-all.json') : file,
            text,
          ]),
        ),
    },
    async ({ drained, applied }) => {
      await drained();
      expect(applied).toEqual(FORMAT_1_PENDING.map(({ json }) => json));
    },
  );

  for (const [hours, outcome, sentCount] of [
    [23, 'sent', 3],
    [25, 'in doubt', 0],
  ]) {
    scenario(
      `idempotent writes of the first format that are ${hours} hours old are ${outcome}`,
      { ...ONE, settings: { idempotent: true }, files: () => format1Aged(hours * HOUR_MS) },
      async ({ drained, applied }) => {
        expect((await drained()).inDoubt).toHaveLength(4 - sentCount);
        expect(applied).toHaveLength(sentCount);
      },
    );
  }

  scenario(
    'after the clock is set back an hour, the old writes are sent, and new ones sort after them',
    { ...ONE, files: () => format1Aged(-HOUR_MS) },
    async (queue) => {
      await queue.drained();
      expect(queue.applied).toHaveLength(2);
      queue.intercept(() => status(429));
      await queue.upstream.fail('down');
      await sleep(600);
      await queue.backlog(['new']);
      const newest = readdirSync(queue.path('in-doubt')).sort().at(-1);
      await eventually(() => expect(readdirSync(queue.path('pending'))[0] > newest).toBe(true));
    },
  );
});
