import type { CheckedOptions } from '../../config/schema.ts';
import type { Detail } from '../../core/verdict.ts';
import type { Extension } from '../../runtime/guard/extension.ts';
import { Guard } from '../../runtime/guard/guard.ts';
import { type CallEvent, type DependencyEvents, Events } from '../../runtime/telemetry/events.ts';
import type { Counters } from '../../runtime/telemetry/stats.ts';

/**
 * The guard of all the origins together. It judges no call. It holds the options, the counters, the recording and the
 * listeners, to which each origin appears as a key. So metrics and alerts don't grow with the number of origins.
 */
export class GroupGuard extends Guard {
  /** Its extensions, which also hear of each origin's transitions. */
  readonly watchers = new Set<Extension>();

  override attach(extension: Extension): () => void {
    const detach = super.attach(extension);
    this.watchers.add(extension);
    return () => {
      detach();
      this.watchers.delete(extension);
    };
  }
}

/** One origin's guard. It has its own breaker and bulkhead, and reports through the group. */
export class OriginGuard extends Guard {
  override readonly events: Events;
  override readonly counters: Counters;
  private readonly group: GroupGuard;
  private readonly key: string;

  constructor(group: GroupGuard, key: string, options: CheckedOptions) {
    super(group.name, options, key);
    this.group = group;
    this.key = key;
    this.events = new OriginEvents(group, key);
    this.counters = group.counters;
    this.attach({
      onStateChange: (transition): void => {
        for (const watcher of group.watchers) watcher.onStateChange?.({ ...transition, key });
      },
    });
  }

  override get observed(): boolean {
    return this.group.observed;
  }

  override publish(call: CallEvent, detail: Detail | undefined): void {
    this.group.publish({ ...call, key: this.key }, detail);
  }

  override warn(culprit: string, error: unknown): void {
    this.group.warn(culprit, error);
  }
}

class OriginEvents extends Events {
  private readonly all: Events;
  private readonly key: string;

  constructor(group: Guard, key: string) {
    super(group);
    this.all = group.events;
    this.key = key;
  }

  override get hasTransitionListeners(): boolean {
    return this.all.hasTransitionListeners;
  }

  override emit<Name extends keyof DependencyEvents>(name: Name, event: DependencyEvents[Name]): void {
    this.all.emit(name, { ...event, key: this.key });
  }
}
