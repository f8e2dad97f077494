// Draws docs/arena.svg: what each contender does through one short and one long outage.
import { writeFileSync } from 'node:fs';
import { CONTENDERS } from './contenders.mjs';
import { play } from './play.mjs';
import { seeded } from './random.mjs';
import { failingWhen } from './upstreams/failures.mjs';
import { drawCalls } from './workloads/traffic.mjs';

const DURATION_MS = 120_000;
const OUTAGES_MS = [
  [15_000, 18_000],
  [52_000, 84_000],
];
const TRAFFIC = { rate: 50, latencyMs: 20, arrivals: 'even', spread: 0.3 };
const KINDS = {
  served: { label: 'Served', colour: '#b7dfc0' },
  spared: { label: 'Refused, would have failed', colour: '#d9dde3' },
  doomed: { label: 'Sent and failed', colour: '#c62828' },
  lost: { label: 'Refused, would have succeeded', colour: '#f0a020' },
};
const [WIDTH, LEFT, PLOT, TOP, LANE, BAR, COLUMNS] = [940, 205, 640, 58, 38, 28, 240];

const isDown = (atMs) => OUTAGES_MS.some(([fromMs, toMs]) => atMs >= fromMs && atMs < toMs);
const xAt = (atMs) => LEFT + (PLOT * atMs) / DURATION_MS;
const text = (x, y, words, anchor = 'start') => `<text x="${x}" y="${y}" text-anchor="${anchor}">${words}</text>`;
const rect = (x, y, width, height, colour) =>
  `<rect x="${x.toFixed(1)}" y="${y.toFixed(1)}" width="${width.toFixed(1)}" height="${height.toFixed(1)}" fill="${colour}"/>`;

const scenario = {
  name: 'picture',
  seed: 1,
  timeoutMs: 1000,
  calls: drawCalls(seeded('picture'), TRAFFIC, DURATION_MS),
  createUpstream: (clock) => failingWhen(clock, { status: 500, failures: 'fast' }, (_, nowMs) => isDown(nowMs)),
};

function kindOf({ outcome, atMs }) {
  if (outcome === 'refused') return isDown(atMs) ? 'spared' : 'lost';
  return outcome === 'failed' ? 'doomed' : 'served';
}

/** One contender's calls as stacked columns, in which a run of equal columns is one shape. */
async function lane(name, y) {
  const columns = Array.from({ length: COLUMNS }, () => ({ served: 0, spared: 0, doomed: 0, lost: 0 }));
  await play(scenario, name, (story) => columns[Math.floor((story.atMs * COLUMNS) / DURATION_MS)][kindOf(story)]++);
  const shapes = [];
  for (let from = 0, to = 1; from < COLUMNS; to++) {
    if (JSON.stringify(columns[to]) === JSON.stringify(columns[from])) continue;
    const total = Object.values(columns[from]).reduce((sum, count) => sum + count);
    let top = y;
    for (const [kind, count] of Object.entries(columns[from]).filter(([, count]) => count > 0)) {
      const height = (BAR * count) / total;
      shapes.push(
        rect(LEFT + (PLOT * from) / COLUMNS, top, (PLOT * (to - from)) / COLUMNS, height, KINDS[kind].colour),
      );
      top += height;
    }
    from = to;
  }
  const misjudged = columns.reduce((sum, { doomed, lost }) => sum + doomed + lost, 0);
  return [
    text(LEFT - 10, y + 19, CONTENDERS[name].label, 'end'),
    ...shapes,
    text(WIDTH - 15, y + 19, misjudged.toLocaleString('en'), 'end'),
  ];
}

const names = Object.keys(CONTENDERS);
const bottom = TOP + names.length * LANE;
const parts = [
  '<title>The calls that each breaker serves, refuses and sends in vain, through two outages</title>',
  rect(0, 0, WIDTH, bottom + 55, '#fff'),
  text(15, 20, `Two outages, at ${TRAFFIC.rate} calls a second. Switchgear was given only a timeout.`),
  text(WIDTH - 15, TOP - 12, 'Misjudged', 'end'),
  ...OUTAGES_MS.flatMap(([fromMs, toMs]) => [
    rect(xAt(fromMs), TOP - 8, xAt(toMs) - xAt(fromMs), 3, '#222'),
    text((xAt(fromMs) + xAt(toMs)) / 2, TOP - 13, `Down for ${(toMs - fromMs) / 1000} s`, 'middle'),
  ]),
  ...[0, 30, 60, 90, 120].map((seconds) => text(xAt(seconds * 1000), bottom + 8, `${seconds} s`, 'middle')),
  ...Object.values(KINDS).flatMap(({ label, colour }, index) => {
    const x = LEFT + [0, 85, 295, 435][index];
    return [rect(x, bottom + 26, 13, 13, colour), text(x + 18, bottom + 37, label)];
  }),
];
for (const [index, name] of names.entries()) parts.push(...(await lane(name, TOP + index * LANE)));

const style = 'font-family="sans-serif" font-size="13" fill="#222" shape-rendering="crispEdges"';
const svg = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${bottom + 55}" ${style}>\n${parts.join('\n')}\n</svg>\n`;
writeFileSync(new URL('../../docs/arena.svg', import.meta.url), svg);
