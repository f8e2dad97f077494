import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { listen } from '../support/sockets.ts';

export const LARGE_BYTES = 4 * 1024 * 1024;

/** An upstream whose path names its behaviour. `/still-open` counts the requests with `?cut` that are not cut off. */
export async function upstream() {
  const cut = { all: 0, open: 0 };
  const routes = {
    ok: (response) => response.end('ok'),
    status: (response, code) => response.writeHead(Number(code)).end(),
    silent: () => {},
    stall: (response) => response.write('part'),
    drip(response) {
      const timer = setInterval(() => response.write('.'), 30);
      response.on('close', () => clearInterval(timer));
    },
    reset: (response) => response.write('part', () => setTimeout(() => response.socket?.resetAndDestroy(), 100)),
    gzip: (response) => response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync('x'.repeat(1000))),
    large: (response) => response.end('x'.repeat(LARGE_BYTES)),
    loop: (response) => response.writeHead(302, { location: '/loop' }).end(),
    redirect: (response, code, location) => response.writeHead(Number(code), { location }).end('moved'),
    async see(response) {
      const { method, url, headers } = response.req;
      const body = await text(response.req).catch(() => '');
      response.setHeader('set-cookie', ['a=1', 'b=2']).end(JSON.stringify({ method, url, headers, body }));
    },
    async 'still-open'(response) {
      for (let waits = 0; waits < 100 && cut.open > 0; waits++) await sleep(20);
      response.end(JSON.stringify(cut));
    },
  };
  const server = createServer((request, response) => {
    const [path, query] = request.url.split('?');
    const [, route, argument] = path.split('/');
    if (query === 'cut') {
      cut.all++;
      cut.open++;
      response.on('close', () => cut.open--);
    }
    routes[route](response, argument, query);
  });
  return (await listen(server)).origin;
}
