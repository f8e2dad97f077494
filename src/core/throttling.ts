import { isThrottled, RateLimiter } from './rate-limiter.ts';
import type { Detail } from './verdict.ts';

/** The rate limit of a dependency or a key. Most are never throttled, so the limiter is made with the first 429 or 503. */
export class Throttling {
  limiter: RateLimiter | undefined;
  lastAnswerAtMs = Number.NEGATIVE_INFINITY;
  private answers = 0;
  private firstAnswerAtMs = 0;

  onAnswer(durationMs: number, nowMs: number): void {
    if (this.answers++ === 0) this.firstAnswerAtMs = nowMs;
    this.lastAnswerAtMs = nowMs;
    this.limiter?.onAnswer(durationMs, nowMs);
  }

  onFailure(detail: Detail, durationMs: number, nowMs: number): void {
    if (!isThrottled(detail)) {
      this.limiter?.onOtherFailure();
      return;
    }
    this.limiter ??= new RateLimiter(this.answers, this.firstAnswerAtMs, nowMs);
    this.limiter.onThrottled(detail, durationMs, nowMs);
  }

  explainsFailures(nowMs: number): boolean {
    return this.limiter?.explainsFailures(nowMs) ?? false;
  }

  forget(): void {
    this.limiter = undefined;
  }

  reset(nowMs: number): void {
    this.limiter?.reset(nowMs);
  }
}
