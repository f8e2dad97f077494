import type { Dispatcher } from 'undici';

/**
 * One request of a `fetch`, which makes another for each redirect. It travels from this engine's front end to its back
 * end beside the dispatch's options, of which only the headers change on the way.
 */
export interface Hop {
  /** The URL, the method, and the body unless that is `upload`. */
  readonly request: Request;
  /** A body that the caller is still producing. */
  readonly upload: AsyncIterable<Uint8Array | string> | undefined;
  /** The caller's other options, such as workerd's `cf` or Deno's `client`. */
  readonly init: RequestInit;
  /** The runtime's own response, once its headers are in. */
  response?: Response;
}

/** The options that the native engine dispatches. */
export type HopOptions = Dispatcher.DispatchOptions & { readonly hop: Hop };
