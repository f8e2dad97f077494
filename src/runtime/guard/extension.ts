import type { Transition } from '../../core/transition.ts';
import type { Backlog } from '../telemetry/backlog.ts';
import type { Stats } from '../telemetry/stats.ts';

/** The stores that extensions use. */
export type StoreKind = 'outbox' | 'fleet';

/** What an optional feature, such as an outbox or shared state, adds to a dependency. See `Guard.attach`. */
export interface Extension {
  /** Whether a probe that the breaker allows may be sent now. It must not wait. */
  mayProbe?(nowMs: number): boolean;
  /** A breaker of the dependency or of a key has changed its state. Unlike a listener, it hears of every change. */
  onStateChange?(transition: Transition): void;
  /** A DELETE request to this HTTP path was answered, and what was there is gone. */
  onDelete?(path: string): void;
  /** Its part of the dependency's `stats()`. */
  stats?(): Partial<Stats>;
  /** If its store is of this kind and owes it an answer: since when, on the dependency's clock. */
  storeDownSinceMs?(kind: StoreKind): number | undefined;
  /** The writes that it holds for the dependency. */
  backlog?(): Promise<Backlog[]>;
  /** Called when the dependency begins to close. The extension must start no more calls. */
  stop?(): Promise<void>;
  /** Called after the dependency's last call has ended. */
  close?(): Promise<void>;
}
