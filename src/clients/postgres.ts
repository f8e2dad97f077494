import { type Client, codeTable, type Fault, type FaultKind } from './fault.ts';

const SQLSTATE = /^[0-9A-Z]{5}$/;

/** Whole SQLSTATEs, which outrank their class. */
const STATES = codeTable({
  conflict: 'unique_violation=23505 exclusion_violation=23P01',
  missing: 'no_data_found=P0002',
  forbidden: 'insufficient_privilege=42501',
  contention: 'serialization_failure=40001 deadlock_detected=40P01 lock_not_available=55P03 object_in_use=55006',
  invalid: 'transaction_integrity_constraint_violation=40002',
  // A read-only server is a primary that has failed over.
  failed: `read_only_sql_transaction=25006 idle_in_transaction_session_timeout=25P03 transaction_timeout=25P04
    sequence_generator_limit_exceeded=2200H`,
});

/** A SQLSTATE's first two characters. */
const CLASSES = codeTable({
  invalid: `feature_not_supported=0A cardinality_violation=21 data_exception=22 integrity_constraint_violation=23
    invalid_cursor_state=24 invalid_transaction_state=25 dependent_objects=2B invalid_cursor_name=34
    savepoint_exception=3B invalid_schema_name=3F syntax_error_or_access_rule_violation=42
    with_check_option_violation=44 program_limit_exceeded=54 plpgsql_error=P0`,
  unauthenticated: 'invalid_authorization_specification=28',
  failed: `connection_exception=08 invalid_catalog_name=3D transaction_rollback=40 insufficient_resources=53
    object_not_in_prerequisite_state=55 operator_intervention=57 system_error=58 internal_error=XX`,
});

/** The kind of a SQLSTATE. Its classes are the SQL standard's, which MySQL has too. */
export function kindOfSqlState(code: string, message = ''): FaultKind | undefined {
  if (!SQLSTATE.test(code)) return undefined;
  // PostgreSQL gives 08P01 for a wrong number of parameters, but PgBouncer gives it for all its own troubles.
  if (code === '08P01' && message.startsWith('bind message ')) return 'invalid';
  return STATES.get(code) ?? CLASSES.get(code.slice(0, 2));
}

/** A function may `RAISE` a code of its own. Of PostgreSQL's classes, only `F0`, `HV`, `P0` and `XX` begin with a letter, as do Prisma's codes. */
function kindOfCode(code: string, message?: string): FaultKind | undefined {
  return kindOfSqlState(code, message) ?? (/^(?!F0|HV|P\d)[A-Z][\dA-Z]{2}\d\d$/.test(code) ? 'invalid' : undefined);
}

/** `pg`, and any other client that gives PostgreSQL's errors with their `severity` and `code`. */
export const postgres: Client = {
  systems: /^(?:postgres|cockroach)/,
  ownCodes: /^(?:\d[\dA-Z]|P0|XX)[\dA-Z]{3}$/,
  kindOf: (code, { message }) => kindOfCode(code, message),
  faultOf({ severity, code, message }): Fault | undefined {
    if (typeof severity !== 'string' || typeof code !== 'string' || !SQLSTATE.test(code)) return undefined;
    return { kind: kindOfCode(code, String(message)) ?? 'failed', code };
  },
};
