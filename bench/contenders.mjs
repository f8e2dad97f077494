// Each contender guards `work` with a timeout, a breaker, a bulkhead and, if given, a fallback, with its stats on.
// Both give the work's outcome as one promise, so no wrapper of ours adds to either's cost.

export const CONTENDERS = {
  async switchgear(work, fallback) {
    const { dependency } = await import('../dist/index.mjs');
    const guard = dependency('bench', {
      timeout: { total: '1s' },
      breaker: { cooldown: { initial: '10m' } },
      bulkhead: { max: 1000 },
    });
    return () => guard.call(work, { fallback });
  },

  async opossum(work, fallback) {
    const { default: CircuitBreaker } = await import('opossum');
    // Its percentiles and snapshots are off, since Switchgear keeps neither.
    const breaker = new CircuitBreaker(work, {
      timeout: 1000,
      capacity: 1000,
      volumeThreshold: 10,
      resetTimeout: 600_000,
      rollingPercentilesEnabled: false,
      enableSnapshots: false,
    });
    if (fallback) breaker.fallback(fallback);
    return () => breaker.fire();
  },
};
