import type { BackoffSettings, RetrySettings } from './settings.ts';

/** A retry needs this share of the total timeout left. With less, it would likely time out and count as a failure. */
const MIN_SHARE_LEFT = 0.1;
/** Tokens beyond the reserve decay over this time, so that a long healthy period can't pay for a retry storm. */
const SAVINGS_LAST_MS = 1000;

/**
 * Exponential back-off after `attempts` attempts. Jitter shortens it by up to half, so that callers don't retry in
 * step.
 */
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
export function retryWaitMs(settings: RetrySettings, failed: FailedAttempt, random: number): number | undefined {
  const { attempts, askedMs, leftMs, totalMs } = failed;
  const waitMs = askedMs + backoffMs(settings.backoff, attempts, random);
  return attempts < settings.attempts && leftMs - waitMs >= totalMs * MIN_SHARE_LEFT ? waitMs : undefined;
}

/**
 * A token bucket shared by a dependency's calls: each first attempt adds `budget` tokens, and each retry takes one. It
 * starts with a reserve of one call's retries.
 */
export class RetryBudget {
  /**
   * Tokens above the reserve; negative while the reserve is in use. So a change of `attempts` needs no adjustment here.
   */
  private balance = 0;
  private earnedAtMs = 0;

  /** Adds the tokens for a first attempt. */
  earn({ budget }: RetrySettings, nowMs: number): void {
    if (this.balance > 0) this.balance *= Math.max(0, 1 - (nowMs - this.earnedAtMs) / SAVINGS_LAST_MS);
    this.balance += budget;
    this.earnedAtMs = nowMs;
  }

  /** Takes the token for one retry. Returns false if there is none. */
  spend({ attempts }: RetrySettings): boolean {
    const reserve = attempts - 1;
    if (this.balance + reserve < 1) return false;
    this.balance--;
    return true;
  }
}
