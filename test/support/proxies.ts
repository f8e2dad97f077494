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
  });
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

/** Runs a server on loopback for this test, with all its output in one log. `start` writes its files and gives its command. */
async function server(start) {
  const [folder, port] = [scratchFolder(), await freePort()];
  const write = (name, content) => writeFileSync(join(folder, name), content);
  const [command, ...args] = start({ folder, port, write });
  const log = join(folder, 'output.log');
  const output = openSync(log, 'a');
  const home = { HOME: folder, XDG_CONFIG_HOME: folder, XDG_DATA_HOME: folder };
  await program(command, args, { env: { ...env, ...home }, cwd: folder, stdio: ['ignore', output, output] });
  closeSync(output);
  return { origin: await listening(port), log, folder };
}

/** Runs HAProxy. `config` gets an address to listen on. */
export const haproxy = (config) =>
  server(({ port, write }) => {
    write('haproxy.cfg', `${config(`127.0.0.1:${port}`)}\n`);
    return ['haproxy', '-db', '-f', 'haproxy.cfg'];
  });

/** Runs Caddy with one site, which has these directives. */
export const caddy = (site) =>
  server(({ port, write }) => {
    write('Caddyfile', `{\nadmin off\nauto_https off\n}\nhttp://:${port} {\nbind 127.0.0.1\n${site}\n}\n`);
    return ['caddy', 'run', '--config', 'Caddyfile'];
  });

/** Runs Traefik with this dynamic HTTP configuration. Its routes appear a moment after it listens. */
export const traefik = (http, ...flags) =>
  server(({ port, write }) => {
    write('routes.yml', JSON.stringify({ http }));
    const quiet = ['--global.checkNewVersion=false', '--global.sendAnonymousUsage=false'];
    const entry = `--entryPoints.web.address=127.0.0.1:${port}`;
    return ['traefik', ...quiet, entry, '--providers.file.filename=routes.yml', ...flags];
  });

/** Runs Apache as a proxy, in one process. */
export const apache = (config) =>
  server(({ folder, port, write }) => {
    const modules = ['mpm_event', 'authz_core', 'proxy', 'proxy_http'].map(
      (name) => `LoadModule ${name}_module /usr/lib/apache2/modules/mod_${name}.so`,
    );
    const start = ['ServerName shop.test', `Listen 127.0.0.1:${port}`, 'PidFile pid', 'ErrorLog error.log'];
    write('httpd.conf', `${[...modules, ...start, 'User #65534', 'Group #65534', config].join('\n')}\n`);
    return ['apache2', '-X', '-d', folder, '-f', 'httpd.conf'];
  });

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
