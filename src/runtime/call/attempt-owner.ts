import type { TimeoutSettings } from '../../core/settings.ts';
import type { Guard } from '../guard/guard.ts';
import type { CallSite } from './call-site.ts';
import type { Controls } from './controls.ts';
import type { AttemptResult } from './results.ts';

/** What an attempt needs of the call that it belongs to. `Execution` is the one implementation. */
export interface AttemptOwner<Attempt> {
  readonly guard: Guard;
  readonly signal: AbortSignal | undefined;
  readonly operation: string | undefined;
  readonly site: CallSite | undefined;
  readonly key: string | undefined;
  readonly idempotent: boolean;
  readonly idempotencyKey: string;
  readonly timeout: TimeoutSettings;
  /** The same, if they are its operation's own. */
  readonly ownTimeout: TimeoutSettings | undefined;
  /** The time allowed for the whole call: `timeout.total`, or less if the caller gave a deadline. */
  readonly budgetMs: number;
  readonly answerByMs: number;
  readonly hasFallback: boolean;
  readonly controls: Controls | undefined;
  /** Rules out the fallback from now on. */
  forgoFallback(): void;
  /** Called exactly once for each attempt. */
  onAttemptEnd(attempt: Attempt, result: AttemptResult): void;
}
