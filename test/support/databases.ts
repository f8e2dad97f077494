import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { eventually, freePort, kill } from './servers.ts';

/** Starts a server on loopback with a folder of its own. The caller must `remove` it. */
async function serverOf(command, argsOf) {
  const folder = mkdtempSync(join(tmpdir(), `switchgear-${command}-`));
  const port = await freePort();
  const child = spawn(command, argsOf(folder, port), { stdio: 'ignore' });
  await once(child, 'spawn');
  await eventually(async () => {
    const socket = connect(port, '127.0.0.1');
    await once(socket, 'connect').finally(() => socket.destroy());
  }, 60_000);
  return {
    port,
    kill: () => kill(child),
    remove: () => kill(child).then(() => rmSync(folder, { recursive: true, force: true })),
  };
}

/** A MariaDB whose `root` has no password. */
export function mariadb() {
  return serverOf('mariadbd', (folder, port) => {
    const shared = ['--no-defaults', `--datadir=${folder}`, '--innodb-log-file-size=8M', '--skip-name-resolve'];
    if (process.getuid() === 0) shared.push('--user=root');
    execFileSync('mariadb-install-db', [...shared, '--auth-root-authentication-method=normal', '--skip-test-db']);
    return [...shared, `--port=${port}`, '--bind-address=127.0.0.1', `--socket=${join(folder, 'socket')}`];
  });
}

/** A MongoDB that can be told to fail commands, and that is to be the one member of the replica set `rs`. */
export function mongod() {
  return serverOf('mongod', (folder, port) => [
    ...['--dbpath', folder, '--port', String(port), '--bind_ip', '127.0.0.1', '--nounixsocket', '--replSet', 'rs'],
    ...['--wiredTigerCacheSizeGB', '0.25', '--setParameter', 'enableTestCommands=1'],
  ]);
}
