import { CircuitOpenError, dependency } from '../../dist/index.mjs';
import { SETTINGS } from './settings.mjs';

const { timeoutMs, slots, windowMs, minCalls, failureRate, cooldownMs } = SETTINGS;

export const isOpenError = (error) => error instanceof CircuitOpenError;

/** A dependency with the shared settings, and any other options. */
export function benchDependency({ name = 'bench', window = { time: windowMs }, ...more } = {}) {
  return dependency(name, {
    timeout: { total: timeoutMs },
    breaker: { window, minCalls, failureRate, cooldown: { initial: cooldownMs } },
    bulkhead: { max: slots },
    ...more,
  });
}

export function guard(work, { name, fallback }) {
  const guarded = benchDependency({ name });
  return () => guarded.call(work, { fallback });
}
