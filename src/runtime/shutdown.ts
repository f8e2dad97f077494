import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';
import * as v from 'valibot';
import { DEFAULTS } from '../config/defaults.ts';
import type { Duration } from '../config/duration.ts';
import { ConfigError } from '../config/error.ts';
import { duration, group } from '../config/fields.ts';
import { checkOptions } from '../config/resolve.ts';
import { BacklogReader } from './backlog-reader.ts';
import type { Dependency } from './dependency.ts';
import { systemClock } from './platform/system-clock.ts';
import type { Backlog } from './telemetry/backlog.ts';
import type { Stats } from './telemetry/stats.ts';

/** A dependency, an outbox, a fleet, a watched file: anything that can be closed. */
export interface Closable {
  close(): unknown;
}

/** The options of `shutdown()`. */
export interface ShutdownOptions {
  /** How long queued writes go on being sent. Calls in flight then have what is left of their own timeouts. */
  drain?: Duration | undefined;
}

/** What a shutdown left undone. */
export interface Leftovers {
  /** The operations that still have writes in an outbox, where they are safe. Undefined if a store didn't say. */
  readonly backlog: Backlog[] | undefined;
}

type Draining = Pick<Dependency, 'backlog' | 'stats' | 'close'>;

const schema = group({ drain: v.optional(duration(), DEFAULTS.drainMs) }, "{ drain: '10s' }");
const LOOK_EVERY_MS = 100;

/** Sends what waits in the outboxes, lets the calls in flight end, writes out the recordings, and then closes the rest. */
export async function shutdown(parts: readonly Closable[], options: ShutdownOptions = {}): Promise<Leftovers> {
  const { drain } = checkOptions('shutdown()', schema, options);
  if (!Array.isArray(parts) || !parts.every((part) => typeof part?.close === 'function')) {
    throw new ConfigError('shutdown(): give a list of what to close first, as in [catalog, payments, outbox]');
  }
  const dependencies = parts.filter((part): part is Draining => 'backlog' in part && 'stats' in part);
  const others = parts.filter((part) => !dependencies.includes(part as Draining));
  if (dependencies.length === 0 && others.some((part) => 'backlog' in part)) {
    throw new ConfigError('shutdown(): an outbox is drained through its dependencies; put them in the list too');
  }
  const untilMs = systemClock.now() + drain;
  // All stay open until all have drained, since a write's callback may call another dependency.
  await Promise.all(dependencies.map((dependency) => drained(dependency, untilMs)));
  await Promise.all(dependencies.map((dependency) => dependency.close()));
  const backlogs = await Promise.all(dependencies.map(backlogOf));
  await Promise.all(others.map(closeOrWarn));

  const known = backlogs.every((each) => each !== undefined);
  return { backlog: known ? backlogs.flat().filter((each) => each.pending + each.inDoubt + each.dead > 0) : undefined };
}

/** One part that fails to close must not keep the caller from the others, or from the backlog. */
async function closeOrWarn(part: Closable): Promise<void> {
  try {
    await part.close();
  } catch (error) {
    process.emitWarning('shutdown(): a part failed to close', { type: 'SwitchgearWarning', detail: inspect(error) });
  }
}

/** It doesn't wait for a breaker whose cooldown outlasts the time. */
async function drained(dependency: Draining, untilMs: number): Promise<void> {
  const mayDrain = ({ retryAfterMs, forced }: Stats): boolean =>
    systemClock.now() + retryAfterMs < untilMs && forced !== 'open';
  while (mayDrain(dependency.stats())) {
    const backlog = await backlogOf(dependency);
    if (backlog?.every(({ pending, orphaned }) => pending === 0 || orphaned)) return;
    await sleep(LOOK_EVERY_MS);
  }
}

/** Each look has a reader of its own, so that it asks the store afresh. */
async function backlogOf(dependency: Draining): Promise<Backlog[] | undefined> {
  const reading = (await new BacklogReader(dependency).read()) ?? [];
  return reading === 'down' ? undefined : reading;
}
