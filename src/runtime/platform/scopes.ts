import { AsyncLocalStorage } from 'node:async_hooks';

/** Marks the async context of one attempt's work, so that calls made by that work can find the attempt. */
export interface Scope {
  readonly dependency: object;
  /** Cleared when the work ends. Timers and sockets that the work made keep the scope, and must not keep the attempt. */
  attempt: object | undefined;
}

const storage = new AsyncLocalStorage<readonly Scope[]>();

/** Runs work inside a scope. */
export function runInScope(scope: Scope, work: () => unknown): unknown {
  const outer = storage.getStore()?.filter(({ attempt }) => attempt !== undefined) ?? [];
  return storage.run([...outer, scope], work);
}

/** The innermost attempt on this dependency whose work is running the current code. */
export function attemptInScope(dependency: object): object | undefined {
  return storage.getStore()?.findLast((scope) => scope.dependency === dependency && scope.attempt !== undefined)
    ?.attempt;
}
