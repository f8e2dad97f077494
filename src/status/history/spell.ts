/** Each answer takes this off the score, so a spell goes on while over about 5% of calls go wrong. */
const CREDIT = 1 / 19;
const HIGHEST_SCORE = 100;
/** At a low rate the score takes too long to fall, so this many answers and this long without trouble also end it. */
const ANSWERS_TO_END = 3;
const CALM_MS = 60_000;

/** Finds when the latest spell of one kind of trouble began, however long ago, with a CUSUM. */
export class Spell {
  /** When its first and its latest trouble came. They are `NaN` until there is any. */
  sinceMs = Number.NaN;
  latestMs = Number.NaN;
  /** How often it has come since the last answer. */
  inARow = 0;
  private score = 0;
  private answersSince = 0;

  /** Whether the trouble has stayed away for long enough to be over. */
  isOver(nowMs: number): boolean {
    return this.score <= 0 || (this.answersSince >= ANSWERS_TO_END && nowMs - this.latestMs > CALM_MS);
  }

  onTrouble(nowMs: number): void {
    if (this.isOver(nowMs)) {
      this.sinceMs = nowMs;
      this.score = 0;
    }
    this.score = Math.min(this.score + 1, HIGHEST_SCORE);
    this.latestMs = nowMs;
    this.inARow++;
    this.answersSince = 0;
  }

  onAnswer(): void {
    this.score -= CREDIT;
    this.inARow = 0;
    this.answersSince++;
  }
}
