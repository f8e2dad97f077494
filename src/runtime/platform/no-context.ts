import { AsyncResource } from 'node:async_hooks';

/** A resource keeps the async context in which it was made. This one is made at start-up, before any request. */
const root = new AsyncResource('SwitchgearBackground');

// A service may load Switchgear lazily, inside a request, and Node has no call that leaves every AsyncLocalStorage.
// So the stores are cleared where a resource keeps them: one symbol for each up to Node 22, and one for all from 24.
for (const symbol of Object.getOwnPropertySymbols(root)) {
  if (/^(?:kResourceStore|context_frame)$/.test(symbol.description ?? '')) Reflect.set(root, symbol, undefined);
}

/** Runs background work so that it sees no caller's `AsyncLocalStorage`, such as a user's credentials or a trace. */
export function runWithoutContext<Result>(work: () => Result): Result {
  // A resource of its own, so that work that calls `enterWith` can't change the root for later work.
  return root.runInAsyncScope(() => new AsyncResource('SwitchgearBackground').runInAsyncScope(work));
}
