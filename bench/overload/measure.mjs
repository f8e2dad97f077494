// Offers one contender more calls than its upstream can answer, and prints what became of them.
import { ok } from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { chosen } from '../harness/chosen.mjs';
import { start } from '../harness/processes.mjs';
import { CLIENTS } from '../outage/clients.mjs';
import { SETTINGS } from '../outage/scenario.mjs';
import { overload, SCENARIO } from './suite.mjs';

const { contender, workers, answerMs } = chosen(overload);
const capacityPerMs = workers / answerMs;
const upstream = await start(new URL('upstream.mjs', import.meta.url), JSON.stringify({ workers, answerMs }));
const client = await CLIENTS[contender]('overloaded', upstream.origin);

/** Whether the upstream answered in time. A guard has its own timeout, and gives its fallback otherwise. */
async function succeeds(path) {
  if (contender !== 'unprotected') return (await client(path)) === path;
  return (await client(path, AbortSignal.timeout(SETTINGS.timeoutMs)).catch(() => undefined)) === path;
}

/** Makes calls on a fixed schedule, whatever became of the earlier ones, and gives the story of each. */
async function offer({ load, forMs }) {
  const beganMs = performance.now();
  const nowMs = () => performance.now() - beganMs;
  const stories = [];
  for (let index = 0; index < load * capacityPerMs * forMs; index++) {
    const dueMs = index / (load * capacityPerMs);
    while (nowMs() < dueMs) await sleep(dueMs - nowMs());
    const lateMs = nowMs() - dueMs;
    stories.push(succeeds(`/${index}`).then((succeeded) => ({ succeeded, lateMs, endMs: nowMs() })));
  }
  return Promise.all(stories);
}

const calm = await offer(SCENARIO.calm);
ok(
  calm.every(({ succeeded }) => succeeded),
  'Calls were failing before the overload: is the machine busy?',
);
const stories = await offer(SCENARIO.overloaded);
const sent = (await upstream.ask('count')).received - calm.length;
await upstream.stop();

const { forMs } = SCENARIO.overloaded;
const successes = stories.filter(({ succeeded }) => succeeded);
// Answers that come once the load has ended would take the share above 100%.
const duringLoad = successes.filter(({ endMs }) => endMs <= forMs);
const latesMs = stories.map(({ lateMs }) => lateMs).sort((a, b) => a - b);

console.log(
  JSON.stringify({
    percentOfCapacity: (100 * duringLoad.length) / (capacityPerMs * forMs),
    timeouts: sent - successes.length,
    refusals: stories.length - sent,
    lateP99Ms: latesMs[Math.ceil(latesMs.length * 0.99) - 1],
  }),
);
