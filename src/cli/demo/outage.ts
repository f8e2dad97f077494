import { setTimeout as sleep } from 'node:timers/promises';
import { Pool } from 'undici';
import { plain } from '../../report/paint.ts';
import type { Terminal } from '../terminal.ts';
import { type Answer, describeIncident, summary } from './account.ts';
import { startUpstream } from './servers.ts';
import { type Route, type Shop, startShop, TIMEOUT } from './shop.ts';

const CALLS_PER_SECOND = 50;
const HANG_AT_S = 4;
const RECOVER_AT_S = 10;
const END_AT_S = 14;
const ROUTES = ['reviews', 'catalog'] as const;

/** Runs steady traffic through the shop while one upstream hangs and recovers, and shows each second as it passes. */
export async function runOutage(record: string, terminal: Terminal): Promise<void> {
  const [reviews, catalog] = await Promise.all([startUpstream(), startUpstream()]);
  const shop = await startShop({ reviews: reviews.origin, catalog: catalog.origin }, record);
  const client = new Pool(shop.origin);
  const { paint = plain } = terminal;
  const beganMs = performance.now();
  const event = (text: string): void =>
    terminal.out(`${((performance.now() - beganMs) / 1000).toFixed(1).padStart(5)} s  >> ${text}`);
  for (const dependency of Object.values(shop.dependencies)) {
    dependency.on('incident', (incident) => event(describeIncident(incident, paint)));
  }

  const answers: Answer[] = [];
  let recoveredMs = Number.NaN;
  const asked: Promise<void>[] = [];
  const ask = async (route: Route): Promise<void> => {
    const askedMs = performance.now();
    const duringHang = reviews.hanging;
    const source = await client
      .request({ method: 'GET', path: `/${route}` })
      .then(({ body }) => body.text())
      .catch(() => 'error');
    answers.push({ route, live: source === 'live', askedMs, tookMs: performance.now() - askedMs, duringHang });
  };

  terminal.out(
    `A shop calls two upstreams on loopback, each ${CALLS_PER_SECOND} times a second. One is about to hang.\nThe shop sets only timeouts (read ${TIMEOUT.read}, total ${TIMEOUT.total}), so its breakers tune themselves.\n`,
  );
  terminal.out(
    line(
      '',
      ROUTES.map((route) => cells(route, 'live', 'fallback', 'slowest')),
    ),
  );
  try {
    for (let second = 0; second < END_AT_S; second++) {
      if (second === HANG_AT_S || second === RECOVER_AT_S) {
        reviews.hanging = second === HANG_AT_S;
        if (!reviews.hanging) recoveredMs = performance.now();
        event(reviews.hanging ? 'the reviews upstream hangs' : 'the reviews upstream recovers');
      }
      const shown = answers.length;
      for (let tick = 1; tick <= CALLS_PER_SECOND; tick++) {
        asked.push(...ROUTES.map(ask));
        await sleep(Math.max(0, beganMs + (second + tick / CALLS_PER_SECOND) * 1000 - performance.now()));
      }
      terminal.out(
        line(
          `${second + 1} s`,
          ROUTES.map((route) => secondOf(shop, route, answers.slice(shown))),
        ),
      );
    }
    await Promise.all(asked);
  } finally {
    await Promise.all([client.destroy(), shop.close()]);
    reviews.close();
    catalog.close();
  }
  terminal.out(summary(answers, reviews.requestsWhileHanging, recoveredMs));
}

function line(time: string, routes: readonly string[]): string {
  return `${time.padStart(7)}  ${routes.join('  |  ')}`;
}

function cells(state: string, live: string, fallback: string, slowest: string): string {
  return `${state.padEnd(9)} ${live.padStart(4)} ${fallback.padStart(9)} ${slowest.padStart(8)}`;
}

function secondOf(shop: Shop, route: Route, latest: readonly Answer[]): string {
  const answers = latest.filter((answer) => answer.route === route);
  const live = answers.filter((answer) => answer.live).length;
  const slowest = `${Math.round(Math.max(0, ...answers.map(({ tookMs }) => tookMs)))} ms`;
  return cells(shop.dependencies[route].state, String(live), String(answers.length - live), slowest);
}
