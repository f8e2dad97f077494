/** What `#node-engine` is on Bun, Deno and workerd. */
export const nodeEngine = undefined;
