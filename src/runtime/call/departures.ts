import { causesOf } from '../errors/causes.ts';

/** The errors that calls ended with because their caller cancelled, or its deadline passed. */
const departures = new WeakSet<object>();

/** Remembers the error that a call ends with because its caller has left. */
export function noteDeparture(error: unknown): void {
  if (typeof error === 'object' && error !== null) departures.add(error);
}

/** Whether work failed only because some caller left. It may have been awaiting a promise that it shares with that caller. */
export function isDeparture(error: unknown): boolean {
  return causesOf(error).some((link) => departures.has(link));
}
