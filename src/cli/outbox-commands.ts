import type { Changed, Outbox } from '../outbox/outbox.ts';
import { isPostgresUrl } from '../outbox/store/database.ts';
import type { EntryFilter, EntryState } from '../outbox/store/entries.ts';
import { outboxJson, outboxReport } from './outbox-report.ts';
import { type Terminal, UsageError, warn } from './terminal.ts';

/** The flags that pick entries. */
export interface OutboxFlags {
  dependency?: string;
  operation?: string;
  state?: EntryState;
  key?: string;
  orderingKey?: string;
  json?: boolean;
  schema?: string;
}

/** `switchgear outbox list`. */
export function listCommand(
  store: string,
  flags: OutboxFlags & { limit: number; args?: boolean },
  terminal: Terminal,
): Promise<void> {
  return withOutbox(store, flags, async (outbox) => {
    const backlog = (await outbox.backlog()).filter(
      ({ dependency, operation }) =>
        (flags.dependency ?? dependency) === dependency && (flags.operation ?? operation) === operation,
    );
    const found = await outbox.list({ ...filterOf(flags), limit: flags.limit + 1 });
    const listing = { backlog, entries: found.slice(0, flags.limit), more: found.length > flags.limit };
    const withArgs = flags.args ?? false;
    terminal.out(flags.json ? outboxJson(listing, withArgs) : outboxReport(listing, withArgs, terminal.paint));
  });
}

/** `switchgear outbox retry` and `switchgear outbox drop`. */
export function changeCommand(
  action: 'retry' | 'drop',
  store: string,
  ids: number[],
  flags: OutboxFlags & { all?: boolean; force?: boolean },
  terminal: Terminal,
): Promise<void> {
  const filter = filterOf(flags);
  if (ids.length > 0 && flags.all) throw new UsageError('give either ids or --all, not both');
  if (ids.length === 0 && !flags.all) {
    throw new UsageError(`name the entries to ${action} by id, or add --all for every one that the flags match`);
  }
  // A write in doubt may be applied twice by a retry, and any write is lost by a drop, so neither happens in passing.
  if (flags.all && filter.state === undefined) {
    throw new UsageError(`--all needs --state, such as --state dead, to say which entries to ${action}`);
  }
  return withOutbox(store, flags, async (outbox) => {
    const filters = flags.all ? [filter] : [...new Set(ids)].map((id) => ({ ...filter, id }));
    if (!flags.all) for (const each of filters) await checkChangeable(outbox, each);
    const results: Changed[] = [];
    for (const each of filters) {
      results.push(await (action === 'drop' ? outbox.drop(each) : outbox.retry({ ...each, force: flags.force })));
    }
    const done = (entries: string): string =>
      action === 'drop' ? `Dropped ${entries}.` : `${entries} will be sent by the service, as its breaker allows.`;
    report(results, done, flags, terminal);
  });
}

/** `switchgear outbox reassign`. */
export function reassignCommand(
  store: string,
  flags: OutboxFlags & { toOperation?: string; toDependency?: string; force?: boolean },
  terminal: Terminal,
): Promise<void> {
  const { toOperation, toDependency, force } = flags;
  if ((toOperation ?? toDependency) === undefined) {
    throw new UsageError('give the new name with --to-operation or --to-dependency');
  }
  if (toOperation !== undefined && flags.operation === undefined)
    throw new UsageError('give the old name with --operation');
  if (toDependency !== undefined && flags.dependency === undefined)
    throw new UsageError('give the old name with --dependency');
  return withOutbox(store, flags, async (outbox) => {
    const result = await outbox.reassign(
      { ...filterOf(flags), force },
      { operation: toOperation, dependency: toDependency },
    );
    report([result], (entries) => `Reassigned ${entries}.`, flags, terminal);
  });
}

/** Prints what was changed. An entry that needs the person to decide again makes the command fail. */
function report(
  results: readonly Changed[],
  done: (entries: string) => string,
  flags: OutboxFlags,
  terminal: Terminal,
): void {
  const sum = (key: keyof Changed): number => results.reduce((total, each) => total + (each[key] ?? 0), 0);
  const entries = (key: keyof Changed): string => `${sum(key)} ${sum(key) === 1 ? 'entry' : 'entries'}`;
  const [overtaken, duplicate] = [sum('overtaken') || undefined, sum('duplicate') || undefined];
  const total = { changed: sum('changed'), sending: sum('sending'), overtaken, duplicate };
  terminal.out(flags.json ? JSON.stringify(total) : done(entries('changed')));
  if (total.sending)
    warn(terminal, `${total.sending} being sent just now, and left alone; list them again in a moment`);
  if (overtaken) {
    throw new UsageError(
      `left ${entries('overtaken')} alone: a later write with the same ordering key has been sent, or may have been, ` +
        'and the older one would undo it; drop the older one, or add --force',
    );
  }
  if (duplicate) {
    throw new UsageError(
      `left ${entries('duplicate')} alone: the new operation has a write with the same idempotency key; drop one of the two`,
    );
  }
}

async function checkChangeable(outbox: Outbox, filter: EntryFilter): Promise<void> {
  const [entry] = await outbox.list(filter);
  if (entry !== undefined && entry.state !== 'sending') return;
  const problem = entry ? 'is being sent just now' : 'is not in the outbox, or does not match the flags';
  throw new UsageError(`entry ${filter.id} ${problem}, so nothing was changed; list the entries again`);
}

function filterOf({ dependency, operation, state, key, orderingKey }: OutboxFlags): EntryFilter {
  const all = { dependency, operation, state, idempotencyKey: key, orderingKey };
  return Object.fromEntries(Object.entries(all).filter(([, value]) => value !== undefined));
}

async function withOutbox(
  store: string,
  { schema }: OutboxFlags,
  use: (outbox: Outbox) => Promise<void>,
): Promise<void> {
  const outbox = await open(store, schema);
  try {
    await use(outbox);
  } finally {
    await outbox.close();
  }
}

async function open(store: string, schema: string | undefined): Promise<Outbox> {
  const isPostgres = isPostgresUrl(store);
  if (!isPostgres && store.includes('://')) throw new UsageError("give a SQLite file's path, or a postgres:// URL");
  if (!isPostgres && schema !== undefined) throw new UsageError('--schema is for PostgreSQL; leave it out');
  try {
    return isPostgres
      ? (await import('../outbox/postgres.ts')).postgresOutbox(store, { create: false, schema })
      : (await import('../outbox/sqlite.ts')).sqliteOutbox(store, { create: false });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ERR_MODULE_NOT_FOUND') throw error;
    const driver = isPostgres ? 'pg' : 'better-sqlite3@12';
    throw new UsageError(
      `this store needs its driver; run the command where the service is installed, or npm install ${driver}`,
    );
  }
}
