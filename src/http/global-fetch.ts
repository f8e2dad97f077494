// Requests are made with `globalThis.fetch`, so that mocks and tracers that replace it keep working. But it may have
// been replaced by a guarded `fetch`, or by a wrapper of one. A request of ours that comes back to us that way is handed
// to the runtime's own `fetch`.

/** Marks the options of our own requests, with the number of times that they have come back. Both builds know it. */
const RETURNS = Symbol.for('switchgear.fetch');
/** A request comes back once for each copy of Switchgear that is loaded. */
const MAX_RETURNS = 5;

type Init = RequestInit & { [RETURNS]?: number };
type Input = Request | URL | string;

const runtimeFetch = globalThis.fetch;
// Node loads its own undici on first use, and whichever undici loads first becomes the global dispatcher. If that were
// ours, importing Switchgear would change how every plain `fetch` is sent. This file is evaluated before ours loads.
Reflect.get(globalThis, 'Headers');
/** The replacements of `globalThis.fetch` that are known to lead back to us. */
const leadingBack = new WeakSet<typeof fetch>();
/** The request that is being handed to a replacement. A wrapper that turns it into a `Request` drops the mark. */
let handingOver: { readonly url: string; readonly init: Init } | undefined;

/** Calls `globalThis.fetch`, without being guarded again if that is a guarded `fetch`. */
export function unguardedFetch(input: Input, init: RequestInit | undefined): Promise<Response> {
  const { fetch } = globalThis;
  const marked: Init = { ...init, [RETURNS]: 0 };
  if (fetch === runtimeFetch || leadingBack.has(fetch)) return runtimeFetch(input, marked);
  handingOver = { url: urlOf(input), init: marked };
  try {
    return fetch(input, marked);
  } finally {
    handingOver = undefined;
  }
}

/** If this is a request of `unguardedFetch` that has come back, sends it. Otherwise it returns undefined. */
export function sendIfOurs(input: Input, init: Init): Promise<Response> | undefined {
  const ours = RETURNS in init ? init : handingOver?.url === urlOf(input) && { ...handingOver.init, ...init };
  if (!ours) return undefined;
  handingOver = undefined;
  leadingBack.add(globalThis.fetch);
  const returns = (ours[RETURNS] as number) + 1;
  if (returns <= MAX_RETURNS) return runtimeFetch(input, { ...ours, [RETURNS]: returns } as Init);
  return Promise.reject(new TypeError("Import 'switchgear/http' before you replace globalThis.fetch with its fetch"));
}

/** The URL that was given to `fetch`, as text. */
export function urlOf(input: Input): string {
  return input instanceof Request ? input.url : String(input);
}
