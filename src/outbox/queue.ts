import * as v from 'valibot';
import { DEFAULTS } from '../config/defaults.ts';
import { callback, group, wrong } from '../config/fields.ts';
import { checkOptions } from '../config/resolve.ts';
import { type AnyArgs, type NoInferArgs, type StrategyOption, strategy } from '../runtime/call/strategy.ts';
import type { WriteRefusedError } from './errors.ts';
import { type Callbacks, type QueuedWrite, shown } from './lease.ts';
import type { NewWrite } from './lifecycle.ts';
import type { Outbox, StoredOutbox } from './outbox.ts';
import { Producer, type ProducerSettings } from './producer.ts';

/** The options of `queue()`. */
export interface QueueOptions<Args extends unknown[]> {
  /** From `sqliteOutbox()` or `postgresOutbox()`. */
  outbox: Outbox;
  /** Writes to one dependency with the same key are applied in the order in which they were made. */
  orderingKey?: ((...args: Args) => string | number | bigint) | undefined;
  /** Makes the idempotency key from the arguments, in place of a random one. */
  idempotencyKey?: ((...args: Args) => string | number | bigint) | undefined;
  /** The HTTP header that carries that key, or false if the work sends it itself. */
  keyHeader?: string | false | undefined;
}

/** The options of `reconcile()`. A callback is called until it has finished once, so it may be called again after a crash. */
export interface ReconcileOptions<Args extends unknown[], Live, Provisional> extends QueueOptions<Args> {
  /** Makes the caller's answer for a write that is about to be queued. */
  provisional: (write: QueuedWrite<Args>) => Provisional | PromiseLike<Provisional>;
  /** Hears the real result of a queued write. */
  onResult: (result: Live, write: QueuedWrite<Args>) => unknown;
  /** Hears that the upstream has refused a queued write for good. */
  onRefusal: (error: WriteRefusedError, write: QueuedWrite<Args>) => unknown;
}

/** What the caller of a `queue()` operation gets for a write that is on disk. */
export interface Queued {
  readonly queued: true;
  readonly idempotencyKey: string;
}

const headerMessage = wrong("give a header's name, or false");
const entries = {
  // The value is not quoted: it may be a URL with a password.
  outbox: v.custom<StoredOutbox>(
    (value) => typeof (value as StoredOutbox | null)?.relayOf === 'function',
    "must come from sqliteOutbox() in 'switchgear/sqlite' or postgresOutbox() in 'switchgear/postgres'",
  ),
  orderingKey: v.optional(callback('(payment) => payment.account')),
  idempotencyKey: v.optional(callback('(payment) => payment.id')),
  keyHeader: v.optional(
    v.union([v.literal(false), v.pipe(v.string(), v.regex(/^[\w-]+$/, headerMessage))], headerMessage),
    DEFAULTS.outbox.keyHeader,
  ),
};
const queueSchema = group(entries, '{ outbox }');
const reconcileSchema = group(
  {
    ...entries,
    provisional: callback("() => ({ status: 'pending' })"),
    onResult: callback('(result, write) => save(result)'),
    onRefusal: callback('(error, write) => cancel(write.args)'),
  },
  '{ outbox, provisional, onResult, onRefusal }',
);

/** A fallback for writes: store the write, answer `{ queued: true }`, and send it when the dependency is back. */
export function queue<Args extends unknown[] = AnyArgs, Live = unknown>(
  options: QueueOptions<NoInferArgs<Args>>,
): StrategyOption<Args, Live, Queued, 'queued'> {
  const provisional = (write: NewWrite): Queued => ({ queued: true, idempotencyKey: write.idempotency_key });
  return onOutbox({ ...checkOptions('queue()', queueSchema, options), provisional }, undefined);
}

/** `queue()`, with an answer of your own now and a callback with the real result, or the final refusal, later. */
export function reconcile<Args extends unknown[] = AnyArgs, Live = unknown, Provisional = unknown>(
  options: ReconcileOptions<NoInferArgs<Args>, Live, Provisional>,
): StrategyOption<Args, Live, Provisional, 'queued'> {
  const checked = checkOptions('reconcile()', reconcileSchema, options);
  return onOutbox({ ...checked, provisional: (write) => checked.provisional(shown(write)) }, checked);
}

function onOutbox<Args extends unknown[], Live, Answer>(
  settings: ProducerSettings & { outbox: StoredOutbox; keyHeader: string | false },
  callbacks: Callbacks | undefined,
): StrategyOption<Args, Live, Answer, 'queued'> {
  return strategy((site) => {
    const relay = settings.outbox.relayOf(site.guard);
    const sender = { ...site, keyHeader: settings.keyHeader, callbacks };
    const producer = new Producer(relay, sender, settings);
    relay.join(sender);
    return (args, limits) => relay.track(producer.accept(args, limits));
  });
}
