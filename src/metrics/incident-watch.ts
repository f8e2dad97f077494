import type { Clock } from '../config/options.ts';
import type { Transition } from '../core/transition.ts';
import type { IncidentEvent } from '../runtime/telemetry/events.ts';
import type { IncidentReason } from '../runtime/telemetry/incidents.ts';
import type { Stats } from '../runtime/telemetry/stats.ts';
import type { KeyFigures } from './key-watch.ts';

/** What an incident concerns: the whole dependency, one of its keys or one of its operations. */
type Scope = 'dependency' | 'key' | 'operation';

/** The incidents of the dependency's own breaker, of all its keys together, or of one operation. */
export interface ScopeFigures {
  readonly scope: Scope;
  /** The operation's label. It is empty for the other two scopes. */
  readonly operation: string;
  /** How many are going on. */
  readonly active: number;
  /** How long ago one was last going on. Undefined if there has been none. */
  readonly ageMs: number | undefined;
}

/** What the metrics say of a dependency's incidents. */
export interface IncidentFigures {
  readonly started: Readonly<Record<string, number>>;
  readonly scopes: readonly ScopeFigures[];
}

/**
 * Counts a dependency's incidents, and remembers when each scope last had one. That time lets an alert see an incident
 * that began and ended between two scrapes. `stats().incidents` won't do for this, because it keeps only the latest few.
 */
export class IncidentWatch {
  private readonly clock: Clock;
  private readonly labelOf: (operation: string) => string;
  /** A restored incident is not counted: the process that took the snapshot has counted it. */
  private readonly started: Record<Exclude<IncidentReason, 'restored'>, number> = {
    'failure-rate': 0,
    'slow-rate': 0,
    overdue: 0,
    fleet: 0,
  };
  private readonly seenAtMs: { dependency?: number; key?: number } = {};
  private readonly operationSeenAtMs = new Map<string, number>();

  /** `labelOf` gives an operation's label, and keeps the number of labels bounded. */
  constructor(clock: Clock, labelOf: (operation: string) => string) {
    this.clock = clock;
    this.labelOf = labelOf;
  }

  onIncident({ phase, reason, operation }: IncidentEvent): void {
    if (phase === 'start' && reason !== 'restored') this.started[reason]++;
    if (operation !== undefined) this.operationSeenAtMs.set(this.labelOf(operation), this.clock.now());
  }

  /**
   * Any change of state that is not forced belongs to an incident. This also catches an operation's incident that
   * spreads to the whole dependency, for which there is no second `incident` event.
   */
  onTransition({ reason, key }: Transition): void {
    if (reason === 'forced' || reason === 'released') return;
    this.seenAtMs[key === undefined ? 'dependency' : 'key'] = this.clock.now();
  }

  /** Notes the incidents that a scrape found going on, and returns the figures. */
  read({ state, forced, openOperations }: Stats, keys: KeyFigures): IncidentFigures {
    const { seenAtMs, operationSeenAtMs } = this;
    const nowMs = this.clock.now();
    const isTripped = state !== 'closed' && forced === undefined;
    const open = openOperations.map(this.labelOf);
    if (isTripped) seenAtMs.dependency = nowMs;
    if (keys.tripped > 0) seenAtMs.key = nowMs;
    for (const label of open) operationSeenAtMs.set(label, nowMs);

    const figures = (scope: Scope, operation: string, active: number, atMs: number | undefined): ScopeFigures => ({
      scope,
      operation,
      active,
      ageMs: atMs === undefined ? undefined : nowMs - atMs,
    });
    const scopes = [
      figures('dependency', '', Number(isTripped), seenAtMs.dependency),
      figures('key', '', keys.tripped, seenAtMs.key),
      ...[...operationSeenAtMs].map(([label, atMs]) =>
        figures('operation', label, open.filter((each) => each === label).length, atMs),
      ),
    ];
    return { started: this.started, scopes };
  }
}
