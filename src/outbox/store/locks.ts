import type { Row } from './tables.ts';

// Which changes may not run at the same time. New writes with different keys name no common lock, so they go in side by side.

/** The columns that say which other writes a write is related to. */
export type Keyed = Pick<Row, 'dependency' | 'operation' | 'ordering_key' | 'idempotency_key' | 'own_key'>;

/** For adding a write: its ordering key, and its idempotency key if the caller chose it. */
export function keyLocks({ dependency, operation, ordering_key, idempotency_key, own_key }: Keyed): string[] {
  return [
    ...(ordering_key === null ? [] : [JSON.stringify(['order', dependency, ordering_key])]),
    ...(own_key === 0 ? [] : [JSON.stringify(['key', dependency, operation, idempotency_key])]),
  ];
}

/** For any change to writes that are stored already. A dependency's drain makes one such change at a time. */
export function drainLock(dependency: string): string {
  return JSON.stringify(['drain', dependency]);
}

/** For a change to a stored write that may let the next one of its ordering key go. */
export function rowLocks(row: Keyed): string[] {
  return [drainLock(row.dependency), ...keyLocks(row)];
}
