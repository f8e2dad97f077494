import { once } from 'node:events';

/** Has a server listen on a free port of loopback, and gives its origin. */
export async function listen(server) {
  await once(server.listen({ port: 0, host: '127.0.0.1', backlog: 4096 }), 'listening');
  return `http://127.0.0.1:${server.address().port}`;
}
