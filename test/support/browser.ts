import { execFileSync } from 'node:child_process';
import axe from 'axe-core';
import { type Browser, chromium } from 'playwright-core';
import puppeteer, { type Browser as Firefox } from 'puppeteer-core';

const pathOf = (program: string): string =>
  execFileSync('sh', ['-c', `command -v ${program}`], { encoding: 'utf8' }).trim();

/** Starts the system's Chromium, which must be on the PATH, with its own traffic turned off. */
export function startBrowser(): Promise<Browser> {
  return chromium.launch({
    executablePath: pathOf('chromium'),
    args: [
      '--disable-gpu',
      '--disable-quic',
      '--no-first-run',
      '--disable-background-networking',
      '--disable-component-update',
      '--disable-sync',
    ],
  });
}

/**
 * Starts the system's `firefox-esr`, with its own traffic turned off. It resolves no names, so give it 127.0.0.1.
 * Playwright needs a patched or newer Firefox, so this is a Puppeteer browser. Its colour scheme is for all its pages.
 */
export function startFirefox(colorScheme: 'light' | 'dark' = 'light'): Promise<Firefox> {
  return puppeteer.launch({
    browser: 'firefox',
    executablePath: pathOf('firefox-esr'),
    // Without it, a release build ignores `services.settings.server`.
    env: { ...process.env, MOZ_REMOTE_SETTINGS_DEVTOOLS: '1' },
    // Puppeteer already turns off updates, telemetry and safe browsing.
    extraPrefsFirefox: {
      'browser.region.network.url': '',
      'dom.push.connection.enabled': false,
      'layout.css.prefers-color-scheme.content-override': colorScheme === 'dark' ? 0 : 1,
      'network.captive-portal-service.enabled': false,
      'network.dns.disabled': true,
      'network.proxy.type': 0,
      'network.trr.mode': 5,
      'services.settings.server': 'data:,#remote-settings-dummy/v1',
    },
  });
}

/** What axe-core finds serious or critical in either browser's page as it is now, one line for each element. */
export async function seriousFindings(page: { evaluate(script: string): Promise<unknown> }): Promise<string[]> {
  // A Content-Security-Policy would block a script element, but not what the browser's driver evaluates.
  await page.evaluate(`${axe.source};undefined`);
  const violations = await page.evaluate(
    `axe.run({ resultTypes: ['violations'], preload: false }).then(({ violations }) => JSON.stringify(violations))`,
  );
  return (JSON.parse(violations as string) as axe.Result[])
    .filter(({ impact }) => impact === 'serious' || impact === 'critical')
    .flatMap(({ id, nodes }) => nodes.map(({ target, failureSummary }) => `${id} at ${target}: ${failureSummary}`));
}
