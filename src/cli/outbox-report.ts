import { inspect } from 'node:util';
import { printable, printableJson } from '../config/printable.ts';
import type { EntryState, OutboxEntry } from '../outbox/store/entries.ts';
import { columns } from '../report/columns.ts';
import { type Emphasis, type Paint, plain } from '../report/paint.ts';
import type { Backlog } from '../runtime/telemetry/backlog.ts';
import { showCount, showTime } from '../tuner/base/format.ts';

/** The states that wait for a person. */
const STUCK: Partial<Record<EntryState, Emphasis>> = { dead: 'error', 'in-doubt': 'warning' };

const ORPHANED =
  'No running process declares an orphaned operation. If it was renamed, use `switchgear outbox reassign`.';

/** What `switchgear outbox list` found. */
export interface Listing {
  readonly backlog: readonly Backlog[];
  readonly entries: readonly OutboxEntry[];
  readonly more: boolean;
}

/** A listing for a person. Arguments are shown only when asked for, since they are the users' data. */
export function outboxReport({ backlog, entries, more }: Listing, withArgs: boolean, paint: Paint = plain): string {
  const held = backlog.filter(({ pending, inDoubt, dead }) => pending + inDoubt + dead > 0);
  if (held.length === 0 && entries.length === 0) return 'No entries.';
  const figures = held.map(({ dependency, operation, pending, inDoubt, dead, oldestAgeMs, orphaned }) => [
    printable(dependency),
    printable(operation),
    ...[pending, inDoubt, dead].map((count) => showCount(count)),
    pending === 0 ? '' : showTime(oldestAgeMs),
    orphaned ? 'orphaned' : '',
  ]);
  const heading = ['dependency', 'operation', 'pending', 'in doubt', 'dead', 'oldest', ''];
  return [
    columns([heading, ...figures], ['left', 'left', 'right', 'right', 'right', 'right', 'left']),
    ...(held.some(({ orphaned }) => orphaned) ? [ORPHANED] : []),
    ...entries.map((entry) => describe(entry, withArgs, paint)),
    ...(entries.length === 0 ? ['No entry matches.'] : []),
    ...(more ? ['There are more; narrow the list with --state, or raise --limit.'] : []),
  ].join('\n\n');
}

function describe(entry: OutboxEntry, withArgs: boolean, paint: Paint): string {
  const { id, state, dependency, operation, queuedAt, attempts, idempotencyKey, orderingKey, problem, args } = entry;
  const whole = { depth: null, maxArrayLength: null, maxStringLength: null, breakLength: Number.POSITIVE_INFINITY };
  const lines = [
    `${dependency} ${operation}  queued ${queuedAt.toISOString()}, ${showCount(attempts, 'attempt')}`,
    `    key: ${idempotencyKey}${orderingKey === undefined ? '' : `  ordering key: ${orderingKey}`}`,
    problem !== undefined && state !== 'sending' && `    problem: ${problem}`,
    withArgs && `    args: ${inspect(args, { ...whole, compact: true })}`,
  ];
  const details = lines.flatMap((line) => (line ? [printable(line)] : [])).join('\n');
  return `${id}  ${paint(STUCK[state], state)}  ${details}`;
}

/** A listing for a program. */
export function outboxJson({ backlog, entries, more }: Listing, withArgs: boolean): string {
  const shown = entries.map(({ args, ...entry }) => (withArgs ? { ...entry, args } : entry));
  return printableJson({ backlog, entries: shown, more }, asJson);
}

/** JSON has no form for these, and would throw or write `{}`. */
function asJson(_key: string, value: unknown): unknown {
  if (typeof value === 'bigint') return String(value);
  return value instanceof Map || value instanceof Set ? [...value] : value;
}
