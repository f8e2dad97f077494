// Draws docs/report.png: the top of the report on a made-up log. It needs a build, and `chromium` on the PATH.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { chromium } from 'playwright-core';
import { FAILURE, generate, HOUR } from './quality/traffic.mjs';

const WORKLOAD = {
  seconds: 2400,
  rate: 30,
  medianMs: 60,
  failing: 0.004,
  faults: [
    { count: 2, from: 40, to: 70, failing: 1, hangMs: 10_000 },
    { count: 1, from: 40, to: 70, failing: 1 },
    { count: 3, from: 1, to: 3, failing: 1 },
  ],
};
const CURRENT = `dependencies:
  catalog:
    timeout: { total: 400ms }
    breaker: { window: { calls: 20 }, cooldown: { initial: 60s } }
`;
const WIDTH = 1000;

const inRepository = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

function csvOf({ startMs, durationMs, outcome }) {
  const rows = Array.from(startMs, (ms, index) =>
    [
      new Date(ms + 9 * HOUR * 1000).toISOString(),
      'catalog',
      durationMs[index].toFixed(1),
      outcome[index] === FAILURE ? 503 : 200,
    ].join(),
  );
  return ['timestamp,dependency,duration_ms,status', ...rows, ''].join('\n');
}

const folder = mkdtempSync(join(tmpdir(), 'switchgear-picture-'));
const browser = await chromium.launch({
  executablePath: execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim(),
});
try {
  writeFileSync(join(folder, 'calls.csv'), csvOf(generate(WORKLOAD, 1).trace));
  writeFileSync(join(folder, 'current.yaml'), CURRENT);
  const tune = [inRepository('dist/cli.mjs'), 'tune', 'calls.csv', '--current', 'current.yaml', '--out', 'out'];
  execFileSync(process.execPath, tune, { cwd: folder, stdio: 'inherit' });

  const page = await browser.newPage({ viewport: { width: WIDTH, height: 800 } });
  await page.goto(pathToFileURL(join(folder, 'out/report.html')).href);
  const { y, height } = await page.locator('[data-chart="open"]').boundingBox();
  const clip = { x: 0, y: 0, width: WIDTH, height: y + height + 8 };
  await page.screenshot({ path: inRepository('docs/report.png'), fullPage: true, clip });
} finally {
  await browser.close();
  rmSync(folder, { recursive: true });
}
