import type { Classify } from '../../config/options.ts';
import { isLonger, type TimeoutSettings } from '../../core/settings.ts';
import type { Guard } from '../guard/guard.ts';
import type { OwnTimeout } from '../guard/operation-timeouts.ts';
import { attemptInScope } from '../platform/scopes.ts';
import type { AttemptHandle } from './transport.ts';

/** What `operation()` sets for all its calls, in place of the dependency's options. */
export interface CallSite {
  readonly classify: Classify | undefined;
  readonly timeout: OwnTimeout | undefined;
}

/**
 * A call's timeouts, or undefined if they are the dependency's. A call that the work of a slow operation makes is part of
 * what is slow, so it gets that operation's timeouts, unless it is an operation itself or its name has some.
 */
export function ownTimeoutOf(
  guard: Guard,
  operation: string | undefined,
  site: CallSite | undefined,
  madeThrough: AttemptHandle | undefined,
): TimeoutSettings | undefined {
  const { timeouts } = guard;
  if (timeouts === undefined) return undefined;
  if (site !== undefined) return timeouts.of(operation as string, site.timeout);
  const named = operation === undefined ? undefined : timeouts.ofName(operation);
  if (named !== undefined) return named;
  const enclosing = (madeThrough ?? (attemptInScope(guard) as AttemptHandle | undefined))?.ownTimeout;
  return enclosing !== undefined && isLonger(enclosing, guard.settings.timeout) ? enclosing : undefined;
}
