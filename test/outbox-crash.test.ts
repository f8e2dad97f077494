import { EventEmitter, once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { bothStores, open, upstreamOf } from './support/outboxes.ts';
import { eventually, kill, program } from './support/servers.ts';
import { seeded } from './support/workload.ts';

const WRITES = 1000;
const KILLS = 60;
const ACCOUNTS = 20;

// With this setting a commit is lost in a crash, unless the outbox overrides it.
const { stores, server } = bothStores('synchronous_commit=off');

/** One of the service's processes, which comes back when it is killed. */
async function replica(...args) {
  let child;
  let ready;
  const pending = new Map();
  const start = async () => {
    child = await program(process.execPath, ['--no-warnings', 'test/support/crashing-service.mjs', ...args], {
      stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
    });
    child.on('message', ({ n, answer }) => pending.get(n)?.(answer));
    await once(child, 'message');
  };
  ready = start();
  await ready;
  return {
    async write(write) {
      await ready;
      const answer = await new Promise((resolve) => {
        pending.set(write.n, resolve);
        child.send(write, (error) => error && resolve('killed'));
      });
      pending.delete(write.n);
      return answer;
    },
    crash() {
      expect(child.exitCode).toBe(null);
      ready = kill(child).then(() => {
        for (const resolve of pending.values()) resolve('killed');
        return start();
      });
      return ready;
    },
  };
}

/** Runs the whole ordeal, and gives what the callers heard and what the upstream saw. */
async function ordeal(place, idempotent) {
  const random = seeded(idempotent ? 1 : 2);
  const arrivals = new EventEmitter();
  const arrived = [];
  const upstream = await upstreamOf(async ({ body, headers }) => {
    arrived.push({ ...JSON.parse(body), key: headers['idempotency-key'] });
    arrivals.emit('write');
    return sleep(random() * 10, {});
  });
  const outbox = open(place);
  const replicas = await Promise.all([0, 1].map(() => replica(place, upstream.origin, String(idempotent))));
  const pick = () => replicas[Math.floor(random() * 2)];

  const answers = [];
  const acknowledged = () => answers.filter(({ answer }) => answer === 'live' || answer === 'queued');
  const count = (wanted) => answers.filter(({ answer }) => answer === wanted).length;
  let kills = 0;
  let next = 0;
  const caller = async (account) => {
    while (count('queued') < WRITES) {
      // The writes keep pace with the kills, so that every kill finds some under way.
      await sleep(random() * 100);
      if (count('queued') > ((kills + 1) * WRITES) / KILLS) continue;
      const write = { account, n: next++ };
      answers.push({ ...write, answer: await pick().write(write) });
    }
  };

  /** What a person does with a write in doubt: asks the upstream, then drops or retries it. */
  const doubted = [];
  const decide = async () => {
    const entries = await outbox.list({ state: 'in-doubt' });
    if (entries.length > 0) await sleep(50);
    for (const { id, args, problem } of entries) {
      doubted.push(problem);
      await outbox[arrived.some(({ n }) => n === args[0].n) ? 'drop' : 'retry']({ id, state: 'in-doubt' });
    }
  };

  const saboteur = async () => {
    for (; kills < KILLS; kills++) {
      if (kills % 4 === 0) await upstream.fail('down');
      else if (kills % 12 === 2 && idempotent) await upstream.fail('lost-response');
      else await upstream.recover();
      // Every other kill comes just after a write has reached the upstream, which is the worst moment.
      await Promise.race([sleep(random() * 200), ...(kills % 2 === 1 ? [once(arrivals, 'write')] : [])]);
      const crashes = [pick().crash()];
      if (place.startsWith('postgres:') && kills % 12 === 4) crashes.push(server().crash().then(server().start));
      await Promise.all(crashes);
      await decide().catch((error) => expect(error.code).toBe('OUTBOX_UNAVAILABLE'));
    }
    await upstream.fail('down');
  };
  await Promise.all([saboteur(), ...Array.from({ length: ACCOUNTS }, (_, account) => caller(account))]);
  await upstream.recover();
  await eventually(async () => {
    await decide();
    expect(await outbox.list()).toEqual([]);
  }, 90_000);
  expect(await outbox.backlog()).toMatchObject([{ pending: 0, inDoubt: 0, dead: 0 }]);

  const heard = Object.fromEntries(
    [...new Set(answers.map(({ answer }) => answer))].map((answer) => [answer, count(answer)]),
  );
  const repeats = arrived.length - new Set(arrived.map(({ n }) => n)).size;
  console.log(
    `${kills} kills; callers heard`,
    heard,
    `; ${repeats} arrived again; ${doubted.length} were listed in doubt`,
  );
  expect(['live', 'queued', 'killed', 'NOT_QUEUED', 'WRITE_IN_DOUBT']).toEqual(
    expect.arrayContaining(Object.keys(heard)),
  );
  return { answers, acknowledged: acknowledged(), arrived, repeats, doubted };
}

/** Every acknowledged write was applied once and in its account's order, and none that was said not to be sent. */
function expectApplied(applied, { answers, acknowledged }) {
  const ids = (writes) => writes.toSorted((a, b) => a.account - b.account).map(({ n }) => n);
  const promised = new Set(ids(acknowledged));
  expect(ids(applied).filter((n) => promised.has(n))).toEqual(ids(acknowledged));
  const all = new Set(ids(applied));
  expect(all.size).toBe(applied.length);
  expect(answers.filter(({ n, answer }) => answer === 'NOT_QUEUED' && all.has(n))).toEqual([]);
}

describe.each(stores)('two processes on %s, killed again and again', { timeout: 240_000 }, (_, newPlace) => {
  test('apply each idempotent write exactly once, in order, at an upstream that honours keys', async () => {
    const result = await ordeal(await newPlace(), true);
    const applied = result.arrived.filter(({ key }, index, all) => all.findIndex((each) => each.key === key) === index);
    expectApplied(applied, result);
    expect([result.repeats > 0, result.doubted]).toEqual([true, []]);
  });

  test('send any other write at most once, and list each that is in doubt', async () => {
    const result = await ordeal(await newPlace(), false);
    expectApplied(result.arrived, result);
    expect(result.doubted).toContainEqual(expect.stringContaining('may have stopped while sending'));
  });
});
