import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { tool } from './project.ts';

/** The oldest compatibility date at which one request can hand a slot to another. */
export const OLDEST = '2024-10-14';
/** From this date on, `nodejs_compat` needs no flag. */
export const NODE_BY_DEFAULT = '2026-08-04';

/** Bundles a worker with the conditions that Wrangler uses. */
export function bundleWorker({ run }, program, ...more) {
  const flags = ['--bundle', '--format=esm', '--conditions=workerd,worker,browser', '--external:node:*'];
  return run(tool('esbuild'), program, ...flags, ...more, '--outfile=bundle.js', '--metafile=bundle.json');
}

/** Serves the bundled worker on loopback for this test. It can connect to nothing but loopback. */
export async function startWorker({ folder, env }, compatibilityDate = OLDEST) {
  writeFileSync(
    join(folder, 'worker.capnp'),
    `using Workerd = import "/workerd/workerd.capnp";
    const config :Workerd.Config = (
      services = [
        (name = "main", worker = (
          modules = [(name = "bundle.js", esModule = embed "bundle.js")],
          compatibilityDate = "${compatibilityDate}",
          compatibilityFlags = [${compatibilityDate < NODE_BY_DEFAULT ? '"nodejs_compat"' : ''}],
        )),
        (name = "internet", network = (allow = ["127.0.0.1/32"])),
      ],
      sockets = [(name = "http", address = "127.0.0.1:0", http = (), service = "main")],
    );`,
  );
  const stdio = ['ignore', 'pipe', 'pipe', 'pipe'];
  const child = spawn(tool('workerd'), ['serve', 'worker.capnp', '--control-fd=3'], { cwd: folder, env, stdio });
  onTestFinished(() => child.kill('SIGKILL'));
  const worker = { log: '' };
  for (const output of [child.stdout, child.stderr]) output.on('data', (chunk) => (worker.log += chunk));
  const exited = once(child, 'close').then(() => Promise.reject(new Error(`workerd has exited: ${worker.log}`)));
  const [message] = await Promise.race([once(child.stdio[3], 'data'), exited]);
  const origin = `http://127.0.0.1:${JSON.parse(message).port}`;
  worker.ask = async (path, body) => (await fetch(origin + path, { method: 'POST', body })).json();
  return worker;
}
