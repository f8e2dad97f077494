import { BREAKER_DEFAULTS } from '../../../src/targets/resilience4j/settings.ts';

/** A recommendation as `tune` hands it over, with a reason for each value that is given. */
export function tuned(name, { client = 'restclient', fallback = 'none', breaker, timeouts, ...rest } = {}) {
  const values = {
    breaker: {
      slidingWindowType: 'COUNT_BASED',
      slidingWindowSize: 10,
      minimumNumberOfCalls: 10,
      failureRateThreshold: 50,
      waitDurationInOpenState: 500,
      permittedNumberOfCallsInHalfOpenState: 2,
      maxWaitDurationInHalfOpenState: 600_000,
      ...breaker,
    },
    // More than the 5 connections to one host that Apache's pool allows by default.
    bulkhead: { maxConcurrentCalls: 6, maxWaitDuration: 0 },
    timeouts: { connectTimeout: 20_000, readTimeout: 90_000, timeoutDuration: 110_000, ...timeouts },
  };
  const keys = Object.values(values).flatMap(Object.keys);
  return {
    name,
    client,
    fallback,
    ...values,
    breaker: { ...BREAKER_DEFAULTS, ...values.breaker },
    reasons: Object.fromEntries(keys.map((key) => [key, { basis: 'measured', text: `${key} suits ${name}` }])),
    remarks: [`Replayed on the log of ${name}`],
    probesEarly: false,
    ...rest,
  };
}
