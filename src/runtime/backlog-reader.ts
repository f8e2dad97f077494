import type { Dependency } from './dependency.ts';
import { systemClock } from './platform/system-clock.ts';
import { within } from './platform/within.ts';
import type { Backlog } from './telemetry/backlog.ts';

/** What a dependency's outboxes hold, or `down` if a store failed or was slow. */
export type BacklogReading = Backlog[] | 'down';

/** Figures matter most in an outage, so they don't wait long for a store that may be part of it. */
const WAIT_MS = 1000;
/** A store that hangs is asked only this often, or the questions would take all its connections. */
const ASK_AGAIN_MS = 10_000;

/** Reads a dependency's backlog for those who watch it, who share one read and never wait long for it. */
export class BacklogReader {
  private readonly dependency: Pick<Dependency, 'backlog'>;
  private unanswered: { readonly askedAtMs: number; readonly reading: Promise<BacklogReading> } | undefined;

  constructor(dependency: Pick<Dependency, 'backlog'>) {
    this.dependency = dependency;
  }

  /** Undefined if it uses no outbox. */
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
