import { CircuitOpenError, dependency } from '../../dist/index.mjs';
import { SETTINGS } from './settings.mjs';

const { timeoutMs, cooldownMs } = SETTINGS;

/** The most calls that the default bulkhead runs at once. No case has more in flight. */
export const ceiling = 100;

export const isOpenError = (error) => error instanceof CircuitOpenError;

/** A self-tuning dependency with the shared timeout, and any other options. */
export function benchDependency({ name = 'bench', ...more } = {}) {
  return dependency(name, { timeout: { total: timeoutMs }, ...more });
}

export function guard(work, { name, fallback, staysOpen }) {
  // Left to itself, an open breaker would probe within the run and close.
  const more = staysOpen ? { breaker: { mode: 'auto', cooldown: { initial: cooldownMs, max: cooldownMs } } } : {};
  const guarded = benchDependency({ name, ...more });
  return () => guarded.call(work, { fallback });
}
