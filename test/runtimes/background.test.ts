import { afterAll, beforeAll, expect, test } from 'vitest';
import { freePort, postgres, program } from '../support/servers.ts';
import { tool, userProject } from './project.ts';
import { upstream } from './upstream.ts';

const { run } = userProject();
let database;
beforeAll(async () => {
  database = await postgres();
});
afterAll(() => database.remove());

const DENO_PERMISSIONS = ['--allow-net=127.0.0.1', '--allow-read', '--allow-write=.', '--allow-env', '--allow-sys'];

test.each([
  ['bun', ['--no-install']],
  ['deno', ['run', '--no-remote', '--no-prompt', ...DENO_PERMISSIONS]],
])('on %s, calls are recorded, a file is watched, state is shared and a queued write is sent', async (name, flags) => {
  const port = await freePort();
  await program('redis-server', ['--bind', '127.0.0.1', '--port', `${port}`, '--save', '']);
  const servers = {
    origin: await upstream(),
    postgres: await database.newDatabase(),
    redis: { host: '127.0.0.1', port },
  };
  const { stdout, stderr } = await run(tool(name), ...flags, 'background.mjs', JSON.stringify({ name, ...servers }));
  expect([JSON.parse(stdout), stderr]).toEqual([
    { watched: 20_000, recorded: 1, connected: true, write: ['queued', '100', true, []] },
    '',
  ]);
});
