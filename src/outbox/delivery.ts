import { CircuitOpenError, SwitchgearError, UpstreamFailedError } from '../runtime/errors/errors.ts';
import { decode } from '../runtime/platform/plain-data.ts';
import type { DeliveryOutcome } from '../runtime/telemetry/events.ts';
import { answerOf, type DeliveryResult, dispositionOf, mayBeApplied } from './disposition.ts';
import type { Lease } from './lease.ts';
import { describeFailure } from './problem.ts';
import { finish, reportAgain } from './reporting.ts';
import { Write } from './write-attempt.ts';

/** After this many, a person decides. */
const MAX_STRIKES = 10;
/** The most of a `Retry-After` that is honoured. */
const MAX_ASKED_MS = 3_600_000;

/** One attempt to see a taken write through. It resolves to whether the upstream dealt with it, or to undefined if not asked. */
export async function deliver(hold: Lease): Promise<boolean | undefined> {
  const { outcome: stored } = hold.row;
  if (stored !== null) {
    await reportAgain(hold, stored);
    return undefined;
  }
  const tried = await send(hold);
  if (!tried.report.ran) {
    await putOff(hold, tried.result);
    return undefined;
  }
  const outcome = await conclude(hold, tried);
  return outcome === 'delivered' || outcome === 'dead';
}

/** Leaves the write as it was found, for whoever takes it next. */
export async function giveBack({ row, settle }: Lease): Promise<void> {
  const { problem, outcome } = row;
  const state = outcome === null ? 'waiting' : 'reporting';
  await settle({ state, problem, outcome });
}

/** A write that was not sent keeps its place, unless that would hold up the writes of other keys. */
async function putOff(hold: Lease, cause: unknown): Promise<void> {
  const { row, settle } = hold;
  if (!(cause instanceof SwitchgearError)) {
    await settle({ state: 'waiting', problem: describeFailure(cause, undefined), afterMs: hold.backoffMs() });
  } else if ('key' in cause) {
    const afterMs = (cause instanceof CircuitOpenError && Math.ceil(cause.retryAfterMs)) || hold.backoffMs();
    await settle({ state: 'waiting', problem: row.problem, afterMs });
  } else {
    await giveBack(hold);
  }
}

async function send({ row, sender }: Lease): Promise<DeliveryResult> {
  const write = new Write(sender.guard.name, row.idempotency_key, sender.keyHeader);
  const controls = { write, retry: false, enforce: true, countFailure: row.suspect === 0 };
  const report = await sender.execute(decode(row.args) as unknown[], {}, controls);
  return { report, write, ok: report.ok, result: report.value };
}

async function conclude(hold: Lease, tried: DeliveryResult): Promise<DeliveryOutcome> {
  const { row, sender, settle } = hold;
  const { guard, operation, idempotent } = sender;
  const fate = dispositionOf(tried, idempotent, row.may_be_applied === 1);
  const strikes = fate === 'strike' ? row.strikes + 1 : row.strikes;
  const outcome = fate !== 'strike' ? fate : strikes < MAX_STRIKES ? 'retry' : 'in-doubt';
  const announce = (cause: unknown): DeliveryOutcome => {
    const idempotencyKey = row.idempotency_key;
    guard.events.emit('delivery', { dependency: guard.name, operation, idempotencyKey, outcome, cause });
    return outcome;
  };
  if (outcome === 'delivered') {
    await finish(hold, { value: tried.result });
    return announce(undefined);
  }

  const status = answerOf(tried);
  const cause = tried.ok ? new UpstreamFailedError(guard.name, status, tried.result) : tried.result;
  const problem = describeFailure(cause, status);
  const unsure = row.may_be_applied === 1 || (tried.report.verdict !== 'success' && mayBeApplied(tried));
  if (outcome === 'dead') {
    const note = unsure ? '; an earlier attempt may have been applied' : '';
    await finish(hold, { status, problem: problem + note, mayBeApplied: unsure }, cause);
  } else {
    const suspect = row.suspect === 1 || !tried.write.couldNotConnect(cause);
    const learnt = { problem, strikes, suspect: suspect ? 1 : 0, may_be_applied: unsure ? 1 : 0 } as const;
    const afterMs = Math.ceil(Math.min(tried.report.retryAfterMs, MAX_ASKED_MS)) + hold.backoffMs();
    await settle(outcome === 'retry' ? { state: 'waiting', afterMs, ...learnt } : { state: outcome, ...learnt });
  }
  return announce(cause);
}
