import { ConfigError } from './error.ts';

const { navigator } = globalThis as { navigator?: { userAgent?: string } };

function findRuntime(): 'Node.js' | 'Bun' | 'Deno' | 'workerd' {
  if (navigator?.userAgent === 'Cloudflare-Workers') return 'workerd';
  if (process.versions.bun !== undefined) return 'Bun';
  return process.versions.deno === undefined ? 'Node.js' : 'Deno';
}

/** The JavaScript runtime that this is. It is found at run time, because a bundle for Node.js may run on any of them. */
export const RUNTIME: ReturnType<typeof findRuntime> = findRuntime();

/** Whether this is workerd (Cloudflare Workers), where timers and I/O belong to one request, and end with it. */
export const IS_WORKERD: boolean = RUNTIME === 'workerd';

/** Throws on workerd, for a feature that works in the background or keeps files. `instead` is the way out. */
export function refuseOnWorkerd(feature: string, instead: string): void {
  if (!IS_WORKERD) return;
  throw new ConfigError(
    `${feature} can't work on workerd, where no timer, connection or file outlasts its request; ${instead}`,
  );
}

/**
 * One of Node's modules that workerd has only from a recent compatibility date. Where it is missing, this gives an empty
 * object. An `import` would keep the worker from starting, although nothing that runs there needs the module.
 */
export function optionalBuiltin<Module>(name: string): Module {
  return (process.getBuiltinModule?.(name) ?? {}) as Module;
}
