import { type Channel, channel } from 'node:diagnostics_channel';
import { isPromise } from 'node:util/types';
import type { Transition } from '../../core/transition.ts';
import type { Outcome } from '../../core/verdict.ts';
import type { TimeoutPhase } from '../errors/errors.ts';
import type { Incident } from './incidents.ts';

/** Why a call would have been refused, had shadow mode been off. */
export type ShadowReason = 'circuit-open' | 'bulkhead-full' | 'ramp-up' | 'rate-limit';

/** Why a call was refused. */
export type RefusalReason = ShadowReason | 'forced-open';

/** Why a call had its outcome, where the outcome alone doesn't say. */
export type OutcomeReason = RefusalReason | `timeout-${TimeoutPhase}` | 'cancelled' | 'broken-body';

/** The breaker changed its state. */
export interface TransitionEvent extends Transition {
  readonly dependency: string;
  /** Whether the dependency is in shadow, so that an open breaker refuses nothing. */
  readonly shadow: boolean;
}

/** An incident has started or ended. */
export interface IncidentEvent extends Incident {
  readonly dependency: string;
  readonly phase: 'start' | 'end';
  /** Whether the dependency is in shadow, so that an open breaker refuses nothing. */
  readonly shadow: boolean;
}

/** An attempt at a call got its outcome. */
export interface CallEvent {
  readonly dependency: string;
  readonly operation: string | undefined;
  readonly key: string | undefined;
  /** 1, or more for a retry. */
  readonly attempt: number;
  /** When the attempt was made, in epoch milliseconds. */
  readonly startedAtMs: number;
  /** How long the work ran, without any wait for a slot; 0 if it never ran. */
  readonly durationMs: number;
  readonly outcome: Outcome;
  readonly reason: OutcomeReason | undefined;
  readonly status: number | undefined;
  /** Set for a call that was sent in shadow, and would otherwise have been refused. */
  readonly wouldRefuse: ShadowReason | undefined;
}

/** Where a value came from, if not from the dependency just now. */
export type FallbackSource = 'stale' | 'queued' | 'default';

/** What a fallback answered with, or `failed` if it had no answer and the caller gets an error. */
export type FallbackKind = FallbackSource | 'failed';

/** A fallback has run, and the caller is about to get its result. */
export interface FallbackEvent {
  readonly dependency: string;
  readonly operation: string | undefined;
  readonly kind: FallbackKind;
  readonly cause: unknown;
}

/** What became of one attempt to send a queued write. */
export type DeliveryOutcome = 'delivered' | 'retry' | 'in-doubt' | 'dead';

/** An outbox tried to send a write. */
export interface DeliveryEvent {
  readonly dependency: string;
  readonly operation: string;
  readonly idempotencyKey: string;
  readonly outcome: DeliveryOutcome;
  /** Why it was not delivered. */
  readonly cause: unknown;
}

/** A dependency's events, by name. */
export interface DependencyEvents {
  transition: TransitionEvent;
  incident: IncidentEvent;
  call: CallEvent;
  fallback: FallbackEvent;
  delivery: DeliveryEvent;
}

const CHANNELS: Readonly<Record<keyof DependencyEvents, Channel>> = {
  transition: channel('switchgear:transition'),
  incident: channel('switchgear:incident'),
  call: channel('switchgear:call'),
  fallback: channel('switchgear:fallback'),
  delivery: channel('switchgear:delivery'),
};

/** A listener for one kind of event. Whatever it returns or throws, no call is affected. */
export type Listener<Name extends keyof DependencyEvents> = (event: DependencyEvents[Name]) => unknown;

type Listeners = { readonly [Name in keyof DependencyEvents]: readonly Listener<Name>[] };

interface Warner {
  warn(culprit: string, error: unknown): void;
}

const NO_LISTENERS: Listeners = { transition: [], incident: [], call: [], fallback: [], delivery: [] };

/** Delivers events so that no listener can harm a call or another listener, which `EventEmitter` doesn't promise. */
export class Events {
  // The lists are replaced and never changed, so a listener may add or remove listeners while it runs.
  private listeners = NO_LISTENERS;
  private readonly owner: Warner;

  constructor(owner: Warner) {
    this.owner = owner;
  }

  /** Whether anyone would hear a `call` event, as a listener or through its diagnostics channel. */
  get hasCallListeners(): boolean {
    return this.listeners.call.length > 0 || CHANNELS.call.hasSubscribers;
  }

  get hasTransitionListeners(): boolean {
    return this.listeners.transition.length > 0 || CHANNELS.transition.hasSubscribers;
  }

  on<Name extends keyof DependencyEvents>(name: Name, listener: Listener<Name>): void {
    if (!Object.hasOwn(this.listeners, name)) {
      throw new TypeError(`There is no event '${name}'; the events are ${Object.keys(this.listeners).join(', ')}`);
    }
    this.listeners = { ...this.listeners, [name]: [...this.listeners[name], listener] };
  }

  off<Name extends keyof DependencyEvents>(name: Name, listener: Listener<Name>): void {
    this.listeners = { ...this.listeners, [name]: this.listeners[name].filter((each) => each !== listener) };
  }

  emit<Name extends keyof DependencyEvents>(name: Name, event: DependencyEvents[Name]): void {
    for (const listener of this.listeners[name]) {
      try {
        const result = listener(event);
        if (isPromise(result)) result.catch((error) => this.owner.warn(`a '${name}' listener`, error));
      } catch (error) {
        this.owner.warn(`a '${name}' listener`, error);
      }
    }
    CHANNELS[name].publish(event);
  }
}
