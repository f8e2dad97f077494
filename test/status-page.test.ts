import { once } from 'node:events';
import { createServer, get } from 'node:http';
import express from 'express';
// The page's script exists only in the build.
import { statusHandler } from 'switchgear/status';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { dependency } from '../src/index.ts';
import { fakeClock } from '../src/testing/index.ts';
import { seriousFindings, startBrowser, startFirefox } from './support/browser.ts';
import { fail, guarded, untilAborted } from './support/calls.ts';
import { fleetOf, redisServer, trip, warnings } from './support/fleets.ts';
import { bothStores, execute, open as openOutbox, service, upstreamOf } from './support/outboxes.ts';
import { eventually, kill, program } from './support/servers.ts';
import { listen } from './support/sockets.ts';
import { repeat, troubledService, watchedService } from './support/watched-service.ts';

const OVERFLOW = 'document.documentElement.scrollWidth - innerWidth';
/** Has the page poll ten times as fast, so that the tests don't wait on it. */
const HURRY = '{ const wait = setTimeout; setTimeout = (then, ms) => wait(then, ms / 10); }';

const named = (name, options) =>
  dependency(name, { timeout: { total: '1s' }, breaker: { minCalls: 4 }, clock: fakeClock(), ...options });
const serve = async (handler) => (await listen(createServer(handler))).origin;

async function failing(dep, count, options) {
  for (let call = 0; call < count; call++) await dep.call(fail, { fallback: null, ...options });
  return dep;
}

let browser;
beforeAll(async () => {
  browser = await startBrowser();
});
afterAll(() => browser?.close());

/** Waits until the text of the first element that a selector finds matches. It works in both browsers. */
const showsIn = (page) => (selector, pattern) =>
  eventually(async () => {
    const text = await page.evaluate(`document.querySelector(${JSON.stringify(selector)}).innerText`);
    expect(text.replace(/\s+/g, ' ')).toMatch(pattern);
  });
const cardOf = (name) => `article[data-key="${name}"]`;

async function open(url, { hurried = true, ...options } = {}) {
  const page = await browser.newPage(options);
  onTestFinished(() => page.close());
  const [errors, requests] = [[], new Set()];
  page.on('console', (message) => errors.push(message.text()));
  page.on('pageerror', (error) => errors.push(error.message));
  page.on('request', (request) => requests.add(request.url()));
  if (hurried) await page.addInitScript(HURRY);
  await page.goto(url);
  return { page, errors, requests, shows: showsIn(page) };
}

/** Puts the focus in one card and a selection in another, and checks that both outlast changes of text and of order. */
async function expectPlaceKept(page) {
  const { deps, handler, run } = watchedService({ a: {}, b: {}, c: {} });
  const shows = showsIn(page);
  await run(1000, { b: (call) => call(() => 1) });
  await page.goto(await serve(handler));
  await shows('main', /^a No calls.* b Well.* answered 4 of 4/);
  await page.focus(`${cardOf('c')} summary`);
  await page.keyboard.press('Enter');
  await page.evaluate(`{
    const text = document.querySelector('${cardOf('b')} .served').firstChild;
    getSelection().setBaseAndExtent(text, 3, text, 18);
    addEventListener('focusout', () => (window.blurred = true));
  }`);
  const place = () =>
    page.evaluate(`[
      document.activeElement.closest('article')?.dataset.key,
      document.activeElement.parentElement.open,
      String(getSelection()),
      Boolean(window.blurred),
    ]`);
  for (const [act, order] of [
    [() => deps.c.force('open'), /^c Forced open.* a No calls.* b Well/],
    [() => failing(deps.b, 20), /^b Breaker open.* c Forced open.* a No calls/],
    [() => deps.c.release(), /^b Breaker open.* a No calls.* c No calls/],
  ]) {
    await act();
    await shows('main', order);
    expect(await place()).toEqual(['c', true, 'the last minute', false]);
  }
}

