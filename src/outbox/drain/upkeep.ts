import { printable } from '../../config/printable.ts';
import type { Backlog } from '../../runtime/telemetry/backlog.ts';
import { clockWentBack, followClockBack } from '../store/clock-steps.ts';
import { drainLock } from '../store/locks.ts';
import { busyOperations, heartbeat, type OperationStatus, ORPHANED_AFTER_MS } from '../store/operations.ts';
import type { Store } from '../store/store.ts';

const HEARTBEAT_MS = ORPHANED_AFTER_MS / 4;

/**
 * The chores that a process does about once a second for a dependency's operations: their heartbeats, and following a
 * clock that was set back. With an empty outbox it writes nothing. It returns the operations that have writes.
 */
export async function upkeep(
  store: Store,
  dependency: string,
  isDeclared: (operation: string) => boolean,
): Promise<OperationStatus[]> {
  const busy = await store.read(() => busyOperations(dependency));
  const locks = [drainLock(dependency)];
  for (const { operation, unseen_ms } of busy.filter((each) => isDeclared(each.operation))) {
    const name = { dependency, operation };
    if (unseen_ms === null || unseen_ms < 0 || unseen_ms > HEARTBEAT_MS)
      await store.write(locks, () => heartbeat(name));
    if (await store.read(() => clockWentBack(name))) await store.write(locks, () => followClockBack(name));
  }
  await store.mergeCounts();
  return busy;
}

/** Tells of orphaned writes in a process warning, for a service that exports no metrics. */
export function warnOfOrphans({ dependency, operation, pending }: Backlog): void {
  const owner = printable(`${dependency}: ${operation}`);
  process.emitWarning(
    `${owner} has ${pending} orphaned ${pending === 1 ? 'write' : 'writes'} in the outbox, since no running process ` +
      'declares that operation; if it was renamed, hand them over with `switchgear outbox reassign`',
    { type: 'SwitchgearWarning', code: 'OUTBOX_ORPHANS' },
  );
}
