import { once } from 'node:events';
import { closeSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { scratchFolder } from './scratch.ts';
import { eventually, freePort, program } from './servers.ts';

/** Debian keeps servers outside a user's PATH, and HAProxy logs local time with no zone. */
const env = { ...process.env, TZ: 'UTC', PATH: `${process.env.PATH}:/usr/sbin` };

async function listening(port) {
  await eventually(async () => {
    const socket = connect(port, '127.0.0.1');
    await once(socket, 'connect');
    socket.resetAndDestroy();
  }, 5000);
  return `http://127.0.0.1:${port}`;
}

/** Runs nginx on loopback for this test. `http` gives its http block from a folder for logs and an address to listen on. */
export async function nginx(http) {
  const [folder, port] = [scratchFolder(), await freePort()];
  const temp = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((kind) => `${kind}_temp_path ${folder};`);
  const block = `${temp.join(' ')} ${http(folder, `127.0.0.1:${port}`)}`;
  writeFileSync(join(folder, 'nginx.conf'), `daemon off; master_process off; pid pid; events {} http { ${block} }`);
  await program('nginx', ['-p', folder, '-c', 'nginx.conf', '-e', 'error.log'], { env });
  return { origin: await listening(port), log: (name) => join(folder, name) };
}

/** Runs HAProxy on loopback for this test, with all its output in one log. `config` gets an address to listen on. */
export async function haproxy(config) {
  const [folder, port] = [scratchFolder(), await freePort()];
  const log = join(folder, 'haproxy.log');
  writeFileSync(join(folder, 'haproxy.cfg'), `${config(`127.0.0.1:${port}`)}\n`);
  const output = openSync(log, 'a');
  await program('haproxy', ['-db', '-f', 'haproxy.cfg'], { env, cwd: folder, stdio: ['ignore', output, output] });
  closeSync(output);
  return { origin: await listening(port), log };
}

/** Sends a request on a connection of its own, and waits until that closes, however the request ends. */
export function send(url, options = {}) {
  return new Promise((resolve) => {
    request(url, { agent: false, signal: AbortSignal.timeout(5000), ...options }, (response) =>
      response.on('error', () => {}).resume(),
    )
      .on('error', () => {})
      .on('close', resolve)
      .end();
  });
}

/** Waits until a log has this many lines that match. */
export function logged(path, pattern, count) {
  return eventually(() => {
    const text = readFileSync(path, 'utf8');
    if (text.split('\n').filter((line) => pattern.test(line)).length < count)
      throw new Error(`${path} has only:\n${text}`);
  }, 5000);
}
