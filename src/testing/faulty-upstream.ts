import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Duration, parseDuration } from '../config/duration.ts';
import { quote } from '../config/fields.ts';

const FAULTS = ['down', 'hang', 'reset', 'lost-response', 'broken-body'] as const;

/**
 * How an upstream misbehaves: an HTTP status; a delay before the usual answer; `down`, which refuses connections; `hang`
 * and `reset`, which never handle the request; `lost-response` and `broken-body`, which handle it and then cut the answer.
 */
export type Fault = (typeof FAULTS)[number] | number | { readonly delay: Duration };

/** A request that reached the upstream. */
export interface UpstreamRequest {
  readonly method: string;
  /** The path with its query. */
  readonly url: string;
  readonly headers: IncomingHttpHeaders;
  readonly body: string;
}

/** Answers a request: with a `Response`, or with a value to send as JSON. */
export type UpstreamHandler = (request: UpstreamRequest) => unknown;

/** A real HTTP server on loopback that fails on command. */
export interface FaultyUpstream {
  readonly origin: string;
  /** Every request that arrived, whatever became of it. */
  readonly requests: readonly UpstreamRequest[];
  /** Gives this fault to every request from now on. */
  fail(fault: Fault): Promise<void>;
  /** Answers as usual again. */
  recover(): Promise<void>;
  close(): Promise<void>;
}

/** Starts an upstream for a test. Unless given a handler, it answers `{ "ok": true }`. */
export async function faultyUpstream(handler: UpstreamHandler = () => ({ ok: true })): Promise<FaultyUpstream> {
  const requests: UpstreamRequest[] = [];
  let current: Fault | undefined;

  const serve = async (incoming: IncomingMessage, response: ServerResponse): Promise<void> => {
    const { method = '', url = '', headers } = incoming;
    const fault = current;
    const request = { method, url, headers, body: await text(incoming) };
    requests.push(request);
    await answer(response, fault, () => handler(request));
  };
  const server = createServer((incoming, response) => {
    // If the handler throws, the test sees the error as a 500 response. A client that has disconnected is harmless.
    serve(incoming, response).catch((error) => response.writeHead(500).end(String(error)));
  }).unref();
  const listen = (port: number): Promise<unknown> => once(server.listen(port, '127.0.0.1'), 'listening');
  const close = async (): Promise<void> => {
    if (!server.listening) return;
    server.close().closeAllConnections();
    await once(server, 'close');
    // Clients in this process must see their connections close, or their next request would look as if it had been sent.
    await sleep(10);
  };
  await listen(0);
  const { port } = server.address() as AddressInfo;

  const change = async (fault: Fault | undefined): Promise<void> => {
    current = fault;
    if (fault === 'down') await close();
    else if (!server.listening) await listen(port);
  };
  return {
    origin: `http://127.0.0.1:${port}`,
    requests,
    fail: async (fault) => change(checked(fault)),
    recover: () => change(undefined),
    close,
  };
}

async function answer(response: ServerResponse, fault: Fault | undefined, handle: () => unknown): Promise<void> {
  if (fault === 'hang') return;
  if (fault === 'reset') return void response.socket?.resetAndDestroy();
  if (typeof fault === 'object') await sleep(parseDuration(fault.delay), undefined, { ref: false });

  const result = typeof fault === 'number' ? Response.json({ error: fault }, { status: fault }) : await handle();
  if (fault === 'lost-response') return void response.destroy();
  const reply = result instanceof Response ? result.clone() : Response.json(result ?? null);
  const body = Buffer.from(await reply.arrayBuffer());
  response.writeHead(reply.status, [...reply.headers].flat());
  if (fault === 'broken-body') response.write(body.subarray(0, body.length >> 1), () => response.destroy());
  else response.end(body);
}

function checked(fault: Fault): Fault {
  const isStatus = Number.isInteger(fault) && Number(fault) >= 400 && Number(fault) <= 599;
  const isDelay = typeof fault === 'object' && parseDuration(fault?.delay) >= 0;
  if (isStatus || isDelay || FAULTS.some((name) => name === fault)) return fault;
  throw new TypeError(
    `The fault is ${quote(fault)}; give a status from 400 to 599, { delay: '2s' }, or one of ${FAULTS.join(', ')}`,
  );
}
