import type { Diagnosis } from '../core/verdict.ts';

/** What an error of a well-known client says of the call, or undefined if no such client made it. */
export function diagnose(error: unknown): Diagnosis | undefined {
  const { severity, code } = (error ?? {}) as { severity?: unknown; code?: unknown };
  // PostgreSQL's class 22 is bad data, and class 23 a violated constraint.
  return typeof severity === 'string' && /^2[23]\w{3}$/.test(String(code)) ? { verdict: 'ignored' } : undefined;
}
