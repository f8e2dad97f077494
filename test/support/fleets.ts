import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { expect, onTestFinished, vi } from 'vitest';
import { shareState } from '../../src/fleet/redis.ts';
import { dependency } from '../../src/index.ts';
import { fail } from './calls.ts';
import { scratchFile } from './scratch.ts';
import { eventually, freePort, kill, program } from './servers.ts';
import { listen } from './sockets.ts';

export const [STATE, INSTANCES, VOTES] = ['state', 'instances', 'votes'].map(
  (key) => `switchgear:{shop:catalog}:${key}`,
);

/** A Redis server of our own on loopback that keeps nothing on disk, with a client for the test to look inside. */
export async function redisServer(password, ...settings) {
  const port = await freePort();
  const config = scratchFile(
    'redis.conf',
    `port ${port}\nbind 127.0.0.1\nsave ""\n${password ? `requirepass ${password}` : ''}`,
  );
  const admin = new Redis({ host: '127.0.0.1', port, password, retryStrategy: () => 20, enableOfflineQueue: false });
  admin.on('error', () => {});
  onTestFinished(() => admin.disconnect());
  let child;
  const server = {
    port,
    url: `redis://127.0.0.1:${port}`,
    admin,
    async start() {
      child = await program('redis-server', [config, ...settings]);
      await eventually(() => admin.ping());
    },
    signal: (name) => child.kill(name),
    kill: () => kill(child),
    agreement: async () => JSON.parse(await admin.hget(STATE, 'agreement')),
  };
  await server.start();
  return server;
}

/** A way to the server that can be cut. */
export async function cable({ port }) {
  let whole = true;
  const relay = await listen(
    createServer((socket) => {
      if (!whole) return socket.destroy();
      const onward = connect(port, '127.0.0.1').on('error', () => {});
      socket
        .on('close', () => onward.destroy())
        .pipe(onward.on('close', () => socket.destroy()))
        .pipe(socket);
    }),
    'redis',
  );
  return {
    url: relay.origin,
    async cut() {
      whole = false;
      await Promise.all([...relay.sockets].map((socket) => once(socket.destroy(), 'close')));
    },
    mend() {
      whole = true;
    },
  };
}

const TODAY = { dependency, shareState };

/** The options of `join` for a self-tuning breaker. */
export const SELF_TUNING = { options: { breaker: undefined } };

/** One instance's dependency, in the fleet. It opens after 2 failures, for a minute unless told otherwise. */
export async function join({ url }, { cooldown = '1m', breaker, options, library = TODAY, ...sharing } = {}) {
  const dep = library.dependency('catalog', {
    timeout: { total: '20s' },
    breaker: { window: { calls: 2 }, minCalls: 2, cooldown: { initial: cooldown, jitter: 0 }, ...breaker },
    ...options,
  });
  const fleet = library.shareState([dep], { url, name: 'shop', interval: 40, timeout: '5s', ...sharing });
  onTestFinished(() => fleet.close());
  const transitions = [];
  dep.on('transition', ({ to, reason }) => transitions.push(`${to}: ${reason}`));
  await fleet.ready;
  return Object.assign(dep, { fleet, transitions });
}

/** Instances that have all heard of each other. */
export async function fleetOf(size, server, options) {
  const all = await Promise.all(Array.from({ length: size }, () => join(server, options)));
  await hear(all, { connected: true, instances: size });
  return all;
}

export const hear = (all, stats) =>
  eventually(() => expect(all.map((dep) => dep.stats().fleet)).toMatchObject(all.map(() => stats)));
export const reach = (all, state) =>
  eventually(() => expect(all.map((dep) => dep.state)).toEqual(all.map(() => state)));

/** Fails two calls on each at once, so that each opens on its own evidence. */
export const trip = (all, options) =>
  Promise.allSettled(all.flatMap((dep) => [0, 1].map(() => dep.call(fail, options))));

/** Waits until each instance has been through a whole sync that began after this call. */
export async function synced({ admin }) {
  for (let round = 0; round < 3; round++) {
    const leases = async () =>
      (await admin.zrange(INSTANCES, '0', '-1', 'WITHSCORES')).flat().filter((_, at) => at % 2);
    const latest = Math.max(...(await leases()));
    await eventually(async () => expect(Math.min(...(await leases()))).toBeGreaterThan(latest));
  }
}

/** Calls each instance every few milliseconds until the test ends. */
export function traffic(all, work, everyMs = 10) {
  let on = true;
  const flowing = (async () => {
    for (; on; await sleep(everyMs)) for (const dep of all) dep.call(() => work(dep)).catch(() => {});
  })();
  onTestFinished(() => {
    on = false;
    return flowing;
  });
}

/** Collects the process's warnings in place of printing them. */
export function warnings() {
  const heard = [];
  const spy = vi.spyOn(process, 'emitWarning').mockImplementation((message) => heard.push(message));
  onTestFinished(() => spy.mockRestore());
  return heard;
}
