import type { Dependency } from './dependency.ts';
import { systemClock } from './platform/system-clock.ts';
import { within } from './platform/within.ts';
import type { Backlog } from './telemetry/backlog.ts';

/** What a dependency's outboxes hold, or `down` if a store failed or was slow. */
export type BacklogReading = Backlog[] | 'down';

/** How long a read waits for the store. Metrics matter most in an outage, and the store may be part of that outage. */
const WAIT_MS = 1000;
/**
 * While a read hangs, the next starts only after this long. Otherwise hung reads would use up the store's connections.
 */
const ASK_AGAIN_MS = 10_000;

/**
 * Reads a dependency's backlog for metrics, the status view and shutdown. Concurrent callers share one read, and wait
 * at most `WAIT_MS`.
 */
export class BacklogReader {
  private readonly dependency: Pick<Dependency, 'backlog'>;
  private unanswered: { readonly askedAtMs: number; readonly reading: Promise<BacklogReading> } | undefined;

  constructor(dependency: Pick<Dependency, 'backlog'>) {
    this.dependency = dependency;
  }

  /** Undefined if the dependency uses no outbox. */
  read(): Promise<BacklogReading> | undefined {
    const nowMs = systemClock.now();
    if (this.unanswered && nowMs - this.unanswered.askedAtMs < ASK_AGAIN_MS) return this.unanswered.reading;
    const backlog = this.dependency.backlog();
    if (backlog === undefined) return undefined;
    const answer = backlog.finally(() => {
      if (this.unanswered?.askedAtMs === nowMs) this.unanswered = undefined;
    });
    this.unanswered = { askedAtMs: nowMs, reading: within(systemClock, WAIT_MS, answer).catch(() => 'down') };
    return this.unanswered.reading;
  }
}
