import { parseDuration } from '../../config/duration.ts';
import { quote } from '../../config/fields.ts';
import { timestampReader } from '../logs/fields/timestamps.ts';
import { LogError } from '../logs/log-format.ts';
import type { HistoryOptions, Span } from './options.ts';

const DAY_MS = 86_400_000;
const DEFAULT_SINCE = '7d';
const MAX_DAYS = 100;

/** The period that `--since`, `--from` and `--to` ask for. */
export function periodOf({ since, from, to }: HistoryOptions, nowMs: number): Span {
  if (since !== undefined && from !== undefined)
    throw new LogError('--since and --from both say where to start; leave one out');
  const toMs = to === undefined ? nowMs : instantOf('--to', to, nowMs);
  const fromMs = from === undefined ? toMs - lengthOf(since ?? DEFAULT_SINCE) : instantOf('--from', from, nowMs);
  const period = { fromMs: Math.round(fromMs), toMs: Math.round(toMs) };
  if (period.fromMs >= period.toMs)
    throw new LogError(`the period ${showSpan(period)} is empty; give a --from that is before --to, and before now`);
  if (toMs - fromMs > MAX_DAYS * DAY_MS)
    throw new LogError(`the period ${showSpan(period)} is over ${MAX_DAYS} days; give a shorter one`);
  return period;
}

/** A span in UTC, to the second. */
export function showSpan({ fromMs, toMs }: Span): string {
  const show = (ms: number): string => new Date(ms).toISOString().replace(/\.\d+Z$/, 'Z');
  return `from ${show(fromMs)} to ${show(toMs)}`;
}

/** Reads a length as PromQL writes it, such as `2w` or `1h30m`. */
function lengthOf(since: string): number {
  const partMs = (part: string): number => {
    const [, amount, unit] = /^(\d+(?:\.\d+)?)\s*(d|w)(?:ays?|eeks?)?$/i.exec(part.trim()) ?? [];
    return unit === undefined ? parseDuration(part) : Number(amount) * DAY_MS * (/w/i.test(unit) ? 7 : 1);
  };
  const ms = since.split(/(?<=[a-z])\s*(?=\d)/i).reduce((sum, part) => sum + partMs(part), 0);
  if (ms >= 1 && ms <= MAX_DAYS * DAY_MS) return ms;
  throw new LogError(`--since is ${quote(since)}; give a length of up to ${MAX_DAYS}d, such as 90m, 12h or 7d`);
}

function instantOf(flag: string, text: string, nowMs: number): number {
  if (text === 'now') return nowMs;
  const whole = text
    .trim()
    .replace(/^\d{4}-\d\d-\d\d$/, '$&T00:00')
    .replace(/^\S+?[T ]\d\d?:\d\d(?![:\d])/, '$&:00');
  const ms = timestampReader()(whole);
  if (typeof ms === 'number') return ms;
  throw new LogError(`${flag} is ${quote(text)}; give a time such as 2025-03-14T09:00:00Z, or a date`);
}
