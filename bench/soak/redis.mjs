import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { listen } from '../harness/loopback.mjs';

/** A Redis of our own on loopback, which can be frozen, killed and brought back. */
export async function startRedis() {
  const probe = createServer();
  const { port } = new URL(await listen(probe));
  await once(probe.close(), 'close');
  const launch = () =>
    spawn('redis-server', ['--port', port, '--bind', '127.0.0.1', '--save', ''], { stdio: 'ignore' });
  let child = launch();
  await once(child, 'spawn');
  process.on('exit', () => child.kill('SIGKILL'));
  return {
    url: `redis://127.0.0.1:${port}`,
    freeze: () => child.kill('SIGSTOP'),
    kill: () => child.kill('SIGKILL'),
    mend() {
      if (child.signalCode === null) child.kill('SIGCONT');
      else child = launch();
    },
  };
}
