import { causesOf } from '../errors/causes.ts';

/** The errors that calls ended with because their caller cancelled, or its deadline passed. */
const cancellations = new WeakSet<object>();

/** Remembers the error that a call ends with because its caller has left. */
export function noteCallerCancellation(error: unknown): void {
  if (typeof error === 'object' && error !== null) cancellations.add(error);
}

/**
 * Whether an error, or one of its causes, comes from a caller who cancelled or whose deadline passed. If two calls
 * await one shared promise and the first caller cancels, the second's work throws that error too.
 */
export function isCallerCancellation(error: unknown): boolean {
  return causesOf(error).some((link) => cancellations.has(link));
}
