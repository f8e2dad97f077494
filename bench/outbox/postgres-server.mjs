// A PostgreSQL server for the benchmark alone, and a proxy that puts it further away.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';

const DEBIAN = '/usr/lib/postgresql';
const program = (name) => (existsSync(DEBIAN) ? join(DEBIAN, readdirSync(DEBIAN).sort().at(-1), 'bin', name) : name);

async function listening(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return server.address().port;
}

/** Starts a server on loopback, and gives its URL and the function that removes it. */
export async function startPostgres() {
  const folder = mkdtempSync(join(tmpdir(), 'switchgear-bench-postgres-'));
  // PostgreSQL refuses to run as root.
  const user = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : undefined;
  if (user) chownSync(folder, user.uid, user.gid);
  execFileSync(program('initdb'), ['-D', 'data', '-U', 'bench', '-A', 'trust', '--no-locale'], {
    cwd: folder,
    ...user,
  });

  const placeholder = createServer();
  const port = await listening(placeholder);
  await once(placeholder.close(), 'close');
  const args = ['-D', 'data', '-p', port, '-h', '127.0.0.1', '-k', ''];
  const server = spawn(program('postgres'), args, { cwd: folder, stdio: ['ignore', 'ignore', 'pipe'], ...user });
  for await (const line of createInterface(server.stderr)) if (line.includes('ready to accept connections')) break;
  server.stderr.resume();
  return {
    url: `postgres://bench@127.0.0.1:${port}/postgres`,
    async remove() {
      server.kill('SIGQUIT');
      await once(server, 'exit');
      rmSync(folder, { recursive: true });
    },
  };
}

/** The same database, with each answer held back for `delayMs`. */
export async function delayed(direct, delayMs) {
  const url = new URL(direct);
  const target = { host: url.hostname, port: Number(url.port || 5432), noDelay: true };
  const proxy = createServer({ noDelay: true }, (client) => {
    const real = connect(target).on('error', () => {});
    client.on('error', () => {}).on('close', () => real.destroy());
    client.pipe(real);
    real.on('data', (chunk) => setTimeout(() => client.write(chunk), delayMs));
  }).unref();
  url.host = `127.0.0.1:${await listening(proxy)}`;
  return url.href;
}
