import { execFileSync } from 'node:child_process';
import { chromium } from 'playwright-core';

/** Starts the system's Chromium, which must be on the PATH, with its own traffic turned off. */
export function startBrowser() {
  return chromium.launch({
    executablePath: execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim(),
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
