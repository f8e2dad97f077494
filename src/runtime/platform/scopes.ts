import { AsyncLocalStorage } from 'node:async_hooks';

/** Marks the async context of one call's work, so that what the work asks of the same dependency can find that call. */
export interface Scope {
  readonly dependency: object;
  /** Cleared when the work ends: timers and sockets that it made keep the context, and must not keep the call. */
  call: object | undefined;
}

const storage = new AsyncLocalStorage<readonly Scope[]>();
let open = 0;
let lasting = false;

/**
 * Runs work in a scope, which must be closed. Up to Node 22 the storage slows every promise in the process, so unless
 * some scope was `frequent`, it is switched off again with the last one.
 */
export function runInScope(scope: Scope, frequent: boolean, work: () => unknown): unknown {
  open++;
  lasting ||= frequent;
  const outer = storage.getStore()?.filter(({ call }) => call !== undefined) ?? [];
  return storage.run([...outer, scope], work);
}

/** Ends a scope. */
export function closeScope(scope: Scope): void {
  if (scope.call === undefined) return;
  scope.call = undefined;
  if (--open === 0 && !lasting) storage.disable();
}

/** The innermost call to this dependency whose work is running the current code. */
export function callInScope(dependency: object): object | undefined {
  if (open === 0) return undefined;
  return storage.getStore()?.findLast((scope) => scope.dependency === dependency && scope.call !== undefined)?.call;
}
