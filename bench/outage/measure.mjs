// Takes one service through the outage, and prints what its users, its process and the sick upstream saw.
import { equal, ok } from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { chosen } from '../harness/chosen.mjs';
import { start } from '../harness/processes.mjs';
import { offerLoad, warmUp } from './load.mjs';
import { ROUTES, SCENARIO } from './scenario.mjs';
import { outage } from './suite.mjs';

const { hangsAtMs, recoversAtMs } = SCENARIO;
const { id, contender } = chosen(outage);
const upstreams = await start(new URL('upstreams.mjs', import.meta.url));
const setup = { contender, isCapped: id === 'capped', origins: upstreams.origins };
const service = await start(new URL('service.mjs', import.meta.url), JSON.stringify(setup));

await warmUp(service.origin);
const warm = await upstreams.ask('report');
const [stories] = await Promise.all([
  offerLoad(service.origin),
  sleep(hangsAtMs).then(() => upstreams.ask('hang')),
  sleep(recoversAtMs).then(() => upstreams.ask('recover')),
]);
const peaks = await service.ask('report');
const { answered, sick } = await upstreams.ask('report');
await service.stop();
await upstreams.stop();

const of = (route, fromMs = 0, toMs = Number.POSITIVE_INFINITY) =>
  stories.filter((story) => story.route === route && story.dueMs >= fromMs && story.dueMs < toMs);
const isLive = ({ outcome }) => outcome === 'live';
const p99 = (some, name) => some.map((story) => story[name]).sort((a, b) => a - b)[Math.ceil(some.length * 0.99) - 1];

equal(stories.filter(({ outcome }) => outcome === 'wrong').length, 0, 'A request got an answer that was not its own');
ok(sick.duringHang > 0, 'No call met the hang');
ok(peaks.inbound > 0 && peaks.outbound > 0, 'The sockets were not counted');
for (const route of ROUTES) {
  const reached = answered[route] - warm.answered[route];
  ok(of(route).filter(isLive).length <= reached, `/${route} gave answers that its upstream did not`);
  const before = of(route, 0, hangsAtMs);
  ok(before.filter(isLive).length > before.length * 0.9, `/${route} was failing before the hang: is the machine busy?`);
}
const liveAgain = of('sick', recoversAtMs).find(isLive);
ok(liveAgain, 'The sick route never came back');

console.log(
  JSON.stringify({
    healthyP99Ms: p99(of('healthy', hangsAtMs), 'tookMs'),
    healthyErrors: of('healthy', hangsAtMs).filter((story) => !isLive(story)).length,
    sickP99Ms: p99(of('sick', hangsAtMs), 'tookMs'),
    ...peaks,
    ...sick,
    liveAgainMs: liveAgain.dueMs + liveAgain.tookMs - recoversAtMs,
    lateP99Ms: p99(stories, 'lateMs'),
  }),
);
