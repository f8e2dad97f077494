import * as cockatiel from 'cockatiel';
import { SETTINGS } from './settings.mjs';

const { timeoutMs, slots, windowMs, minCalls, failureRate, cooldownMs } = SETTINGS;
const { handleAll, SamplingBreaker, TimeoutStrategy } = cockatiel;

export const isOpenError = cockatiel.isBrokenCircuitError;

export function guard(work, { fallback, readsSignal }) {
  // The cooperative timeout is cheaper, but it can end only work that heeds its signal.
  const strategy = readsSignal ? TimeoutStrategy.Cooperative : TimeoutStrategy.Aggressive;
  const timeout = cockatiel.timeout(timeoutMs, { strategy, abortOnReturn: false });
  const bulkhead = cockatiel.bulkhead(slots);
  const breaker = cockatiel.circuitBreaker(handleAll, {
    halfOpenAfter: cooldownMs,
    breaker: new SamplingBreaker({
      threshold: failureRate,
      duration: windowMs,
      minimumRps: minCalls / (windowMs / 1000),
    }),
  });

  // Nested by hand, since `wrap` copies a context for each layer and has the timeout listen to a signal that never aborts.
  const timed = () => timeout.execute(work);
  const limited = () => bulkhead.execute(timed);
  const guarded = () => breaker.execute(limited);
  if (!fallback) return guarded;
  const answering = cockatiel.fallback(handleAll, fallback);
  return () => answering.execute(guarded);
}
