import type { Clock } from '../../config/options.ts';
import { type Breaker, type Circumstances, isTrip, type Transition } from '../../core/breaker.ts';
import { epochMs } from '../platform/system-clock.ts';
import { Deadline, type TimerQueue } from '../platform/timer-queue.ts';
import type { Events } from '../telemetry/events.ts';
import { Incidents } from '../telemetry/incidents.ts';
import type { Counters } from '../telemetry/stats.ts';

/** A self-tuning breaker may probe many times a second. People log and page on transitions, so they hear of this few. */
const FAILED_ROUND_EVERY_MS = 30_000;

/** What an announcer needs of its dependency. */
interface Owner {
  readonly name: string;
  readonly clock: Clock;
  readonly events: Events;
  readonly counters: Counters;
  readonly deadlines: TimerQueue;
  readonly settings: { readonly shadow?: boolean | undefined };
}

/** What the listeners have been told about a breaker that is not closed. */
class Announced extends Deadline {
  state: Transition['to'] = 'closed';
  failedRoundAtMs = Number.NEGATIVE_INFINITY;
  readonly due: (nowMs: number) => void;

  constructor(due: (nowMs: number) => void) {
    super('SwitchgearCooldown');
    this.due = due;
  }
}

/** Tells a dependency's listeners what its breakers do: transitions, and the start and end of each incident. */
export class Announcer {
  readonly incidents = new Incidents();
  private readonly owner: Owner;
  private readonly announced = new WeakMap<Breaker, Announced>();

  constructor(owner: Owner) {
    this.owner = owner;
  }

  onStateChange(transition: Transition, circumstances: Circumstances): void {
    const { name: dependency, clock, counters, events, settings } = this.owner;
    const shadow = settings.shadow === true;
    const incident = this.incidents.onTransition(transition, circumstances, epochMs(clock));
    const starts = incident !== undefined && incident.end === undefined;
    const isAuto = circumstances.breaker.settings.mode === 'auto';
    if (isAuto ? starts && incident.reason !== 'restored' : isTrip(transition)) counters.trips++;

    // An operation's breaker leaves the dependency's state as it is, so it has incidents but no transitions.
    const from = circumstances.operation === undefined ? this.toAnnounce(transition, circumstances) : undefined;
    if (from !== undefined) events.emit('transition', { dependency, ...transition, from, shadow });
    // The process that took the snapshot has announced the start of a restored incident.
    if (incident === undefined || (starts && incident.reason === 'restored')) return;
    events.emit('incident', { dependency, phase: starts ? 'start' : 'end', ...incident, shadow });
  }

  /**
   * Has the end of a breaker's cooldown announced on time, if anyone is listening. Otherwise only the next call would
   * end it, and a consumer that has paused makes none. The timer doesn't keep the process alive.
   */
  watchCooldown(breaker: Breaker, nowMs: number): void {
    const { events, deadlines } = this.owner;
    const announced = this.announced.get(breaker);
    if (announced?.state !== 'open' || breaker.forced !== undefined || !events.hasTransitionListeners) return;
    deadlines.set(announced, nowMs + breaker.retryAfterMs(nowMs));
  }

  /** Reading the state ends the cooldown, unless the fleet has made it longer. */
  private endCooldown(breaker: Breaker, nowMs: number): void {
    if (breaker.stateAt(nowMs) === 'open') this.watchCooldown(breaker, nowMs);
  }

  /** The state that the listeners last heard of, or undefined if they are not to hear of this transition. */
  private toAnnounce({ to, reason }: Transition, { breaker, nowMs }: Circumstances): Transition['from'] | undefined {
    const announced = this.announced.get(breaker) ?? new Announced((atMs) => this.endCooldown(breaker, atMs));
    const heard = announced.state;
    this.announced.set(breaker, announced);
    if (to === heard) return undefined;
    if (breaker.settings.mode === 'auto' && heard === 'half-open' && isTrip({ from: heard, to, reason })) {
      if (nowMs - announced.failedRoundAtMs < FAILED_ROUND_EVERY_MS) return undefined;
      announced.failedRoundAtMs = nowMs;
    }
    announced.state = to;
    this.owner.deadlines.clear(announced);
    if (to === 'closed') this.announced.delete(breaker);
    else this.watchCooldown(breaker, nowMs);
    return heard;
  }
}
