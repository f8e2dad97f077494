import { Agent, get } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { ROUTES, SCENARIO } from './scenario.mjs';

const { perSecondPerRoute, endsAtMs, patienceMs } = SCENARIO;
const WARM_UP = { forMs: 2500, inFlight: 16 };
// With a timeout of its own, the agent drops an idle socket before the server's Keep-Alive header says that it will.
const agent = new Agent({ keepAlive: true, timeout: patienceMs });

/** How a request ended: `live`, `fallback`, `error`, or `wrong` for an answer that belongs to no such request. */
async function ask(origin, path) {
  let timer;
  try {
    const response = await new Promise((resolve, reject) => {
      const request = get(origin + path, { agent }, resolve).on('error', reject);
      timer = setTimeout(() => request.destroy(), patienceMs);
    });
    const body = await text(response);
    if (response.statusCode !== 200) return 'error';
    if (body === path) return 'live';
    return body === 'fallback' ? 'fallback' : 'wrong';
  } catch {
    return 'error';
  } finally {
    clearTimeout(timer);
  }
}

/** Gets every process's code compiled, at whatever pace they can take. Cold, they would fall behind before the hang. */
export async function warmUp(origin) {
  const untilMs = performance.now() + WARM_UP.forMs;
  async function lane(_, index) {
    while (performance.now() < untilMs) await ask(origin, `/${ROUTES[index % ROUTES.length]}/warm-up`);
  }
  await Promise.all(Array.from({ length: WARM_UP.inFlight }, lane));
}

/** Sends requests on a fixed schedule, whatever became of the earlier ones, and gives the story of each. */
export async function offerLoad(origin) {
  const beganMs = performance.now();
  const nowMs = () => performance.now() - beganMs;
  const gapMs = 1000 / (perSecondPerRoute * ROUTES.length);
  const requests = [];
  for (let index = 0; index * gapMs < endsAtMs; index++) {
    const dueMs = index * gapMs;
    while (nowMs() < dueMs) await sleep(dueMs - nowMs());
    const route = ROUTES[index % ROUTES.length];
    const lateMs = nowMs() - dueMs;
    // Timed from when it was due, so that a stall here can't hide one in the service.
    const story = (outcome) => ({ route, dueMs, lateMs, outcome, tookMs: nowMs() - dueMs });
    requests.push(ask(origin, `/${route}/${index}`).then(story));
  }
  const stories = await Promise.all(requests);
  agent.destroy();
  return stories;
}
