import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';
import { onTestFinished, vi } from 'vitest';
import { refusingOrigin } from './sockets.ts';

export const freePort = async () => Number(new URL(await refusingOrigin()).port);

/** Tries a check until it passes. */
export const eventually = (check, timeout = 20_000) => vi.waitFor(check, { timeout, interval: 20 });

/** Starts a program, which is killed when the test ends. It rejects if the program is missing. */
export async function program(command, args, options = {}) {
  const child = spawn(command, args, { stdio: 'ignore', ...options });
  await once(child, 'spawn');
  onTestFinished(() => kill(child));
  return child;
}

export async function kill(child) {
  if (child.exitCode !== null || child.signalCode !== null) return;
  child.kill('SIGKILL');
  await once(child, 'exit');
}

/** Runs one statement on a connection of its own. */
export async function sql(url, text) {
  const client = new pg.Client(url);
  client.on('error', () => {});
  await client.connect();
  try {
    return (await client.query(text)).rows;
  } finally {
    await client.end();
  }
}

/** A PostgreSQL server of our own on loopback, which the caller must `remove`. */
export async function postgres(...settings) {
  const debian = '/usr/lib/postgresql';
  const bin = (name) => (existsSync(debian) ? join(debian, readdirSync(debian).sort().at(-1), 'bin', name) : name);
  const folder = mkdtempSync(join(tmpdir(), 'switchgear-postgres-'));
  // PostgreSQL refuses to run as root.
  const options = { cwd: folder, stdio: 'ignore', ...(process.getuid() === 0 && { uid: 65534, gid: 65534 }) };
  if (options.uid !== undefined) chownSync(folder, options.uid, options.gid);
  execFileSync(
    bin('initdb'),
    ['-D', 'data', '-U', 'test', '-A', 'trust', '-E', 'UTF8', '--no-locale', '--no-sync'],
    options,
  );

  const port = await freePort();
  const all = [`port=${port}`, 'listen_addresses=127.0.0.1', 'unix_socket_directories=', ...settings];
  const urlOf = (database) => `postgres://test@127.0.0.1:${port}/${database}`;
  let child;
  let databases = 0;
  const server = {
    async start() {
      await eventually(async () => {
        // It exits at once while processes of its last life are still going.
        if (child === undefined || child.exitCode !== null || child.signalCode !== null) {
          child = spawn(bin('postgres'), ['-D', 'data', ...all.flatMap((setting) => ['-c', setting])], options);
        }
        await sql(urlOf('postgres'), 'SELECT 1');
      });
    },
    /** Signals the server and each of its own children. */
    signal(name) {
      if (child.exitCode !== null || child.signalCode !== null) return;
      child.kill('SIGSTOP');
      const children = readFileSync(`/proc/${child.pid}/task/${child.pid}/children`, 'utf8').match(/\d+/g) ?? [];
      for (const pid of children) process.kill(Number(pid), name);
      child.kill(name);
    },
    async crash() {
      server.signal('SIGKILL');
      await kill(child);
    },
    async newDatabase() {
      const name = `test_${++databases}`;
      await sql(urlOf('postgres'), `CREATE DATABASE ${name}`);
      return urlOf(name);
    },
    async remove() {
      if (child.exitCode === null && child.signalCode === null) {
        server.signal('SIGCONT');
        child.kill('SIGQUIT');
        await once(child, 'exit');
      }
      rmSync(folder, { recursive: true, force: true });
    },
  };
  await server.start();
  return server;
}
