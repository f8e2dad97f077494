import { query, type Steps } from './database.ts';
import { FORMAT_TABLE } from './format.ts';
import { OutboxError } from './outbox-error.ts';

/** Where a connection's settings may name a schema. */
export interface SchemaHints {
  readonly connectionString?: string | undefined;
  readonly options?: string | undefined;
}

/** URL parameters that choose a schema in Prisma, JDBC or pgx. `pg` ignores them. */
const FOREIGN_PARAMETERS = ['schema', 'currentSchema', 'search_path'];

/**
 * The schema to use when the `schema` option is not given: the first in the search path that has an outbox, or else the
 * current one. It throws if the connection's settings ask for a schema and the session didn't get it, as behind a pooler
 * that drops `options`. The service would otherwise share a table with another, and send its writes.
 */
export function* findSchema(hints: SchemaHints): Steps<string> {
  const [session] = yield* query<{ path: string; schema: string | null }>(
    `SELECT current_setting('search_path') AS path, COALESCE((
       SELECT schemaname::text FROM pg_tables WHERE tablename = ? AND schemaname = ANY (current_schemas(false))
       ORDER BY array_position(current_schemas(false), schemaname) LIMIT 1), current_schema()) AS schema`,
    FORMAT_TABLE,
  );
  const { path, schema } = session as { path: string; schema: string | null };
  const parameters = new URLSearchParams(hints.connectionString?.replace(/^[^?]*/, ''));
  const askedPath = searchPathIn(parameters.get('options') ?? hints.options ?? process.env.PGOPTIONS ?? '');
  const askedSchema = FOREIGN_PARAMETERS.map((name) => parameters.get(name)).find(Boolean) ?? undefined;
  const pathWasDropped = askedPath !== undefined && firstOf(askedPath) !== firstOf(path);
  if (pathWasDropped || (askedSchema !== undefined && firstOf(askedSchema) !== firstOf(schema ?? ''))) {
    const asked = firstOf((pathWasDropped ? askedPath : askedSchema) as string);
    throw new OutboxError(
      `PostgreSQL: the connection asks for the schema ${asked}, but its session uses ${schema}; give the outbox ` +
        `{ schema: '${asked}' }, or the command --schema ${asked}. Writes that were queued before are in ${schema}`,
    );
  }
  if (schema !== null) return schema;
  throw new OutboxError(`PostgreSQL: no schema of the search_path (${path}) exists; give the outbox a schema option`);
}

/** Reads `-c search_path=shop`, `-csearch_path=shop` or `--search_path=shop`. A backslash escapes a space. */
function searchPathIn(options: string): string | undefined {
  return [...options.matchAll(/search[_-]path=((?:\\.|\S)+)/gi)].at(-1)?.[1]?.replaceAll('\\', '');
}

function firstOf(path: string): string {
  return (path.split(',')[0] as string).replace(/["']/g, '').trim().toLowerCase();
}
