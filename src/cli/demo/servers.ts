import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';

/** An HTTP server on loopback. */
export interface LocalServer {
  readonly origin: string;
  close(): void;
}

/** Serves on a free loopback port. */
export async function serve(listener: RequestListener): Promise<LocalServer> {
  const server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return {
    origin: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    close: () => server.close().closeAllConnections(),
  };
}

/** An upstream that answers in 5 to 25 ms, or never while `hanging` is set. */
export async function startUpstream(): Promise<
  LocalServer & { hanging: boolean; readonly requestsWhileHanging: number }
> {
  const state = { hanging: false, requestsWhileHanging: 0 };
  const server = await serve((_request, response) => {
    if (state.hanging) state.requestsWhileHanging++;
    else setTimeout(() => response.end('{"ok":true}'), 5 + Math.random() * 20);
  });
  return Object.assign(state, server);
}
