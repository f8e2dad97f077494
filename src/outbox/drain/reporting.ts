import { decode, encode } from '../../runtime/platform/plain-data.ts';
import { within } from '../../runtime/platform/within.ts';
import { WriteRefusedError } from '../errors.ts';
import { toQueuedWrite } from '../queued-operation.ts';
import type { Settlement } from '../store/claims.ts';
import type { Lease } from './lease.ts';
import { describeFailure } from './problem.ts';

/** The upstream's final answer: a result or a refusal. It is stored until a callback of `reconcile` has heard it. */
export type Outcome =
  | { readonly value: unknown }
  | { readonly status: number | undefined; readonly problem: string; readonly mayBeApplied: boolean };

/** A callback that takes longer than this is taken to hang, and is called again. */
const MAX_CALLBACK_MS = 300_000;
const UNSTORABLE =
  "it was delivered, but its result can't be stored and onResult has not finished; reconcile it, then drop it";

/** Ends a write. Its outcome is stored before a callback hears it, so that a crash repeats the callback, not the write. */
export async function finish(lease: Lease, outcome: Outcome, cause?: unknown): Promise<void> {
  const { callbacks, idempotent } = lease.operation;
  const upstream = 'value' in outcome && !idempotent ? 'delivered' : undefined;
  if (callbacks === undefined) {
    await lease.settle({ ...finalState(outcome), upstream });
    return;
  }
  const stored = encodeOutcome(lease, outcome);
  if (await lease.settle({ ...stateWhileReporting(lease, stored), upstream }, lease.leaseMs)) {
    await report(lease, outcome, stored, cause);
  }
}

/** Tells a callback of an outcome that an earlier attempt stored. */
export function reportAgain(lease: Lease, stored: string): Promise<void> {
  return report(lease, decode(stored) as Outcome, stored, undefined);
}

async function report(lease: Lease, outcome: Outcome, stored: string | undefined, cause: unknown): Promise<void> {
  const { guard, operation } = lease.operation;
  try {
    await renewLeaseUntil(runCallback(lease, outcome, cause), lease, stored);
  } catch (error) {
    guard.warn(`a reconcile() callback of ${operation}`, error);
    if (stored === undefined) return;
    const problem = `its callback failed: ${describeFailure(error, undefined)}`;
    await lease.settle({ state: 'reporting', afterMs: lease.backoffMs(), problem, outcome: stored });
    return;
  }
  await lease.settle(finalState(outcome));
}

async function runCallback(lease: Lease, outcome: Outcome, cause: unknown): Promise<void> {
  const { guard, operation, callbacks } = lease.operation;
  const write = toQueuedWrite(lease.row);
  if ('value' in outcome) await callbacks?.onResult(outcome.value, write);
  else await callbacks?.onRefusal(new WriteRefusedError(guard.name, operation, outcome, cause), write);
}

/** Waits for a callback and renews the lease meanwhile, so that no other process starts a slow one a second time. */
async function renewLeaseUntil(callback: Promise<void>, lease: Lease, stored: string | undefined): Promise<void> {
  const { clock } = lease.operation.guard;
  const untilMs = clock.now() + MAX_CALLBACK_MS;
  const ended = callback.then(
    () => true,
    () => true,
  );
  while (!(await within(clock, lease.leaseMs / 2, ended).catch(() => false))) {
    const mayGoOn = clock.now() < untilMs && !lease.stopping.aborted;
    if (!mayGoOn || !(await lease.settle(stateWhileReporting(lease, stored), lease.leaseMs))) {
      throw new Error('it did not finish in time');
    }
  }
  await callback;
}

/** The state that a write is left in if its process dies during the callback. */
function stateWhileReporting({ leaseMs }: Lease, stored: string | undefined): Settlement {
  if (stored === undefined) return { state: 'in-doubt', problem: UNSTORABLE };
  return { state: 'reporting', afterMs: leaseMs, problem: null, outcome: stored };
}

function encodeOutcome(lease: Lease, outcome: Outcome): string | undefined {
  const { guard, operation } = lease.operation;
  try {
    return encode(outcome, 'result');
  } catch (error) {
    guard.warn(`storing a result of ${operation} for reconcile()`, `${(error as Error).message}; return plain data`);
    return undefined;
  }
}

function finalState(outcome: Outcome): Settlement {
  if ('value' in outcome) return { state: 'done' };
  return { state: 'dead', problem: outcome.problem, may_be_applied: outcome.mayBeApplied ? 1 : 0 };
}
