import { inspect } from 'node:util';
import { printable } from '../../config/printable.ts';
import { causesOf } from '../../runtime/default-fallback.ts';
import { UpstreamFailedError } from '../../runtime/errors.ts';
import type { DeliveryOutcome } from '../../runtime/events.ts';
import { decode, encode } from '../../runtime/plain-data.ts';
import { Report, type Site } from '../../runtime/strategy.ts';
import { within } from '../../runtime/within.ts';
import { Write } from '../../runtime/write.ts';
import { WriteRefusedError } from '../../runtime/write-errors.ts';
import { fateOf, statusOf, type Tried } from './fate.ts';
import type { Settlement } from './lifecycle.ts';
import { backoffMs } from './pace.ts';
import type { OutboxSettings } from './settings.ts';
import type { Row } from './tables.ts';

/** A write as the callbacks of `reconcile` are shown it. */
export interface QueuedWrite<Args extends unknown[]> {
  readonly args: Args;
  readonly idempotencyKey: string;
}

/** Those to tell what became of a write. */
export interface Callbacks {
  onResult(result: unknown, write: QueuedWrite<unknown[]>): unknown;
  onRefusal(error: WriteRefusedError, write: QueuedWrite<unknown[]>): unknown;
}

/** An operation whose writes this process can send. */
export interface Sender extends Site {
  readonly keyHeader: string | false;
  readonly callbacks: Callbacks | undefined;
}

/** The process's hold on a write that it has taken. */
export interface Hold {
  readonly row: Row;
  readonly holdMs: number;
  /** Stores the write's new state, and keeps the hold for `holdMs` if given. False if the hold was lost. */
  settle(settlement: Settlement, holdMs?: number): Promise<boolean>;
}

/** The upstream's last word, as stored until a callback has heard it. */
type Outcome = { readonly value: unknown } | { readonly status: number | undefined; readonly problem: string };

/** A 409 may be a key in progress or a real conflict. After this many, a person decides. */
const MAX_CONFLICTS = 10;
const MAX_PROBLEM_LENGTH = 500;

/** One attempt to see a taken write through: send it, tell its callback, and store each step. */
export class Delivery {
  private readonly sender: Sender;
  private readonly hold: Hold;
  private readonly settings: OutboxSettings;

  constructor(sender: Sender, hold: Hold, settings: OutboxSettings) {
    this.sender = sender;
    this.hold = hold;
    this.settings = settings;
  }

  /** Resolves to whether the upstream dealt with the write, or to undefined if it was not asked. */
  async run(): Promise<boolean | undefined> {
    const { row } = this.hold;
    if (row.outcome !== null) {
      await this.report(decode(row.outcome) as Outcome, row.outcome);
      return undefined;
    }
    const tried = await this.send();
    if (!tried.report.ran) {
      await this.giveBack();
      return undefined;
    }
    const outcome = await this.conclude(tried);
    return outcome === 'delivered' || outcome === 'dead';
  }

  /** Leaves the write as it was found, for whoever takes it next. */
  async giveBack(): Promise<void> {
    const { problem, conflicts, outcome } = this.hold.row;
    await this.hold.settle(
      outcome === null
        ? { state: 'waiting', afterMs: 0, problem, conflicts }
        : { state: 'reporting', afterMs: 0, problem, outcome },
    );
  }

  private async send(): Promise<Tried> {
    const { row } = this.hold;
    const write = new Write(row.idempotency_key, this.sender.keyHeader);
    const report = new Report(write);
    return this.sender.call(decode(row.args) as unknown[], {}, report).then(
      (result) => ({ report, write, ok: true, result }),
      (result) => ({ report, write, ok: false, result }),
    );
  }

  private async conclude(tried: Tried): Promise<DeliveryOutcome> {
    const { guard, operation, idempotent } = this.sender;
    const { row, settle } = this.hold;
    const fate = fateOf(tried, idempotent);
    const conflicts = fate === 'conflict' ? row.conflicts + 1 : row.conflicts;
    const outcome = fate !== 'conflict' ? fate : conflicts < MAX_CONFLICTS ? 'retry' : 'in-doubt';
    const status = statusOf(tried);
    const failure = tried.ok ? new UpstreamFailedError(guard.name, status, tried.result) : tried.result;
    const cause = outcome === 'delivered' ? undefined : failure;
    const problem = describe(cause, status);

    if (outcome === 'delivered') await this.finish({ value: tried.result });
    else if (outcome === 'dead') await this.finish({ status, problem }, cause);
    else if (outcome === 'in-doubt') await settle({ state: 'in-doubt', problem });
    else await settle({ state: 'waiting', afterMs: this.backoffMs(), problem, conflicts });
    const idempotencyKey = row.idempotency_key;
    guard.events.emit('delivery', { dependency: guard.name, operation, idempotencyKey, outcome, cause });
    return outcome;
  }

  /** The outcome is stored before a callback hears it, so that a crash in between repeats the callback, not the write. */
  private async finish(outcome: Outcome, cause?: unknown): Promise<void> {
    const { settle, holdMs } = this.hold;
    if (this.sender.callbacks === undefined) {
      await settle(lastState(outcome));
      return;
    }
    const stored = this.storable(outcome);
    const problem =
      "it was delivered, but its result can't be stored and onResult has not finished; reconcile it, then drop it";
    const held = await settle(
      stored === undefined
        ? { state: 'in-doubt', problem }
        : { state: 'reporting', afterMs: holdMs, problem: null, outcome: stored },
      holdMs,
    );
    if (held) await this.report(outcome, stored, cause);
  }

  private async report(outcome: Outcome, stored: string | undefined, cause?: unknown): Promise<void> {
    const { guard, operation, callbacks } = this.sender;
    const { row, settle, holdMs } = this.hold;
    const write = { args: decode(row.args) as unknown[], idempotencyKey: row.idempotency_key };
    try {
      const told =
        'value' in outcome
          ? callbacks?.onResult(outcome.value, write)
          : callbacks?.onRefusal(
              new WriteRefusedError(guard.name, operation, outcome.status, outcome.problem, cause),
              write,
            );
      await within(guard.clock, holdMs, told);
    } catch (error) {
      guard.warn(`a reconcile() callback of ${operation}`, error);
      const problem = `its callback failed: ${describe(error, undefined)}`;
      if (stored !== undefined)
        await settle({ state: 'reporting', afterMs: this.backoffMs(), problem, outcome: stored });
      return;
    }
    await settle(lastState(outcome));
  }

  private storable(outcome: Outcome): string | undefined {
    try {
      return encode(outcome);
    } catch (error) {
      const { guard, operation } = this.sender;
      guard.warn(`storing a result of ${operation} for reconcile()`, `${(error as Error).message}; return plain data`);
      return undefined;
    }
  }

  private backoffMs(): number {
    return backoffMs(this.settings, this.hold.row.attempts, Math.random());
  }
}

function lastState(outcome: Outcome): Settlement {
  return 'value' in outcome ? { state: 'done' } : { state: 'dead', problem: outcome.problem };
}

/** One line for the person who lists the outbox. */
function describe(cause: unknown, status: number | undefined): string {
  const messages = causesOf(cause).map((link) => {
    const { message, code } = link as { message?: unknown; code?: unknown };
    return [message, code].find((text) => typeof text === 'string' && text !== '');
  });
  const text = messages.filter(Boolean).join(': ') || (typeof cause === 'object' ? 'it failed' : inspect(cause));
  const answered = status === undefined || text.includes(String(status)) ? '' : `answered ${status}: `;
  return printable(`${answered}${text}`.slice(0, MAX_PROBLEM_LENGTH));
}
