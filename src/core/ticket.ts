import type { Breaker } from './breaker.ts';
import type { KeyedBreaker } from './keys.ts';
import type { OperationHealth } from './operations.ts';
import type { Permit, ProbeCost } from './policy.ts';
import type { TimeoutSettings } from './settings.ts';

/** What the gate keeps on a call. The caller sets the read-only fields, and the gate fills in the rest. */
export interface Ticket {
  readonly key: string | undefined;
  readonly operation?: string | undefined;
  /** It is `low` unless given. */
  readonly probeCost?: ProbeCost | undefined;
  /** Set if its operation has timeouts of its own. */
  readonly ownTimeout?: TimeoutSettings | undefined;
  /** Whether its caller sends the request bit by bit. That makes it a long call, even beside those of its own operation. */
  readonly awaitsCaller?: boolean;
  /** When the caller needs its answer. Unless given, that is one total timeout after it entered. */
  readonly answerByMs?: number | undefined;
  /**
   * Whether it is a long call: its own timeouts allow it more time than the dependency's. How long such a call takes says
   * nothing about the others, nor theirs about it, so it is measured only against the calls of its own operation.
   */
  isLong?: boolean;
  keyed: KeyedBreaker | undefined;
  /** The breaker that was asked for its permit, or the one that refused it. */
  breaker: Breaker | undefined;
  permit: Permit;
  /** Set if its operation has a breaker of its own, which gives a permit too. */
  health?: OperationHealth | undefined;
  operationPermit?: Permit;
  enteredAtMs?: number;
  /** The calls that were running when it was sent, itself included. It is 0 for a call that the gate has not sent. */
  inFlight?: number;
}
