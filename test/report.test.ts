import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { startBrowser } from './support/browser.ts';
import { json } from './support/command.ts';
import { scratchFile, scratchFolder } from './support/scratch.ts';
import { csvOf, workload } from './support/workload.ts';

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
const log = (calls, name) => scratchFile('calls.csv', csvOf(calls, name && `"${name.replaceAll('"', '""')}"`));

/** Tunes, and opens the report. `trouble` gathers all that a page must not do. */
async function report(...args) {
  const out = scratchFolder();
  const { dependencies } = await json('tune', ...args, '--out', out);
  const context = await browser.newContext({ permissions: ['clipboard-read', 'clipboard-write'] });
  onTestFinished(() => context.close());
  const page = await context.newPage();
  const url = pathToFileURL(join(out, 'report.html')).href;
  const trouble = [];
  page.on('console', (message) => trouble.push(message.text()));
  page.on('pageerror', (error) => trouble.push(error.message));
  page.on('dialog', (dialog) => trouble.push('dialog') && dialog.dismiss());
  page.on('request', (request) => request.url() === url || trouble.push(request.url()));
  await page.goto(url);
  await page.evaluate(() => new Promise(requestAnimationFrame));
  return { page, out, trouble, dependencies };
}

/** Where a chart has a colour, as the places of its pixels from 0 to 1 across the plotting area. */
function painted(page, chart, rgb) {
  return page
    .locator(`[data-chart="${chart}"]`)
    .first()
    .evaluate((place, wanted) => {
      const canvas = place.querySelector('canvas');
      const { offsetLeft, offsetWidth } = place.querySelector('.u-over');
      const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext('2d');
      copy.drawImage(canvas, 0, 0);
      const { data } = copy.getImageData(0, 0, canvas.width, canvas.height);
      const places = new Set();
      for (let at = 0; at < data.length; at += 4) {
        if (wanted.every((value, channel) => data[at + channel] === value))
          places.add((((at / 4) % canvas.width) - offsetLeft) / offsetWidth);
      }
      return [...places];
    }, rgb);
}
const [GREEN, PURPLE] = [
  [11, 122, 90],
  [138, 79, 181],
];

test('it draws each chart, with the breakers open where the outages are, and shows what tune found', async () => {
  const current = scratchFile('a.yaml', 'dependencies: {stock: {timeout: {total: 5s}, breaker: {minCalls: 2}}}');
  const { page, trouble, dependencies } = await report(log(CALLS), '--current', current, '--breaker', 'fixed');
  expect(await page.locator('canvas').count()).toBe(5);
  const minutes = (await painted(page, 'open', GREEN)).map((place) => Math.floor(place * 10));
  expect(new Set(minutes)).toEqual(new Set([1, 2, 6, 7]));
  for (const chart of ['open', 'latency', 'costs']) expect(await painted(page, chart, PURPLE)).not.toEqual([]);

  const row = (name) =>
    page
      .locator('tr', { has: page.getByRole('rowheader', { name, exact: true }) })
      .locator('td')
      .allInnerTexts();
  const [{ replay, settings, verdict }] = dependencies;
  const { timeout, breaker, bulkhead } = replay.recommended.lostTo;
  expect((await row('recommended')).slice(0, 4)).toEqual(
    [timeout, breaker, bulkhead, replay.recommended.doomedCallsSent].map(String),
  );
  expect(await page.locator('.verdict').innerText()).toBe(`${verdict.kind} ${verdict.text}`);
  expect((await row('breaker.minCalls'))[0]).toBe(`2 -> ${settings.breaker.minCalls}`);
  expect((await row('bulkhead.max')).at(-3)).toBe(String(settings.bulkhead.max));
  expect(await row('min-calls')).toEqual([expect.stringMatching(/^pass/), expect.stringMatching(/^fail/)]);
  expect(trouble).toEqual([]);
});

test('dragging on one chart zooms the others, and a narrow window needs no scrolling sideways', async () => {
  const { page, trouble } = await report(log(CALLS));
  const before = (await painted(page, 'open', GREEN)).length;
  const { x, y, width } = await page.locator('[data-chart="traffic"] .u-over').boundingBox();
  await page.mouse.move(x + width * 0.15, y + 20);
  await page.mouse.down();
  await page.mouse.move(x + width * 0.25, y + 20, { steps: 3 });
  await page.mouse.up();
  await expect.poll(async () => (await painted(page, 'open', GREEN)).length).toBeGreaterThan(before * 3);

  await page.setViewportSize({ width: 420, height: 800 });
  await expect.poll(() => page.evaluate(() => document.documentElement.scrollWidth)).toBe(420);
  expect(trouble).toEqual([]);
});

test('each output is copied as it was written', async () => {
  const { page, out, trouble } = await report(log(CALLS));
  const outputs = await page.locator('#outputs details').all();
  expect(outputs).toHaveLength(4);
  for (const output of outputs) {
    await output.locator('summary').click();
    await output.getByRole('button').click();
    await output.getByText('Copied', { exact: true }).waitFor();
    const written = readFileSync(join(out, await output.locator('code').innerText()), 'utf8');
    expect(await page.evaluate(() => navigator.clipboard.readText())).toBe(
      written.replace(/\n(?:.*Written by.*\n|# Leave the lines below[\s\S]*)$/, ''),
    );
  }
  expect(trouble).toEqual([]);
});

test('hostile names stay text', async () => {
  const names = [
    '</script><script>alert(1)</script>',
    '"><img src=x onerror=alert(1)>',
    "&amp; ' $& ` </title></pre></style><!--",
    '__proto__',
    'W'.repeat(400),
    '支払い',
  ];
  const { page, trouble } = await report(...names.map((name, index) => log(CALLS.slice(0, 3000 - index), name)));
  expect(await page.locator('section h2').allTextContents()).toEqual([...names, 'The outputs']);
  expect([await page.locator('script').count(), await page.locator('img').count()]).toEqual([1, 0]);
  expect(await page.locator('canvas').count()).toBe(names.length * 5);
  const alone = await report(log(CALLS.slice(0, 20), names[2]));
  expect(await alone.page.title()).toBe(`Switchgear: ${names[2]}`);
  expect([...trouble, ...alone.trouble]).toEqual([]);
});

test.each([
  ['no log', () => ['--name', 'pay', '--p99', '300ms', '--rate', '20'], 1],
  ['one call', () => [log(CALLS.slice(0, 1))], 5],
  [
    'nothing but instant failures',
    () => [log(CALLS.map((call) => ({ ...call, durationMs: 0, outcome: 'failure' })))],
    5,
  ],
])('it opens cleanly with %s', async (_, args, charts) => {
  const { page, trouble } = await report(...args());
  expect([await page.locator('canvas').count(), trouble]).toEqual([charts, []]);
});

test('its size does not grow with the calls or the incidents', async () => {
  const outages = Array.from({ length: 150 }, (_, index) => [index * 60 + 20, index * 60 + 30]);
  const reports = [await report(log(CALLS)), await report(log(workload({ rate: 40, seconds: 9000, outages })))];
  const [small, large] = reports.map(({ out }) => statSync(join(out, 'report.html')).size);
  expect([small < 150_000, large < small * 1.2]).toEqual([true, true]);
});

test('with many dependencies it lists all, and shows the busiest in full', async () => {
  const { page } = await report(
    ...Array.from({ length: 35 }, (_, index) => log(CALLS.slice(0, 50 - index), `d${index}`)),
  );
  expect(await page.locator('table').first().locator('tbody tr').count()).toBe(35);
  expect((await page.locator('section h2').allTextContents()).slice(-2)).toEqual(['d29', 'The outputs']);
});
