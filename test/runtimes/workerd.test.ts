import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, describe, expect, test } from 'vitest';
import { refusingOrigin } from '../support/sockets.ts';
import { userProject } from './project.ts';
import { upstream } from './upstream.ts';
import { bundleWorker, NODE_BY_DEFAULT, startWorker } from './workerd.ts';

const project = userProject();
const times = (count, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)));
const PATIENTLY = { timeout: 10_000 };

describe('a dependency that many requests share', () => {
  beforeAll(() => bundleWorker(project, 'worker.mjs'));

  test('is bundled without undici', () => {
    const inputs = Object.keys(JSON.parse(readFileSync(join(project.folder, 'bundle.json'), 'utf8')).inputs);
    expect(inputs.filter((path) => /undici|node-engine/.test(path))).toEqual([expect.stringMatching(/no-node-engine/)]);
  });

  test('is refused at a compatibility date where a queued call would hang', async () => {
    await expect(startWorker(project, '2024-09-23')).rejects.toThrow('set compatibility_date to 2024-10-14 or later');
  });

  test('times out in each request, one after another and at once', async () => {
    const worker = await startWorker(project);
    const seen = [await worker.ask('/call/quick/ok')];
    for (let i = 0; i < 3; i++) seen.push(await worker.ask('/call/quick/hang'));
    seen.push(...(await times(5, () => worker.ask('/call/quick/hang'))));
    expect([seen, worker.log]).toEqual([['ok', ...Array(8).fill('TimeoutError total')], '']);
  });

  test('has a status view with the calls of earlier requests, and real times', async () => {
    const [beganAt, worker] = [Date.now(), await startWorker(project)];
    for (const work of ['ok', 'fail', 'hang']) await worker.ask(`/call/quick/${work}`);
    const { started, dependencies } = await worker.ask('/status');
    expect([dependencies[0].lastMinute, worker.log]).toMatchObject([{ successes: 1, failures: 2, timeouts: 1 }, '']);
    for (const time of [Date.parse(started), dependencies[0].history.since]) {
      expect(Math.abs(time - beganAt)).toBeLessThan(60_000);
    }
  });

  test("runs a queued call in its own request, when another request's call frees the slot", async () => {
    const worker = await startWorker(project);
    expect(await times(6, (index) => worker.ask('/call/queued/echo', `${index}`))).toEqual([...'012345']);
    expect([(await worker.ask('/stats/queued')).bulkhead.active, worker.log]).toEqual([0, '']);
  });

  test('makes queued HTTP requests, each under its read timeout', async () => {
    const [worker, origin] = await Promise.all([startWorker(project), upstream()]);
    const seen = await times(8, (index) => worker.ask(index < 2 ? '/fetch/silent' : '/fetch/ok', origin));
    expect([seen, worker.log]).toEqual([[...Array(2).fill('TimeoutError read'), ...Array(6).fill('ok')], '']);
  });

  test('records the outcome of a call whose request has responded', async () => {
    const worker = await startWorker(project);
    await worker.ask('/leave/single/slow');
    await expect
      .poll(() => worker.ask('/stats/single'), PATIENTLY)
      .toMatchObject({ successes: 1, bulkhead: { active: 0 } });
    await worker.ask('/leave/single/hang');
    await expect.poll(() => worker.ask('/stats/single'), PATIENTLY).toMatchObject({ timeouts: { total: 1 } });
  });

  test('takes back the slots, probes and retries of requests that were cut short', async () => {
    const worker = await startWorker(project);
    await worker.ask('/call/probing/fail');
    await expect.poll(() => worker.ask('/stats/probing'), PATIENTLY).toMatchObject({ state: 'half-open' });
    for (const path of ['/abort/single/hang/hang', '/abort/probing/hang', '/abort/retrying/fail']) {
      await expect(worker.ask(path)).rejects.toThrow();
    }
    await sleep(2000);
    // No timer of theirs has fired.
    expect(await worker.ask('/stats/single')).toMatchObject({ calls: 0, bulkhead: { active: 1, queued: 1 } });

    for (const name of ['single', 'probing', 'retrying']) {
      expect(await worker.ask(`/call/${name}/ok`), name).toBe('ok');
      expect(await worker.ask(`/stats/${name}`)).toMatchObject({ state: 'closed', bulkhead: { active: 0, queued: 0 } });
      expect(await worker.ask(`/close/${name}`), name).toBe('closed');
    }
  });

  test('still times a call out that it took for lost, because its request was only slow', async () => {
    const worker = await startWorker(project);
    expect(await worker.ask('/stall')).toEqual({
      first: 'TimeoutError total',
      aborted: true,
      second: 'ok',
      cancelled: 1,
    });
    expect(await worker.ask('/close/single')).toBe('closed');
  });

  test('keeps no request alive for the end of a cooldown', async () => {
    const worker = await startWorker(project);
    await worker.ask('/background');
    await sleep(600);
    expect([(await worker.ask('/stats/watched')).state, await worker.ask('/outlived')]).toEqual(['open', false]);
  });
});

test('recording, watching a file, an outbox and a fleet throw', async () => {
  await bundleWorker(project, 'stores-worker.mjs', '--platform=node');
  const worker = await startWorker(project, NODE_BY_DEFAULT);
  expect(await worker.ask('/', await refusingOrigin())).toEqual(
    ['record', 'watch()', 'postgresOutbox()', 'shareState()'].map((feature) =>
      expect.stringContaining(`ConfigError: ${feature} can't work on workerd`),
    ),
  );
});
