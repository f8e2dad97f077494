import { Deadline } from '../runtime/platform/timer-queue.ts';
import { engine } from './choose-engine.ts';
import type { Sender } from './sender.ts';
import { optionsOf } from './upstream.ts';

/**
 * A `fetch` through a replacement of `globalThis.fetch`. A tracer passes the request on to its dispatcher, where all is
 * as usual. A mock answers by itself, so the default headers, the read timeout and the verdict are applied out here too.
 */
export async function fetchThroughReplacement(
  input: Request | string,
  given: RequestInit,
  sender: Sender,
): Promise<Response> {
  const { transport } = sender;
  const { guard, timeout } = transport.attempt;
  const original = typeof input === 'string' ? undefined : input;
  const { method = original?.method ?? 'GET', body } = given;
  const headers = new Headers(given.headers ?? original?.headers);
  const init = addDefaults(headers, optionsOf(guard).headers, body) ? { ...given, headers } : given;
  // An invalid request throws here, so that any later error is the replacement's.
  new Request(original?.url ?? input, { method, headers, body: body == null ? null : '' });

  const wait = new HeadersWait(sender);
  guard.deadlines.set(wait, guard.clock.now() + (timeout.read as number));
  try {
    return await engine.fetch(input, init, sender);
  } catch (error) {
    if (sender.latest === undefined && !sender.signal?.aborted) transport.noteUnseenFailure(method);
    throw error;
  } finally {
    guard.deadlines.clear(wait);
  }
}

/** Returns whether any was added. A form or a blob has a content type of its own, which `fetch` has yet to set. */
function addDefaults(headers: Headers, defaults: Record<string, string | undefined> = {}, body: unknown): boolean {
  const isTyped = body instanceof FormData || body instanceof URLSearchParams || (body instanceof Blob && body.type);
  const missing = Object.entries(defaults).filter(
    ([name, value]) => value !== undefined && !headers.has(name) && !(isTyped && name === 'content-type'),
  );
  for (const [name, value] of missing) headers.set(name, value as string);
  return missing.length > 0;
}

/** The read timeout of a request that has not reached its dispatcher. */
class HeadersWait extends Deadline {
  private readonly sender: Sender;

  constructor(sender: Sender) {
    super('SwitchgearHeadersWait');
    this.sender = sender;
  }

  due(nowMs: number): void {
    const { latest, transport } = this.sender;
    if (latest === undefined) transport.attempt.timedOut('read', nowMs);
  }
}
