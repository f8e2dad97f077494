// In an ESM bundle, esbuild replaces `require` with a function that throws unless there is a global `require`. So a
// CommonJS package such as undici can't load Node's own modules, and the program would not start. This gives it a global
// `require` for those modules alone. The build puts it ahead of each import of such a package.

function requireBuiltin(id: string): unknown {
  const builtin = process.getBuiltinModule(id);
  if (builtin !== undefined) return builtin;
  throw Object.assign(new Error(`Cannot find module '${id}': it is not in this bundle`), { code: 'MODULE_NOT_FOUND' });
}

// Unbundled ESM has no `require`, and in any other bundle it works. Neither gets the global.
if (typeof require === 'function') {
  try {
    require('node:os');
  } catch {
    Reflect.set(globalThis, 'require', requireBuiltin);
  }
}
