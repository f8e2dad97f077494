import { AsyncLocalStorage } from 'node:async_hooks';

// Requests are made with `globalThis.fetch`, so that mocks and tracers that replace it keep working. But it may have
// been replaced by a guarded `fetch`, or by a wrapper of one. A request of ours that comes back to us that way is handed
// to the runtime's own `fetch`.

/** Marks the options of our own requests with their dependency's name. Both builds know the symbol. */
export const SENT_BY = Symbol.for('switchgear.fetch');

type Init = RequestInit & { [SENT_BY]?: string | undefined };
type Input = Request | URL | string;

/** A request that has been handed to a replacement of `globalThis.fetch`. */
interface Handover {
  readonly url: string;
  readonly init: Init;
  readonly replacement: typeof fetch;
  /** How often it has come back. */
  returns: number;
  /** Timers and sockets that the replacement has made keep its context after the request is over. */
  over: boolean;
}

/** A request comes back once for each copy of Switchgear that is loaded. */
const MAX_RETURNS = 5;

const runtimeFetch = globalThis.fetch;
// Node loads its own undici on first use, and whichever undici loads first becomes the global dispatcher. If that were
// ours, importing Switchgear would change how every plain `fetch` is sent. This file is evaluated before ours loads.
Reflect.get(globalThis, 'Headers');

/** For each replacement, the dependencies that it is known to lead back to. Their requests have passed it already. */
const leadingBack = new WeakMap<typeof fetch, Set<string | undefined>>();
/** A wrapper that turns a request into a `Request` drops its mark, so the async context carries it too. */
const handovers = new AsyncLocalStorage<Handover>();

/** Whether a dependency's requests go through something else than the runtime's own `fetch`. */
export function isReplaced(sender: string | undefined): boolean {
  const { fetch } = globalThis;
  if (fetch === runtimeFetch || SENT_BY in fetch || leadingBack.get(fetch)?.has(sender)) return false;
  // What the replacement itself asks of us, such as a token, must not go round through it again.
  return handovers.getStore()?.over !== false;
}

/** Marks a guarded `fetch`, so that no request of ours is handed to it. */
export function markAsGuarded(fetch: object): void {
  Object.defineProperty(fetch, SENT_BY, { value: true });
}

/** Calls `globalThis.fetch`, without being guarded again if that leads to a guarded `fetch`. */
export function unguardedFetch(input: Input, init: Init): Promise<Response> {
  if (!isReplaced(init[SENT_BY])) return runtimeFetch(input, init);
  const marked = { [SENT_BY]: undefined, ...init };
  const handover: Handover = {
    url: urlOf(input),
    init: marked,
    replacement: globalThis.fetch,
    returns: 0,
    over: false,
  };
  return handovers
    .run(handover, async () => handover.replacement.call(globalThis, input, marked))
    .finally(() => (handover.over = true));
}

/** If this is a request of `unguardedFetch` that has come back to the dependency `name`, sends it. */
export function sendIfOurs(name: string, input: Input, init: Init): Promise<Response> | undefined {
  const handover = handovers.getStore();
  const isHandedOver = handover?.over === false && (SENT_BY in init || handover.url === urlOf(input));
  // A marked request that is no handover of ours comes from another copy of Switchgear.
  if (!isHandedOver) return SENT_BY in init ? runtimeFetch(input, init) : undefined;
  const { replacement, init: ours } = handover;
  if (ours[SENT_BY] === name) leadingBack.set(replacement, new Set(leadingBack.get(replacement)).add(name));
  if (++handover.returns > MAX_RETURNS) {
    return Promise.reject(new TypeError("Import 'switchgear/http' before you replace globalThis.fetch with its fetch"));
  }
  // The wrapper may have changed the headers or the body. Only the way to send it is ours.
  const { dispatcher, [SENT_BY]: sender } = ours;
  return runtimeFetch(input, { ...init, ...(dispatcher && { dispatcher }), [SENT_BY]: sender } as Init);
}

/** The URL that was given to `fetch`, as text. */
export function urlOf(input: Input): string {
  return input instanceof Request ? input.url : String(input);
}
