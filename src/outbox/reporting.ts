import { decode, encode } from '../runtime/platform/plain-data.ts';
import { within } from '../runtime/platform/within.ts';
import { WriteRefusedError } from './errors.ts';
import { type Lease, shown } from './lease.ts';
import type { Settlement } from './lifecycle.ts';
import { describeFailure } from './problem.ts';

/** The upstream's last word, as stored until a callback has heard it. */
export type Outcome =
  | { readonly value: unknown }
  | { readonly status: number | undefined; readonly problem: string; readonly mayBeApplied: boolean };

/** A callback that takes longer than this is taken to hang, and is called again. */
const MAX_CALLBACK_MS = 300_000;
const UNSTORABLE =
  "it was delivered, but its result can't be stored and onResult has not finished; reconcile it, then drop it";

/** Ends a write. Its outcome is stored before a callback hears it, so that a crash repeats the callback, not the write. */
export async function finish(hold: Lease, outcome: Outcome, cause?: unknown): Promise<void> {
  if (hold.sender.callbacks === undefined) {
    await hold.settle(lastState(outcome));
    return;
  }
  const stored = storable(hold, outcome);
  if (await renewLease(hold, stored)) await report(hold, outcome, stored, cause);
}

/** Tells a callback of an outcome that an earlier attempt stored. */
export function reportAgain(hold: Lease, stored: string): Promise<void> {
  return report(hold, decode(stored) as Outcome, stored, undefined);
}

async function report(hold: Lease, outcome: Outcome, stored: string | undefined, cause: unknown): Promise<void> {
  const { guard, operation } = hold.sender;
  try {
    await holdingOn(hold, stored, tell(hold, outcome, cause));
  } catch (error) {
    guard.warn(`a reconcile() callback of ${operation}`, error);
    const problem = `its callback failed: ${describeFailure(error, undefined)}`;
    if (stored !== undefined)
      await hold.settle({ state: 'reporting', afterMs: hold.backoffMs(), problem, outcome: stored });
    return;
  }
  await hold.settle(lastState(outcome));
}

async function tell({ row, sender }: Lease, outcome: Outcome, cause: unknown): Promise<void> {
  const { guard, operation, callbacks } = sender;
  const write = shown(row);
  if ('value' in outcome) await callbacks?.onResult(outcome.value, write);
  else await callbacks?.onRefusal(new WriteRefusedError(guard.name, operation, outcome, cause), write);
}

/** Waits for a callback, and renews the hold meanwhile, so that a slow one is not started a second time. */
async function holdingOn(hold: Lease, stored: string | undefined, told: Promise<void>): Promise<void> {
  const { clock } = hold.sender.guard;
  const untilMs = clock.now() + MAX_CALLBACK_MS;
  const ended = told.then(
    () => true,
    () => true,
  );
  while (!(await within(clock, hold.leaseMs / 2, ended).catch(() => false))) {
    const goesOn = clock.now() < untilMs && !hold.stopping.aborted && (await renewLease(hold, stored));
    if (!goesOn) throw new Error('it did not finish in time');
  }
  await told;
}

function renewLease({ settle, leaseMs }: Lease, stored: string | undefined): Promise<boolean> {
  if (stored === undefined) return settle({ state: 'in-doubt', problem: UNSTORABLE }, leaseMs);
  return settle({ state: 'reporting', afterMs: leaseMs, problem: null, outcome: stored }, leaseMs);
}

function storable({ sender }: Lease, outcome: Outcome): string | undefined {
  try {
    return encode(outcome, 'result');
  } catch (error) {
    const culprit = `storing a result of ${sender.operation} for reconcile()`;
    sender.guard.warn(culprit, `${(error as Error).message}; return plain data`);
    return undefined;
  }
}

function lastState(outcome: Outcome): Settlement {
  return 'value' in outcome ? { state: 'done' } : { state: 'dead', problem: outcome.problem };
}