test('a card that is well tells of slow answers, mistakes and callers who gave up', async () => {
  const { clock, handler, run } = watchedService({ a: {}, eased: {} });
  const mistake = () => Promise.reject({ status: 404 });
  await run(5000, {
    a: (call) => [
      call(() => clock.sleep(600)),
      call(mistake),
      call(untilAborted, { deadline: 10, fallback: undefined }),
    ],
    eased: (call, ms) => call(() => clock.sleep(ms === 0 ? 204 : 190)),
  });
  await clock.advance('1s');
  const { shows } = await open(await serve(handler));
  await shows(cardOf('a'), /^a Well .* 40 of 60 calls: 20 slowly, and 20 as the caller's mistake.* gave up on 20\./);
  // Twice its slowest answer is past its timeout, so no call can be overdue.
  await shows(cardOf('a'), /opens after 10 failures in a row\. /);
  // Its decaying peak has fallen below its mean.
  await shows(cardOf('eased'), /Answers usually take 194 ms\. /);
});

describe('opened on a service that has been in trouble for a while', () => {
  const troubled = troubledService();
  beforeAll(async () => {
    await troubled.thrive(20_000);
    await troubled.suffer(50_000);
  });

  async function expectStory(shows) {
    await shows('header', /11 in trouble, 1 well, 1 with no calls/);
    await shows('nav', /errors Breaker.*bursts Bulkhead refusing calls/);
    await shows(
      cardOf('errors'),
      /^errors Breaker \S+ since [\d:]{8} \(4\d s\) It opened because 10 of 10 calls failed/,
    );
    await shows(
      cardOf('errors'),
      /Fallbacks answered 200\. Incidents [\d:]{8} 4\d s so far 10 of 10.* Refused 1\d\d calls/,
    );
    await shows(`${cardOf('bursts')} figure`, /up to 1,000 in 10 s.* \d\d:\d[05] now 700 answered 4,500 refused$/);
    await shows(
      cardOf('mail'),
      /^mail Well.* usually take 40 ms.* 10 failures in a row, or if 10 calls go unanswered for 440 ms/,
    );
    await shows(`${cardOf('slow')} figure`, /80 answered \d+ answered slowly \(over 200 ms\) \d+ refused/);
    await shows(cardOf('limited'), /It keeps to [\d.]+ calls a second/);
    await shows(cardOf('overloaded'), /It runs \d+ calls at once in place of 100/);
    await shows(cardOf('shadowed'), /Every call failing Shadow.* Would have opened.* Would-be refusals/);
    await shows(cardOf('unused'), /^unused No calls No call has ended since/);
    await shows('main', /^(?!.*(undefined|NaN|null|tenant-))/);
  }

  test.each([
    ['light', 1280],
    ['dark', 390],
  ])('it tells the story, and passes axe-core: %s, %i px wide', async (colorScheme, width) => {
    const options = { colorScheme, viewport: { width, height: 800 }, hurried: false };
    const { page, errors, shows } = await open(await serve(troubled.handler), options);
    await expectStory(shows);
    await page.click(`${cardOf('tenants')} .keys summary`);
    await page.click(`${cardOf('tenants')} .settings summary`);
    expect([await seriousFindings(page), await page.evaluate(OVERFLOW), errors]).toEqual([[], 0, []]);

    // Refusals were 90% of the calls in the last 50 s of 900, up to the step that has just begun.
    const [plot, refused] = await Promise.all(
      ['svg', 'path.refused'].map((part) =>
        page.locator(`${cardOf('bursts')} ${part}`).evaluate((shape) => shape.getBoundingClientRect().toJSON()),
      ),
    );
    expect((refused.left - plot.left) / plot.width).toBeCloseTo(84 / 90);
    expect(refused.width / plot.width).toBeCloseTo(5 / 90);
    expect(refused.height / plot.height).toBeCloseTo(0.9);
    await page.click('nav a:has-text("catalog")');
    expect(await page.textContent(':target h2')).toBe('catalog');

    // On paper it is light, keeps the colours of its legend, and splits no card.
    await page.emulateMedia({ media: 'print' });
    const printed = await page.locator(cardOf('errors')).evaluate((card) => {
      const { backgroundColor, printColorAdjust, breakInside } = getComputedStyle(card);
      return [backgroundColor, printColorAdjust, breakInside];
    });
    expect(printed).toEqual(['rgb(255, 255, 255)', 'exact', 'avoid']);
  });

  test("Firefox tells the same story, and keeps the reader's place", async () => {
    const firefox = await startFirefox();
    onTestFinished(() => firefox.close());
    const page = await firefox.newPage();
    const errors = [];
    page.on('pageerror', (error) => errors.push(error.message));
    await page.setViewport({ width: 390, height: 800 });
    await page.goto(await serve(troubled.handler));
    await expectStory(showsIn(page));
    expect(await page.evaluate(OVERFLOW)).toBeLessThanOrEqual(0);
    await page.evaluateOnNewDocument(HURRY);
    await expectPlaceKept(page);
    expect(errors).toEqual([]);
  });
});

describe('the page', () => {
  test('follows a trip and a recovery, keeps the incident, and asks nobody else', async () => {
    const { dep, clock, trip } = guarded({ breaker: { probes: 1, rampUp: '10s' } });
    const app = express().use('/ops/status', statusHandler([named('mail'), dep], { instance: 'pod-1' }));
    const url = `${await serve(app)}/ops/status?token=1`;
    const { errors, requests, shows } = await open(url);
    await failing(dep, 1);
    await shows('main', /^inventory Last call failed.* needs 4 calls.* 100% 1 of 1, too few opens at 50%/);
    await trip();
    await shows(
      'main',
      /^inventory Breaker open .*4 of 4 calls failed.* probes again in 10 s.*Failures [\d.]+\/s 4 in all/,
    );
    await shows('header', /1 in trouble, 1 with no calls Live at .* from instance pod-1/);
    await clock.advance('10s');
    await shows('main', /^inventory Breaker half-open/);
    await dep.call(() => 1);
    await clock.advance('5s');
    await shows('main', /^inventory Closed again.* Ramping up It admits \d\d% of calls/);
    await clock.advance('1m');
    await dep.call(() => 1);
    await shows('main', /^inventory Well .*Incidents [\d:]{8} for 10 s 4 of 4 calls failed with errors/);
    await shows('#summary', '1 well, 1 with no calls · 1 had an incident in the last hour');
    expect([errors, [...requests]]).toEqual([[], [url, `${url}&format=json`]]);
  });

  test('keeps the focus, the selection and what is unfolded while cards change and move', async () => {
    await expectPlaceKept((await open('about:blank')).page);
  });

  test('with 200 dependencies, the one in trouble is on the first screen of a phone', async () => {
    const { deps, handler } = watchedService(Object.fromEntries(repeat(200, (id) => [`shard-${id}`, {}])));
    await Promise.all(Object.values(deps).map((dep) => dep.call(() => 1)));
    await failing(deps['shard-199'], 10);
    const { page, shows } = await open(await serve(handler), { viewport: { width: 390, height: 700 }, hurried: false });
    await shows('#summary', '1 in trouble, 199 well');
    const { y, height } = await page.locator(`${cardOf('shard-199')} .story`).boundingBox();
    expect(y + height).toBeLessThan(700);
  });

  test('tells a restart from another instance behind a load balancer', async () => {
    /** Starts a real process, and gives its origin. */
    const start = async (force) => {
      const script = `import { createServer } from 'node:http';
        import { dependency } from 'switchgear';
        import { statusHandler } from 'switchgear/status';
        const handler = statusHandler([dependency('db', { timeout: { total: '1s' }, force: ${force} })]);
        const server = createServer(handler).listen(0, '127.0.0.1', () => console.log(server.address().port));`;
      const child = await program(process.execPath, ['--input-type=module', '-e', script], { stdio: 'pipe' });
      const [port] = await once(child.stdout, 'data');
      return { child, origin: `http://127.0.0.1:${Number(port)}` };
    };
    const [first, sibling] = await Promise.all([start("'open'"), start('undefined')]);
    let [backends, turn] = [[first], 0];
    const balancer = await serve((request, response) => {
      const onward = get(backends[turn++ % backends.length].origin + request.url, { headers: request.headers });
      onward.on('response', (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers)));
      onward.on('error', () => response.writeHead(502).end());
    });
    const { page, shows } = await open(balancer);
    await shows('#process', /^This process started at [\d:]{8}, \d+ s ago, and knows nothing from before\.$/);

    backends = [first, sibling];
    await shows('#process', /^(?!.*restarted).*2 instances.* \w{6} 1 in trouble \w{6} 1 with no calls$/);
    await shows('main', /^db Forced open/);
    await page.click('button[aria-pressed=false]');
    await shows('main', /^db No calls/);
    expect(await seriousFindings(page)).toEqual([]);

    await Promise.all([kill(first.child), kill(sibling.child)]);
    await shows('#lost', /HTTP 502/);
    backends = [await start("'closed'")];
    await shows('#process', /^The process restarted at [\d:]{8}.* last reported at [\d:]{8}: 1 with no calls\.$/);
    await shows('main', /^db Forced closed/);
  });

  test('names and keys stay text, and fit a phone', async () => {
    const markup = '</script><img src=x onerror="document.title=1">';
    const dep = named(`${markup}${'w'.repeat(60)}`);
    await failing(dep, 4, { key: `${markup}\u202e${'k'.repeat(100)}` });
    const other = dependency('__proto__', { timeout: { total: '1s' }, clock: fakeClock() });
    await other.call(() => 1, { operation: 'well' });
    await failing(other, 10, { operation: `${markup}\u202e` });
    const origin = await serve(statusHandler([dep, other], { showKeys: true, instance: markup }));
    const { page, errors, shows } = await open(origin, { viewport: { width: 340, height: 700 }, colorScheme: 'dark' });
    await shows('main', /__proto__/);
    expect(await page.locator('h2').allTextContents()).toEqual([dep.name, '__proto__']);
    expect(await page.textContent('td')).toContain(`${markup}\\u202ek`);
    expect(await page.textContent('main')).not.toContain('\u202e');
    expect(await page.textContent('article:last-child .lead')).toContain(markup);
    expect(await page.textContent('#source')).toContain(markup);
    await page.click('.keys summary');
    const overflow = await page.evaluate(OVERFLOW);
    expect([await page.locator('img').count(), overflow, errors]).toEqual([0, 0, []]);
  });

  test('says when it has lost contact and why, and comes back by itself', async () => {
    const live = statusHandler([guarded().dep]);
    let handler = live;
    const { page, errors, shows } = await open(await serve((request, response) => handler(request, response)));
    await shows('main', /inventory No calls/);
    for (const [fault, why] of [
      [() => {}, /no answer came within 5 s/],
      [(request) => request.socket.destroy(), /could not be reached/],
      [(_, response) => response.writeHead(502).end(), /HTTP 502/],
      [(_, response) => response.writeHead(302, { location: '/sign-in' }).end(), /sign in again/],
      [(_, response) => response.end('{}'), /not a status/],
    ]) {
      handler = fault;
      await shows('#lost', why);
      await shows('body', /^Dependencies Last heard \d+ s ago Lost contact with the service.*are not live.*inventory/);
    }
    expect([await page.title(), await page.locator('body.stale').count()]).toEqual(['Lost contact · Dependencies', 1]);
    expect(await seriousFindings(page)).toEqual([]);
    handler = live;
    await shows('body', /^Dependencies 1 with no calls Live at(?!.*Lost contact)/);
    expect(await page.locator('body.stale').count()).toBe(0);
    await page.evaluate('{ const now = Date.now; Date.now = () => now() + 3_600_000; }');
    await eventually(async () => expect(await page.textContent('#lost')).toContain('this page was paused'));
    // Chromium itself logs each request that fails.
    expect(errors.filter((error) => !error.startsWith('Failed to load resource'))).toEqual([]);
  });
});

