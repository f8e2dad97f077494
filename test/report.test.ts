import { appendFileSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { seriousFindings, startBrowser, startFirefox } from './support/browser.ts';
import { json, switchgear } from './support/command.ts';
import { scraped } from './support/exporter.mjs';
import { calls as countedCalls, reading } from './support/history.ts';
import { startPrometheus } from './support/prometheus-server.mjs';
import { cutOff, openReport, painted, written } from './support/report-page.ts';
import { scratchFile, scratchFolder } from './support/scratch.ts';
import { rateLimit } from './support/troubled-logs.ts';
import { csvOf, EPOCH, workload } from './support/workload.ts';

let browser;
beforeAll(async () => {
  browser = await startBrowser();
});
afterAll(() => browser?.close());

const CALLS = workload({
  outages: [
    [100, 130],
    [400, 430],
  ],
});
const HEALTHY = CALLS.slice(0, 250);
const NO_LOG = ['--name', 'pay', '--p99', '300ms', '--rate', '20'];
const PATIENT = { timeout: 30_000 };
const PHONE = { viewport: { width: 390, height: 800 }, hasTouch: true };
const log = (calls, name) => scratchFile('calls.csv', csvOf(calls, name && `"${name.replaceAll('"', '""')}"`));
const current = () => scratchFile('a.yaml', 'dependencies: {stock: {timeout: {total: 5s}, breaker: {minCalls: 2}}}');
const read = (...path) => readFileSync(join(...path), 'utf8');

/** Tunes into a new folder, or into `out`, and opens the report with the browser's other options. */
async function report(args, { out = scratchFolder(), ...options } = {}) {
  const { dependencies } = await json('tune', ...args, '--out', out);
  return { ...(await openReport(browser, out, options)), out, dependencies };
}

/** A report with most kinds of thing in it: two dependencies, failed checks, a wrong tool and an excerpt. */
const busyReport = (options) => {
  const limited = rateLimit().map(
    ({ startMs, durationMs, status = 200 }) => `${new Date(startMs).toISOString()},maps,${durationMs},${status}\n`,
  );
  const maps = scratchFile('maps.csv', csvOf([]) + limited.slice(2500, 5000).join(''));
  return report([log(CALLS.slice(0, 4000)), maps, '--current', current()], options);
};

const row = (page, name) =>
  page
    .locator('tr', { has: page.locator('th').getByText(name, { exact: true }) })
    .locator('td')
    .allInnerTexts();

describe('what it says', () => {
  test('it leads with the verdict, its input and period and what to do, and shows what tune found', async () => {
    const { page, trouble, dependencies } = await report([log(CALLS), '--current', current(), '--breaker', 'fixed']);
    const [{ replay, settings, verdict, calls, failures }] = dependencies;
    expect([verdict.kind, await page.locator('h1').innerText()]).toEqual([
      'apply',
      'stock: apply the recommended settings',
    ]);
    const top = await page.locator('header').innerText();
    expect(top).toContain(verdict.text.slice(1));
    expect(top).toContain(
      `${Number(((failures / calls) * 100).toPrecision(2))}% of its calls failed, with 2 incidents`,
    );
    expect(top).toContain(
      `${calls.toLocaleString('en-US')} calls from the log calls.csv, made between 2025-03-14 09:00:00 and 2025-03-14 09:09:59 UTC`,
    );
    await page.locator('header').getByRole('link', { name: 'switchgear.yaml' }).click();
    expect(await page.locator('details[open] pre').innerText()).toContain('dependencies:');

    const { timeout, breaker, bulkhead } = replay.recommended.lostTo;
    expect((await row(page, 'recommended')).slice(0, 4)).toEqual(
      [timeout, breaker, bulkhead, replay.recommended.doomedCallsSent].map(String),
    );
    expect((await row(page, 'breaker.minCalls'))[0]).toBe(`2 → ${settings.breaker.minCalls}`);
    expect((await row(page, 'bulkhead.max')).at(-3)).toBe(String(settings.bulkhead.max));
    expect(await row(page, 'min-calls')).toEqual([expect.stringMatching(/^pass/), expect.stringMatching(/^fail/)]);
    expect(await page.locator('.settings tbody th:not(:has(small))').allInnerTexts()).toEqual([]);
    expect(trouble).toEqual([]);
  });

  test('of many dependencies, the failing one is first, and each that needs attention has a section', async () => {
    const failing = HEALTHY.slice(0, 20).map((call, index) => (index % 4 ? call : { ...call, outcome: 'failure' }));
    const tooShort = Array.from({ length: 31 }, (_, index) => log(HEALTHY.slice(0, 30), `short${index}`));
    const { page } = await report([log(HEALTHY, 'well'), ...tooShort, log(failing, 'broken')]);
    expect(await page.locator('h1').innerText()).toBe('32 of 33 dependencies need attention');
    const rows = await page.locator('.overview tbody tr').allInnerTexts();
    expect([rows.length, rows[0], rows.at(-1)]).toEqual([
      33,
      expect.stringMatching(/^broken\s+review failing\s+25%/),
      expect.stringMatching(/^well\s+apply\s+0%/),
    ]);
    expect(await page.locator('#dependencies dt').allInnerTexts()).toEqual(['failing', 'review', 'apply']);
    const sections = await page.locator('section[id^="dependency-"] h2').allTextContents();
    expect([sections[0], sections.length, sections.includes('well')]).toEqual(['broken', 32, false]);
    const deadLinks = await page.evaluate(
      () => [...document.links].filter(({ hash }) => !document.querySelector(hash)).length,
    );
    expect(deadLinks).toBe(0);
  });

  test("a bar that one endpoint's breaker draws is not said to refuse all calls", async () => {
    const rows = CALLS.map(({ startMs, durationMs, outcome }, index) => {
      const [path, status] = index % 2 ? ['price', outcome === 'failure' ? 500 : 200] : ['stock', 200];
      return `${new Date(startMs).toISOString()},shop,${path},${durationMs},${status}\n`;
    });
    const byEndpoint = scratchFile('calls.csv', `timestamp,dependency,operation,duration_ms,status\n${rows.join('')}`);
    const shop = '{timeout: {total: 1s}, operations: {price: {timeout: {total: 2s}}}}';
    const named = scratchFile('a.yaml', `dependencies: {shop: ${shop}}`);
    const { page } = await report([byEndpoint, log(CALLS), '--current', named]);
    const captions = await page.locator('figure:has([data-chart="open"]) figcaption p').allTextContents();
    expect(captions.map((caption) => caption.split('.')[0])).toEqual([
      'A bar is a time in which it refuses calls',
      'A bar is a time in which it refuses calls, or at least those of one operation',
    ]);
  });

  test('of many incidents it lists the longest and the worst, and its size does not grow with them or the calls', async () => {
    const outages = Array.from({ length: 150 }, (_, index) => [
      index * 60 + 20,
      index * 60 + (index === 140 ? 55 : 30),
    ]);
    // Every incident but the 131st lets a fifth of its calls through.
    const calls = workload({ rate: 20, seconds: 9000, outages }).map((call, index) =>
      index % 5 || Math.floor((call.startMs - EPOCH) / 60_000) === 130 ? call : { ...call, outcome: 'success' },
    );
    const [few, many] = [await report([log(CALLS)]), await report([log(calls)])];
    const rows = await many.page.locator('.incidents tbody tr').allInnerTexts();
    expect([rows.length, rows.filter((text) => /longest|worst/.test(text))]).toEqual([
      20,
      [
        expect.stringMatching(/^2025-03-14 11:10:20.*100% worst/s),
        expect.stringMatching(/^2025-03-14 11:20:20.*longest/s),
      ],
    ]);
    const [small, large] = [few, many].map(({ out }) => statSync(join(out, 'report.html')).size);
    expect([small < 150_000, large < small * 1.2]).toEqual([true, true]);
  });

  test('hostile names stay text, and their files are copied as they are', async () => {
    const names = [
      '</script><script>alert(1)</script>',
      '"><img src=x onerror=alert(1)>',
      "&amp; ' $& ` </title></pre></style><!--",
      '__proto__',
      'W'.repeat(400),
      '支払い',
    ];
    const logs = names.map((name, index) => log(HEALTHY.slice(0, 150 - index), name));
    const { page, out, trouble } = await report(
      [...logs, scratchFile('<img src=x>.csv', csvOf(HEALTHY, 'a\tb\u202e'))],
      PHONE,
    );
    expect(await page.locator('section[id^="dependency-"] h2').allTextContents()).toEqual([
      ...names,
      'a\\u0009b\\u202e',
    ]);
    expect([await page.locator('script').count(), await page.locator('img').count()]).toEqual([1, 0]);
    const files = await page.locator('summary code').allTextContents();
    expect(await page.locator('details:has([data-copy]) pre').allTextContents()).toEqual(
      files.map((file) => read(out, file)),
    );
    expect(await page.evaluate(cutOff)).toEqual([]);
    const alone = await report([scratchFile('<img src=x>.csv', csvOf(HEALTHY, names[2]))]);
    expect(await alone.page.title()).toBe(`Switchgear: ${names[2]}: apply the recommended settings`);
    expect(await alone.page.locator('.source b').innerText()).toBe('<img src=x>.csv');
    expect([...trouble, ...alone.trouble]).toEqual([]);
  });
});

describe('its charts', () => {
  test('the breakers are open where the outages are, and every chart over time has the same axis', async () => {
    const { page } = await report([log(CALLS), '--current', current(), '--breaker', 'fixed']);
    const bars = (await painted(page, 'open', 'recommended')).filter(({ across }) => across > 0.12);
    expect(new Set(bars.map(({ across }) => Math.floor(across * 10)))).toEqual(new Set([1, 2, 6, 7]));
    for (const chart of ['open', 'latency']) expect(await painted(page, chart, 'current')).not.toEqual([]);
    const minutes = Array.from({ length: 11 }, (_, minute) => `09:${String(minute).padStart(2, '0')}:00`);
    for (const chart of ['traffic', 'speed', 'open']) {
      const times = (await written(page, chart)).map(({ text }) => text).filter((text) => /^\d+[:-]/.test(text));
      expect(times).toEqual([minutes[0], '2025-03-14', ...minutes.slice(1)]);
    }
  });

  const everySecond = (seconds, perSecond) =>
    Array.from({ length: seconds * perSecond }, (_, index) => ({
      ...CALLS[0],
      startMs: EPOCH + Math.floor(index / perSecond) * 1000,
    }));
  test.each([
    [
      'a few calls, of which two are close',
      () => [0, 20, 1500, 3400].map((ms) => ({ ...CALLS[0], startMs: EPOCH + ms })),
      2,
    ],
    ['times in whole seconds', () => everySecond(601, 6), 6],
    [
      'a call every 10 s, and a last step that is cut short',
      () => everySecond(1001, 1).filter((_, second) => second % 10 === 0),
      0.118,
    ],
    ['a burst', () => [...everySecond(60, 5), ...everySecond(1, 40)], 45],
  ])('the peak that it states is the height of the line, with %s', async (_, calls, peak) => {
    const { page } = await report([log(calls())]);
    expect(await page.locator('figcaption p').first().innerText()).toContain(
      `whole period, calls peak at ${peak} a second`,
    );
    const ticks = (await written(page, 'traffic')).filter(({ text }) => /^[\d.]+$/.test(text));
    const top = Math.min(...(await painted(page, 'traffic', 'calls')).map(({ y }) => y));
    const [zero, highest] = [ticks[0], ticks.at(-1)];
    expect((Number(highest.text) * (zero.y - top)) / (zero.y - highest.y) / peak).toBeCloseTo(1, 1);
  });

  test('the bars and the histogram have the figures of the replay and the log', async () => {
    const { page, dependencies } = await report([log(CALLS), '--current', current(), '--good-call-weight', '3']);
    const [{ replay, calls, failures }] = dependencies;
    const scores = ['recommended', 'current', 'defaults', 'noBreaker'].map(
      (key) => replay[key].goodCallsLost * 3 + replay[key].doomedCallsSent,
    );
    const bars = await page
      .locator('.bars dd')
      .evaluateAll((all) =>
        all.map((bar) => [
          bar.textContent,
          [...bar.querySelectorAll('i')].reduce((sum, part) => sum + part.offsetWidth, 0),
        ]),
      );
    const longest = Math.max(...bars.map(([, width]) => width));
    expect(bars.map(([text, width]) => [text, width / longest])).toEqual(
      scores.map((score) => [score.toLocaleString('en-US'), expect.closeTo(score / Math.max(...scores), 2)]),
    );
    expect(await page.locator('[data-latency] figcaption p').innerText()).toContain(
      `${(calls - failures).toLocaleString('en-US')} good calls and ${failures.toLocaleString('en-US')} failures`,
    );
  });

  test.each([
    ['no log', () => NO_LOG, [], []],
    ['one call', () => [log(CALLS.slice(0, 1))], ['latency'], [/would have misjudged/, /too short a time/]],
    [
      'no incident',
      () => [log(HEALTHY)],
      ['traffic', 'speed', 'latency'],
      [/would have misjudged/, /would have opened/],
    ],
    [
      'nothing but instant failures',
      () => [log(HEALTHY.map((call) => ({ ...call, durationMs: 0, outcome: 'failure' })))],
      ['traffic', 'speed', 'open', 'latency'],
      [],
    ],
  ])('with %s, a sentence stands in for each chart that would be empty', async (_, args, charts, sentences) => {
    const { page, trouble } = await report(args());
    const drawn = await page
      .locator('[data-chart]:has(canvas)')
      .evaluateAll((all) => all.map(({ dataset }) => dataset.chart));
    expect([drawn, await page.locator('.empty').allInnerTexts(), trouble]).toEqual([
      charts,
      sentences.map((sentence) => expect.stringMatching(sentence)),
      [],
    ]);
  });

  test('they zoom together by keyboard, touch and mouse', async () => {
    const { page, trouble } = await report([log(CALLS)], PHONE);
    const button = (name) => page.getByRole('button', { name, exact: true }).first();
    const shown = async () =>
      (await page.locator('[data-timeline] [role="status"]').innerText()).match(/\d\d:\d\d:\d\d/g).join(' ');
    const barWidth = async () => new Set((await painted(page, 'open', 'recommended')).map(({ across }) => across)).size;
    await button('Zoom in').press('Enter');
    expect(await shown()).toBe('09:02:30 09:07:30');
    await button('Earlier').tap();
    await button('Earlier').tap();
    expect(await shown()).toBe('09:00:00 09:05:00');
    await button('Zoom out').press('Space');
    const before = await barWidth();
    await button('Show').tap();
    expect(await shown()).toMatch(/^09:01:\d\d 09:02:\d\d$/);
    expect(await barWidth()).toBeGreaterThan(before * 1.5);

    await page.keyboard.press('Enter');
    expect(await shown()).toBe('09:00:00 09:10:00');
    const plot = page.locator('[data-chart="traffic"] .u-over');
    await plot.tap();
    expect(await page.locator('.readout').first().innerText()).toMatch(
      /^2025-03-14 09:0[45]:\d\d: [\d.]+ calls\/s, 0 failing$/,
    );
    const { x, y, width } = await plot.boundingBox();
    await page.mouse.move(x + width * 0.15, y + 20);
    await page.mouse.down();
    await page.mouse.move(x + width * 0.35, y + 20, { steps: 3 });
    await page.mouse.up();
    expect(await shown()).toMatch(/^09:01:\d\d 09:03:\d\d$/);
    await plot.dblclick();
    expect([await shown(), trouble]).toEqual(['09:00:00 09:10:00', []]);
  });
});

describe('from metrics', () => {
  const WEEK_S = 604_800;
  let server;
  beforeAll(async () => {
    const record = (registry, { dependency, status, durationMs }) =>
      registry.histogram(
        'http_client_request_duration_seconds',
        { server_address: dependency, http_response_status_code: status },
        durationMs / 1000,
        [0.05, 0.1],
      );
    const week = countedCalls({ seconds: WEEK_S, rate: 0.3, outages: [[200_000, 203_600]] });
    // Many dependencies share the budget, so that the week is not rebuilt whole.
    const others = Array.from({ length: 40 }, (_, number) => ({
      ...week[0],
      dependency: `other-${number}`,
      instance: 2,
    }));
    const count = (registry, { status }) =>
      registry.count('envoy_cluster_upstream_rq', { envoy_cluster_name: 'stock', envoy_response_code: status });
    const samples = [
      scraped([...week, ...others], { record, scrapeMs: 120_000, labels: { job: 'week' } }),
      scraped(countedCalls({ rate: 5 }), { record: count, labels: { job: 'untimed' } }),
    ];
    server = await startPrometheus({ samples: samples.flat() });
  });
  afterAll(() => server?.stop());

  test('a week that is rebuilt in part has all its traffic, and what is not known is marked', async () => {
    const { page, trouble } = await report([...reading(server.url, WEEK_S), '--match', 'job=week']);
    const section = page.locator('#dependency-0');
    const { callsPerSecond, notRebuilt, p50Ms } = JSON.parse(
      await section.locator('[data-timeline]').getAttribute('data-timeline'),
    );
    expect(callsPerSecond.filter((rate) => Math.abs(rate - 0.3) > 0.1)).toEqual([]);
    expect([p50Ms.map((ms) => Number(ms === null)), notRebuilt.filter(Boolean).length > 100]).toEqual([
      notRebuilt,
      true,
    ]);
    const [known, unknown] = await Promise.all(['traffic', 'speed'].map((chart) => painted(page, chart, 'rule')));
    expect(unknown.length).toBeGreaterThan(known.length * 3);
    const text = await section.innerText();
    expect(text).toMatch(/covers only the [\d,]+ of 18\d,\d+ calls that were rebuilt.*they were not rebuilt/s);
    expect([text.includes('one instance,'), trouble]).toEqual([false, []]);
  });

  test('with no durations in them, it shows none', async () => {
    const { page } = await report([...reading(server.url), '--match', 'job=untimed']);
    expect(await page.locator('[data-chart="speed"], [data-chart="latency"]').count()).toBe(0);
    expect(await page.getByText('The metrics have no durations, so this').count()).toBe(2);
    expect(await page.locator('.facts dt').allInnerTexts()).toEqual(['Calls', 'Failed']);
  });
});

describe('its files', () => {
  const output = (page, file) =>
    page.locator('details', { has: page.locator('code').getByText(file, { exact: true }) });
  const clipboard = (page) => page.evaluate(() => navigator.clipboard.readText());

  test.each([
    ['switchgear', 4],
    ['resilience4j', 13],
  ])('for %s each is copied to the byte, so that tune takes none for edited', async (target, count) => {
    const args = [log(CALLS.slice(0, 4000)), '--target', target];
    const { page, out, trouble } = await report(args);
    expect(await page.locator('.settings tbody th:not(:has(small))').allInnerTexts()).toEqual([]);
    const files = await page.locator('summary code').allInnerTexts();
    expect(files).toHaveLength(count);
    await page.evaluate(() => {
      for (const details of document.querySelectorAll('details')) details.open = true;
    });
    for (const file of files) {
      await output(page, file).getByRole('button', { name: 'Copy' }).press('Enter');
      await output(page, file).getByText('Copied', { exact: true }).waitFor();
      const copied = await clipboard(page);
      expect(copied).toBe(read(out, file));
      // Some editors drop the last line end of what is pasted.
      writeFileSync(join(out, file), copied.trimEnd());
    }
    const { err, out: printed } = await switchgear('tune', ...args, '--out', out, '--verbose');
    expect(err + printed).not.toMatch(/edited|your code|yours/);
    expect(trouble).toEqual([]);
  });

  test('saving a file, or selecting and copying it, also gives its bytes, with Windows line ends too', async () => {
    const out = scratchFolder();
    await json('tune', log(HEALTHY), '--out', out);
    writeFileSync(join(out, 'switchgear.yaml'), read(out, 'switchgear.yaml').replaceAll('\n', '\r\n'));
    const { page } = await report([log(HEALTHY)], { out });
    const [config, text] = [output(page, 'switchgear.yaml'), read(out, 'switchgear.yaml')];
    await config.locator('summary').click();
    const [download] = await Promise.all([page.waitForEvent('download'), config.getByText('Save').click()]);
    expect([download.suggestedFilename(), read(await download.path()), text.endsWith('\r\n')]).toEqual([
      'switchgear.yaml',
      text,
      true,
    ]);
    await config.locator('pre').selectText();
    await page.keyboard.press('ControlOrMeta+c');
    expect(await clipboard(page)).toBe(text);
  });

  test('kept files are marked, and none that may hold a secret is shown or offered', async () => {
    const out = scratchFolder();
    const logs = [log(HEALTHY), log(HEALTHY, 'tax')];
    await json('tune', ...logs, '--out', out);
    appendFileSync(join(out, 'stock.guard.ts'), "const token = 'hunter1';\n");
    const own = '  stock:\n    # hunter2\n    headers: { authorization: hunter3 }\n';
    writeFileSync(join(out, 'switchgear.yaml'), read(out, 'switchgear.yaml').replace('  stock:\n', own));
    const { page } = await report(logs, { out });
    expect([read(out, 'switchgear.yaml').includes('hunter3'), read(out, 'report.html').includes('hunter')]).toEqual([
      true,
      false,
    ]);
    const state = async (file) => [
      await output(page, file).locator('.tag').allInnerTexts(),
      await output(page, file).locator('button').count(),
    ];
    expect(await state('switchgear.yaml')).toEqual([['not the file'], 0]);
    expect(await state('stock.guard.ts')).toEqual([['kept', 'not the file'], 0]);
    expect(await state('tax.guard.ts')).toEqual([['kept'], 2]);
    expect(await state('switchgear-alerts.yaml')).toEqual([[], 2]);
    expect(await output(page, 'tax.guard.ts').locator('pre').textContent()).toBe(read(out, 'tax.guard.ts'));
  });

  test.each([
    ['is offered whole', '', true],
    ['is not offered if it quotes a secret', '        # password: hunter2\n', false],
  ])("a service's patch is the thing to apply, and %s", async (_, line, isWhole) => {
    const yaml = `resilience4j:\n  circuitbreaker:\n    instances:\n      stock:\n${line}        slidingWindowSize: 5\n`;
    const { page, out } = await report([log(HEALTHY), '--current', scratchFile('application.yml', yaml)]);
    expect(await page.locator('header ol').innerText()).toContain('Apply switchgear.patch');
    const patch = output(page, 'switchgear.patch');
    expect((await patch.locator('pre').textContent()) === read(out, 'switchgear.patch')).toBe(isWhole);
    expect([await patch.locator('button').count(), read(out, 'report.html').includes('hunter2')]).toEqual([
      isWhole ? 2 : 0,
      false,
    ]);
  });
});

describe('where it is read', () => {
  test('on a phone nothing is cut or off the screen, and axe-core finds nothing serious, light or dark', async () => {
    const { page, trouble } = await busyReport(PHONE);
    await page.locator('summary').nth(1).click();
    expect(await page.evaluate(cutOff)).toEqual([]);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(390);
    expect((await page.locator('.u-over').first().boundingBox()).width).toBeGreaterThan(270);
    expect(await seriousFindings(page)).toEqual([]);

    const colours = () =>
      page.evaluate(() =>
        ['--paper', '--calls'].map((key) => getComputedStyle(document.documentElement).getPropertyValue(key)),
      );
    const light = await colours();
    await page.emulateMedia({ colorScheme: 'dark' });
    expect((await colours()).filter((colour) => light.includes(colour))).toEqual([]);
    await expect.poll(async () => (await painted(page, 'traffic', 'calls')).length, PATIENT).toBeGreaterThan(100);
    await page.setViewportSize({ width: 770, height: 800 });
    await expect
      .poll(async () => (await page.locator('.u-over').first().boundingBox()).width, PATIENT)
      .toBeGreaterThan(600);
    expect([await page.evaluate(cutOff), await seriousFindings(page), trouble]).toEqual([[], [], []]);
  });

  test('it prints open, light and within the paper from a wide dark window, and is then as it was', async () => {
    const { page } = await busyReport({ colorScheme: 'dark' });
    const state = `({
      closed: document.querySelectorAll('details:not([open])').length,
      paper: getComputedStyle(document.documentElement).backgroundColor,
      chartWidths: [...new Set([...document.querySelectorAll('canvas')].map(({ width }) => width))],
      cutOff: (${cutOff})(),
    })`;
    const before = await page.evaluate(state);
    await page.evaluate(`addEventListener('beforeprint', () => { window.printed = ${state}; })`);
    await page.pdf({ format: 'A4', pageRanges: '1' });
    // A4 less its margins is 703 px wide.
    expect(await page.evaluate('printed')).toEqual({
      closed: 0,
      paper: 'rgb(255, 255, 255)',
      chartWidths: [680],
      cutOff: [],
    });
    expect(await page.evaluate(state)).toEqual(before);

    await page.emulateMedia({ media: 'print' });
    const look = (word) =>
      page
        .locator(`.checklist [data-word="${word}"]`)
        .first()
        .evaluate((tag) => {
          const { color, fontWeight, borderTopWidth } = getComputedStyle(tag);
          return { color, fontWeight, borderTopWidth };
        });
    expect(await look('fail')).toEqual({ color: 'rgb(184, 31, 43)', fontWeight: '700', borderTopWidth: '2px' });
    expect(await look('pass')).toMatchObject({ fontWeight: '400', borderTopWidth: '1px' });
  });

  test('in Firefox it draws, zooms and fits', async () => {
    const out = scratchFolder();
    await json('tune', log(CALLS), '--out', out);
    const firefox = await startFirefox('dark');
    onTestFinished(() => firefox.close());
    const page = await firefox.newPage();
    const errors = [];
    page.on('pageerror', (error) => errors.push(error.message));
    await page.setViewport(PHONE.viewport);
    await page.goto(pathToFileURL(join(out, 'report.html')).href);
    for (const chart of ['traffic', 'speed', 'latency']) expect(await painted(page, chart, 'calls')).not.toEqual([]);
    const before = (await painted(page, 'open', 'recommended')).length;
    await page.click('[data-period]');
    expect((await painted(page, 'open', 'recommended')).length).toBeGreaterThan(before * 2);
    expect(await page.$eval('pre', ({ textContent }) => textContent)).toBe(read(out, 'switchgear.yaml'));
    expect([await page.evaluate(cutOff), await seriousFindings(page), errors]).toEqual([[], [], []]);
  });
});
