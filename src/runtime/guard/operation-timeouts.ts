import { MAX_OPERATIONS } from '../../core/operations.ts';
import { completeTimeout, type Settings, type TimeoutSettings } from '../../core/settings.ts';

/** The timeouts that an operation sets for itself. Those that it leaves out come from its dependency. */
export type OwnTimeout = Partial<TimeoutSettings>;

/** The timeouts of one dependency's operations, from its `operations` option and from `operation()`. */
export class OperationTimeouts {
  private settings: Settings;
  private configured = new Map<string, OwnTimeout>();
  private readonly declared = new Map<string, OwnTimeout>();
  /** The timeouts in force, by the declaration that they come from, or else by the entry in the option. */
  private resolved = new WeakMap<OwnTimeout, TimeoutSettings>();

  constructor(settings: Settings) {
    this.settings = settings;
    this.configure(settings);
  }

  /** The total timeout of each operation that has its own. */
  get totalsMs(): number[] {
    const names = new Set([...this.configured.keys(), ...this.declared.keys()]);
    return [...names].map((name) => (this.ofName(name) as TimeoutSettings).total);
  }

  configure(settings: Settings): void {
    this.settings = settings;
    this.configured = new Map(Object.entries(settings.operations ?? {}).map(([name, { timeout }]) => [name, timeout]));
    this.resolved = new WeakMap();
  }

  /**
   * Notes what `operation()` was given. A program may make names without end, so only the first hundred are kept,
   * and those that `mustKeep`. The others still have their timeouts, which each operation brings to its calls.
   */
  declare(operation: string, own: OwnTimeout, mustKeep: boolean): void {
    const { declared } = this;
    if (mustKeep || declared.size < MAX_OPERATIONS || declared.has(operation)) declared.set(operation, own);
  }

  /** The timeouts of a call that names an operation, or undefined if they are the dependency's. */
  ofName(operation: string): TimeoutSettings | undefined {
    return this.of(operation, this.declared.get(operation));
  }

  /** The same for an operation that was declared with `declared`. The option outranks that, member by member. */
  of(operation: string, declared: OwnTimeout | undefined): TimeoutSettings | undefined {
    const configured = this.configured.get(operation);
    const source = declared ?? configured;
    if (source === undefined) return undefined;
    let timeout = this.resolved.get(source);
    if (timeout === undefined) {
      timeout = completeTimeout({ ...declared, ...configured }, this.settings.timeout);
      this.resolved.set(source, timeout);
    }
    return timeout;
  }
}
