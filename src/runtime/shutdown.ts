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
  /** The operations that still have writes stored in an outbox. Undefined if a store failed or was slow to answer. */
  readonly backlog: Backlog[] | undefined;
}

type Draining = Pick<Dependency, 'backlog' | 'stats' | 'close'>;

const schema = group({ drain: v.optional(duration(), DEFAULTS.drainMs) }, "{ drain: '10s' }");
const POLL_MS = 100;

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
  // No dependency closes until all have drained, since a write's callback may call another dependency.
  await Promise.all(dependencies.map((dependency) => drained(dependency, untilMs)));
  await Promise.all(dependencies.map((dependency) => dependency.close()));
  const backlogs = await Promise.all(dependencies.map(backlogOf));
  await Promise.all(others.map(closeOrWarn));

  const known = backlogs.every((each) => each !== undefined);
  return { backlog: known ? backlogs.flat().filter((each) => each.pending + each.inDoubt + each.dead > 0) : undefined };
}

/**
 * Closes a part, and turns a failure into a warning, so that the other parts close and the backlog is still returned.
 */
async function closeOrWarn(part: Closable): Promise<void> {
  try {
    await part.close();
  } catch (error) {
    process.emitWarning('shutdown(): a part failed to close', { type: 'SwitchgearWarning', detail: inspect(error) });
  }
}

/**
 * Waits until no write that can be sent is pending, or until `untilMs`. It returns early if the breaker is forced open
 * or its cooldown ends after `untilMs`.
 */
async function drained(dependency: Draining, untilMs: number): Promise<void> {
  const mayDrain = ({ retryAfterMs, forced }: Stats): boolean =>
    systemClock.now() + retryAfterMs < untilMs && forced !== 'open';
  while (mayDrain(dependency.stats())) {
    const backlog = await backlogOf(dependency);
    if (backlog?.every(({ pending, orphaned }) => pending === 0 || orphaned)) return;
    await sleep(POLL_MS);
  }
}

/** Uses a new `BacklogReader` each time, because a shared one could return an earlier read that timed out. */
async function backlogOf(dependency: Draining): Promise<Backlog[] | undefined> {
  const reading = (await new BacklogReader(dependency).read()) ?? [];
  return reading === 'down' ? undefined : reading;
}
