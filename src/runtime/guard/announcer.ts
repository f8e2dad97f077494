import type { Clock } from '../../config/options.ts';
import type { Breaker, Circumstances } from '../../core/breaker.ts';
import { isTrip, type Transition } from '../../core/transition.ts';
import { epochMs } from '../platform/system-clock.ts';
import { Deadline, type TimerQueue } from '../platform/timer-queue.ts';
import type { Events, IncidentEvent, TransitionEvent } from '../telemetry/events.ts';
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
  /** The earliest time at which they may hear of another failed round of probes. */
  nextFailedRoundAtMs = Number.NEGATIVE_INFINITY;
  /** The reopening that they have not heard of, for as long as the breaker stays open. */
  withheld: Transition | undefined;
  readonly due: (nowMs: number) => void;

  constructor(due: (nowMs: number) => void) {
    super('SwitchgearCooldown');
    this.due = due;
  }

  override get isBackground(): boolean {
    return true;
  }
}

/** Tells a dependency's listeners what its breakers do: transitions, and the start and end of each incident. */
export class Announcer {
  readonly incidents = new Incidents();
  private readonly owner: Owner;
  private readonly announced = new WeakMap<Breaker, Announced>();
  /** The event that is being delivered, and then those that its listeners have caused. */
  private readonly undelivered: (TransitionEvent | IncidentEvent)[] = [];

  constructor(owner: Owner) {
    this.owner = owner;
  }

  onStateChange(transition: Transition, circumstances: Circumstances): void {
    const { name: dependency, clock, counters } = this.owner;
    const { breaker, operation, nowMs } = circumstances;
    const incident = this.incidents.onTransition(transition, circumstances, epochMs(clock));
    const starts = incident !== undefined && incident.end === undefined;
    // The process that took the snapshot has counted and announced the start of a restored incident.
    const isRestored = starts && incident.reason === 'restored';
    if (breaker.settings.mode === 'auto' ? starts && !isRestored : isTrip(transition)) counters.trips++;

    // An operation's breaker leaves the dependency's state as it is, so it has incidents but no transitions.
    const events: (TransitionEvent | IncidentEvent)[] =
      operation === undefined ? this.follow(transition, breaker, nowMs) : [];
    if (incident !== undefined && !isRestored) {
      events.push({ dependency, phase: starts ? 'start' : 'end', ...incident, shadow: this.shadow });
    }
    this.deliver(events);
  }

  /**
   * Has the end of a breaker's cooldown announced on time, if anyone is listening. Otherwise only the next call would
   * end it, and a consumer that has paused makes none. A reopening that was withheld gets the same timer, in case the
   * breaker is still open when its turn comes. The timer doesn't keep the process alive.
   */
  watchCooldown(breaker: Breaker, nowMs: number): void {
    const { events, deadlines } = this.owner;
    const announced = this.announced.get(breaker);
    if (announced === undefined || !events.hasTransitionListeners) return;
    if (announced.withheld !== undefined) deadlines.set(announced, Math.max(announced.nextFailedRoundAtMs, nowMs));
    else if (announced.state === 'open' && breaker.forced === undefined) {
      deadlines.set(announced, nowMs + breaker.retryAfterMs(nowMs));
    }
  }

  private get shadow(): boolean {
    return this.owner.settings.shadow === true;
  }

  private onTimer(breaker: Breaker, nowMs: number): void {
    // Reading the state ends a cooldown that is over, and that is announced like any other change.
    if (breaker.stateAt(nowMs) !== 'open') return;
    const withheld = this.announced.get(breaker)?.withheld;
    if (withheld === undefined) this.watchCooldown(breaker, nowMs);
    else this.deliver(this.follow(withheld, breaker, nowMs));
  }

  /** Notes a transition, and returns its event if the listeners are to hear of it. `from` is the state that they last heard of. */
  private follow(transition: Transition, breaker: Breaker, nowMs: number): TransitionEvent[] {
    const { name: dependency, events, deadlines } = this.owner;
    const announced = this.announced.get(breaker) ?? new Announced((atMs) => this.onTimer(breaker, atMs));
    const from = announced.state;
    const isFailedRound = from === 'half-open' && isTrip(transition);
    // With nobody listening nothing is withheld, so a listener that is added later starts from the true state.
    const isThinned = isFailedRound && breaker.settings.mode === 'auto' && events.hasTransitionListeners;
    announced.withheld = isThinned && nowMs < announced.nextFailedRoundAtMs ? transition : undefined;
    if (announced.withheld === undefined) {
      announced.state = transition.to;
      if (isThinned) announced.nextFailedRoundAtMs = nowMs + FAILED_ROUND_EVERY_MS;
    }

    if (announced.state === 'closed') this.announced.delete(breaker);
    else this.announced.set(breaker, announced);
    deadlines.clear(announced);
    this.watchCooldown(breaker, nowMs);
    return announced.state === from ? [] : [{ dependency, ...transition, from, shadow: this.shadow }];
  }

  /** A listener may change the state, as with `force()`. Those events wait, so that all listeners hear them in order. */
  private deliver(events: readonly (TransitionEvent | IncidentEvent)[]): void {
    const { undelivered, owner } = this;
    const isDelivering = undelivered.length > 0;
    undelivered.push(...events);
    if (isDelivering) return;
    for (const event of undelivered) {
      if ('phase' in event) owner.events.emit('incident', event);
      else owner.events.emit('transition', event);
    }
    undelivered.length = 0;
  }
}
