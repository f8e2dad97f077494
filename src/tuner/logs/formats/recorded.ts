import { RECORD_VERSION } from '../../../config/record-format.ts';
import { MAX_KEY_LENGTH } from '../../../config/schema.ts';
import { isThrottled } from '../../../core/rate-limiter.ts';
import type { Detail, Outcome } from '../../../core/verdict.ts';
import { CODE } from '../../base/trace.ts';
import { instanceIn } from '../decode/instance-column.ts';
import { rowByRow, sampleJsonRows } from '../decode/json-rows.ts';
import { textOf } from '../decode/json-values.ts';
import { type Fields, type LogFormat, type LogReader, type Reading, Unreadable } from '../log-format.ts';

const HTTP_METHOD = /^(?:GET|HEAD|OPTIONS|POST|PUT|PATCH|DELETE)$/;
/** The reasons for a refusal that are no sign of an outage. */
const POLICY_REASONS: ReadonlySet<unknown> = new Set(['ramp-up', 'rate-limit', 'forced-open']);

/** The calls that the library's `record` option writes. */
export const recorded: LogFormat = {
  name: 'recorded calls',
  exactNames: true,
  open(text): LogReader | undefined {
    if (!sampleJsonRows(text).some((row) => 'v' in row && 'outcome' in row && 'duration_ms' in row)) return undefined;
    return rowByRow(text, readCall);
  },
};

function readCall(row: Fields): Reading {
  const { v, timestamp, dependency, operation, duration_ms: durationMs, outcome, status, cooldown_ms } = row;
  if (typeof v === 'number' && v > RECORD_VERSION) {
    return new Unreadable(
      `it has format version ${v}, and this release reads up to ${RECORD_VERSION}; upgrade Switchgear`,
      'log',
    );
  }
  const startMs = typeof timestamp === 'string' ? Date.parse(timestamp) : Number.NaN;
  const whole =
    !Number.isNaN(startMs) &&
    typeof dependency === 'string' &&
    typeof durationMs === 'number' &&
    durationMs >= 0 &&
    typeof outcome === 'string' &&
    Object.hasOwn(CODE, outcome);
  if (!whole) return new Unreadable('it lacks a valid timestamp, dependency, duration_ms or outcome');
  const cooldownMs = typeof cooldown_ms === 'number' && cooldown_ms > 0 ? cooldown_ms : undefined;
  const key = typeof row.key === 'string' || typeof row.key === 'number' ? String(row.key) : undefined;
  if (key !== undefined && key.length > MAX_KEY_LENGTH)
    return new Unreadable(`its key is over ${MAX_KEY_LENGTH} characters`);
  const byPolicy = outcome === 'refused' && POLICY_REASONS.has(row.reason);
  const action = textOf(operation);
  return {
    dependency,
    timeMs: startMs,
    durationMs,
    outcome: outcome as Outcome,
    status: textOf(status),
    action,
    operation: action,
    ownOperation: true,
    instance: instanceIn(row),
    protocol: typeof status === 'number' || HTTP_METHOD.test(action) ? 'http' : undefined,
    fields: 'operation' in row ? row : { ...row, operation },
    cooldownMs: byPolicy ? undefined : cooldownMs,
    byPolicy,
    detail: detailOf(row),
    key,
  };
}

/** Only what can change a decision is kept: an ignored call that got no answer, throttling, and a wait. */
function detailOf({ outcome, status, answered, throttled, retry_after_ms: waitMs }: Fields): Detail | undefined {
  if (outcome !== 'failure') return outcome === 'ignored' && answered === false ? { answered } : undefined;
  const detail = {
    status: typeof status === 'number' ? status : undefined,
    throttled: throttled === true,
    retryAfterMs: typeof waitMs === 'number' && waitMs > 0 ? waitMs : undefined,
  };
  return isThrottled(detail) || detail.retryAfterMs !== undefined ? detail : undefined;
}
