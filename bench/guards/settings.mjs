// Each file beside this one exports `guard(work, options)`, which puts a timeout, a breaker, a bulkhead and any
// `fallback` around the work. It returns a function that gives the library's own promise, with no wrapper of ours.
// A library whose bulkhead tunes itself also exports its `ceiling`.

/**
 * What the peers are set to. Switchgear tunes itself, and takes only the timeout unless a case needs more.
 * The cooldown outlasts any run, so an open breaker stays open.
 */
export const SETTINGS = {
  timeoutMs: 200,
  slots: 1000,
  windowMs: 10_000,
  minCalls: 10,
  failureRate: 0.5,
  cooldownMs: 600_000,
};
