import { RECORD_VERSION } from '../../config/record-format.ts';
import { type Detail, isAnswered } from '../../core/verdict.ts';
import type { CallEvent } from '../telemetry/events.ts';

/** One attempt as a line of a recording. `detail` is what the breaker was told of it, which a replay must tell too. */
export function recordLine(call: CallEvent, cooldownMs: number, detail?: Detail): string {
  const { dependency, operation, key, outcome, reason, status } = call;
  const fields = {
    v: RECORD_VERSION,
    timestamp: new Date(call.startedAtMs).toISOString(),
    dependency,
    operation,
    key,
    duration_ms: Math.round(Math.max(0, call.durationMs) * 1000) / 1000,
    outcome,
    reason,
    status,
    answered: outcome === 'ignored' && detail !== undefined && !isAnswered(outcome, detail) ? false : undefined,
    throttled: detail?.throttled || undefined,
    retry_after_ms: detail?.retryAfterMs || undefined,
    // While the breaker refuses calls, a log can't show when the upstream recovered. The tuner then keeps this cooldown.
    cooldown_ms: reason === 'circuit-open' ? cooldownMs : undefined,
  };
  return `${JSON.stringify(fields)}\n`;
}

/** Lines that are written to the file in one go. */
export class RecordLines {
  bytes = 0;
  private lines: string[] = [];

  add(line: string, bytes: number): void {
    this.lines.push(line);
    this.bytes += bytes;
  }

  /** Gives the lines and forgets them, so that they can't be written twice. */
  take(): Buffer {
    return Buffer.from(this.lines.splice(0).join(''));
  }
}
