import type { BackoffSettings, RetrySettings } from './settings.ts';

/** A retry needs this share of the total timeout left. With less, it would time out and be held against the dependency. */
const MIN_SHARE_LEFT = 0.1;
/** What calls earn beyond the reserve fades over this time, so that a long calm can't pay for a storm. */
const SAVINGS_LAST_MS = 1000;

/** The wait after so many attempts. `random` shortens it by up to half, so that callers don't return in step. */
export function backoffMs({ initial, max }: BackoffSettings, attempts: number, random: number): number {
  return Math.ceil(Math.min(initial * 2 ** (attempts - 1), max) * (1 - random / 2));
}

/** A call whose latest attempt has failed. */
export interface FailedAttempt {
  readonly attempts: number;
  /** What the upstream asked for with `Retry-After`; else 0. */
  readonly askedMs: number;
  /** What is left of the call's time, and its total timeout. */
  readonly leftMs: number;
  readonly totalMs: number;
}

/** The wait before the next attempt, or undefined if the call has no attempt or no time left. */
export function retryWaitMs(settings: RetrySettings, setback: FailedAttempt, random: number): number | undefined {
  const { attempts, askedMs, leftMs, totalMs } = setback;
  const waitMs = askedMs + backoffMs(settings.backoff, attempts, random);
  return attempts < settings.attempts && leftMs - waitMs >= totalMs * MIN_SHARE_LEFT ? waitMs : undefined;
}

/** The retries that a dependency's calls have earned between them, plus a reserve of one call's worth. */
export class RetryBudget {
  /** Counts from a full reserve, so that the settings may change. */
  private balance = 0;
  private earnedAtMs = 0;

  /** A first attempt is being sent. */
  earn({ budget }: RetrySettings, nowMs: number): void {
    if (this.balance > 0) this.balance *= Math.max(0, 1 - (nowMs - this.earnedAtMs) / SAVINGS_LAST_MS);
    this.balance += budget;
    this.earnedAtMs = nowMs;
  }

  /** Pays for one retry, if it can. */
  spend({ attempts }: RetrySettings): boolean {
    const reserve = attempts - 1;
    if (this.balance + reserve < 1) return false;
    this.balance--;
    return true;
  }
}
