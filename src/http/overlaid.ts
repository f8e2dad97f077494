/** `{ ...options, ...over }`. That gives each copy a hidden class of its own, which slows every read of it in undici. */
export function overlaid<Options extends object, Over extends object>(
  options: Options,
  over: Over,
): Omit<Options, keyof Over> & Over {
  return Object.assign({}, options, over);
}
