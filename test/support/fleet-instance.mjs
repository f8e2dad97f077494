// One process of a fleet. It makes the calls that its parent asks for, and answers with their results and its figures.
import { httpDependency } from 'switchgear/http';
import { shareState } from 'switchgear/redis';

const [url, origin, skew] = process.argv.slice(2);
const [wall, monotonic] = [Date.now, performance.now.bind(performance)];
Date.now = () => wall() + Number(skew);
performance.now = () => monotonic() + Math.abs(Number(skew));

const catalog = httpDependency('catalog', {
  origin,
  timeout: { connect: '10s', read: '20s', total: '20s' },
  breaker: { window: { calls: 4 }, minCalls: 4, cooldown: { initial: '1s', jitter: 0 } },
});
const fleet = shareState([catalog], { url, name: 'shop', interval: 50, timeout: '3s' });
const transitions = [];
catalog.on('transition', ({ to, reason }) => transitions.push(`${to}: ${reason}`));
await fleet.ready;

const call = (path) =>
  catalog.request({ method: 'GET', path }).then(
    ({ statusCode, body }) => body.dump().then(() => statusCode),
    (error) => error.code,
  );
const report = (results) => process.send({ results, transitions, state: catalog.state, ...catalog.stats().fleet });
process.on('message', async ({ calls, path }) =>
  report(await Promise.all(Array.from({ length: calls }, () => call(path)))),
);
report([]);
