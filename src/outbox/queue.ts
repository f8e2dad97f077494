import * as v from 'valibot';
import { DEFAULTS } from '../config/defaults.ts';
import type { Duration } from '../config/duration.ts';
import { callback, duration, group, requiredChoice, wrong } from '../config/fields.ts';
import { checkOptions } from '../config/resolve.ts';
import { type AnyArgs, type NoInferArgs, type StrategyOption, strategy } from '../runtime/call/strategy.ts';
import type { WriteRefusedError } from './errors.ts';
import type { Outbox, StoredOutbox } from './outbox.ts';
import { Producer, type ProducerSettings } from './producer.ts';
import { type Callbacks, type QueuedWrite, toQueuedWrite } from './queued-operation.ts';
import type { NewWrite } from './store/enqueue.ts';

/** The options of `queue()`. */
export interface QueueOptions<Args extends unknown[]> {
  /** From `sqliteOutbox()` or `postgresOutbox()`. */
  outbox: Outbox;
  /**
   * A function that names what a write changes, such as an account. Writes to one dependency with the same key are
   * applied in the order in which they were made. Give `false` if the writes may land in any order.
   */
  orderingKey: ((...args: Args) => string | number | bigint) | false;
  /** Makes the idempotency key from the arguments, in place of a random one. */
  idempotencyKey?: ((...args: Args) => string | number | bigint) | undefined;
  /** The HTTP header that carries that key, or false if the work sends it itself. */
  keyHeader?: string | false | undefined;
  /** How long the upstream remembers a key. After that, a write that may have been applied is in doubt, and not sent again. */
  keyLifetime?: Duration | undefined;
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
    (value) => typeof (value as StoredOutbox | null)?.attach === 'function',
    "must come from sqliteOutbox() in 'switchgear/sqlite' or postgresOutbox() in 'switchgear/postgres'",
  ),
  orderingKey: requiredChoice(
    false,
    'name what a write changes, as in orderingKey: (payment) => payment.account, or write orderingKey: false if the writes may land in any order',
  ),
  idempotencyKey: v.optional(callback('(payment) => payment.id')),
  keyHeader: v.optional(
    v.union([v.literal(false), v.pipe(v.string(), v.regex(/^[\w-]+$/, headerMessage))], headerMessage),
    DEFAULTS.outbox.keyHeader,
  ),
  keyLifetime: v.optional(duration(), DEFAULTS.outbox.keyLifetime),
};
const queueSchema = group(entries, '{ outbox, orderingKey }');
const reconcileSchema = group(
  {
    ...entries,
    provisional: callback("() => ({ status: 'pending' })"),
    onResult: callback('(result, write) => save(result)'),
    onRefusal: callback('(error, write) => cancel(write.args)'),
  },
  '{ outbox, orderingKey, provisional, onResult, onRefusal }',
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
  return onOutbox({ ...checked, provisional: (write) => checked.provisional(toQueuedWrite(write)) }, checked);
}

function onOutbox<Args extends unknown[], Live, Answer>(
  settings: ProducerSettings & { outbox: StoredOutbox; keyHeader: string | false; keyLifetime: number },
  callbacks: Callbacks | undefined,
): StrategyOption<Args, Live, Answer, 'queued'> {
  return strategy((handle) => {
    const { relay, mutex } = settings.outbox.attach(handle.guard);
    const operation = { ...handle, keyHeader: settings.keyHeader, keyLifetimeMs: settings.keyLifetime, callbacks };
    const producer = new Producer(relay, mutex, operation, settings);
    relay.add(operation);
    return { run: (args, limits) => relay.track(producer.accept(args, limits)) };
  });
}
