// Each file beside this one exports `guard(work, options)`, which puts a timeout, a breaker, a bulkhead and any
// `fallback` around the work. It returns a function that gives the library's own promise, with no wrapper of ours.

/** What every library is set to. The cooldown outlasts any run, so an open breaker stays open. */
export const SETTINGS = {
  timeoutMs: 200,
  slots: 1000,
  windowMs: 10_000,
  minCalls: 10,
  failureRate: 0.5,
  cooldownMs: 600_000,
};
