/** Whether the calls of one operation or key are being answered quickly, whatever the rest of the dependency does. */
export class Pace {
  /** When the first call was sent since the last answer. It is `NaN` if none has been. */
  private silentSinceMs = Number.NaN;
  /** The mean of the last few answers, so that it follows a change at once. */
  private latencyMs = 0;

  /** Whether its calls take under `quickMs`, and none has been waiting for longer. */
  isQuick(quickMs: number, nowMs: number): boolean {
    return this.latencyMs < quickMs && !(nowMs - this.silentSinceMs >= quickMs);
  }

  onSent(nowMs: number): void {
    if (Number.isNaN(this.silentSinceMs)) this.silentSinceMs = nowMs;
  }

  onEnd(durationMs: number): void {
    this.silentSinceMs = Number.NaN;
    this.latencyMs += (durationMs - this.latencyMs) / 2;
  }
}