test('a burst of refusals that opened no breaker is still told once it is over, and its card goes first', async () => {
  const { clock, handler, run } = watchedService({ calm: {}, burst: { bulkhead: { max: 5 } } });
  await run(250, { burst: (call) => repeat(20, () => call(() => clock.sleep(5))) });
  await run(120_000, { calm: (call) => call(() => 1), burst: (call) => call(() => 1) });
  const { shows } = await open(await serve(handler));
  await shows('main', /^burst Well.* In the last 15 minutes it refused 15 calls, most recently at about [\d:]{8}\./);
  await shows(cardOf('calm'), /^(?!.*most recently)/);
});

describe('with a real store', () => {
  const { stores, server } = bothStores();
  /** Makes each store fail, and gives the function that mends it. */
  const BREAK = {
    async SQLite(place) {
      await execute(place, 'ALTER TABLE switchgear_outbox RENAME TO mislaid');
      return () => execute(place, 'ALTER TABLE mislaid RENAME TO switchgear_outbox');
    },
    async PostgreSQL() {
      await server().crash();
      return () => server().start();
    },
  };

  test.each(stores)('an outbox on %s shows its writes, and its store going down', async (kind, newPlace) => {
    warnings();
    const upstream = await upstreamOf(({ body }) => new Response('{}', { status: body === '"lost"' ? 500 : 200 }));
    const place = await newPlace();
    const outbox = openOutbox(place);
    const { payments, charge } = service(upstream.origin, outbox);
    const { errors, shows } = await open(await serve(statusHandler([payments])));
    await shows('main', /^payments No calls.* Queued writes 0 0 in doubt 0 dead/);
    payments.force('open');
    await Promise.all([charge('first'), charge('lost')]);
    await shows(
      'main',
      /^payments Forced open.* 2 writes queued since [\d:]{8}.* Fallbacks answered 2\..* Queued writes 2 oldest/,
    );

    const mend = await BREAK[kind](place);
    await shows('main', /Outbox unreadable since [\d:]{8} \(\d+ s\) Its store failed.* Queued writes Unknown/);
    await mend();
    await shows('main', /^(?!.*unreadable).* 2 writes queued/);
    payments.release();
    await shows('main', /^payments 1 write to decide 1 in doubt: .* Queued writes 0 1 in doubt 0 dead/);
    await shows('main', /^(?!.*(lost|postgres:|outbox\.db))/);
    expect(errors).toEqual([]);
  });

  test("a fleet on Redis shows its votes, the others' decision, and Redis going down", async () => {
    warnings();
    const redis = await redisServer();
    const [own, ...others] = await fleetOf(3, redis);
    const { errors, shows } = await open(await serve(statusHandler([own])));
    await shows('main', /^catalog No calls.* Fleet 3 instances 0 voting to open/);
    await redis.kill();
    await shows('main', /^catalog Fleet out of touch since [\d:]{8} \(\d+ s\) Redis is down.* Fleet Alone/);
    await redis.start();
    await shows('main', /^catalog No calls.* Fleet 3 instances/);
    await trip(others);
    await shows('main', /^catalog Breaker open .* because the fleet had voted to open.* 2 voting to open/);
    expect(errors).toEqual([]);
  });
});
