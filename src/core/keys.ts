import { Breaker, type BreakerHost, type Transition } from './breaker.ts';
import type { Share } from './bulkhead.ts';
import type { BreakerSettings, KeySettings } from './settings.ts';

/** What holds for keys where the settings don't say. */
export const DEFAULT_KEYS: KeySettings = { max: 1000, share: 0.5 };

/** A full table drops this share of its keys at once, so that it is sorted seldom. */
const DROPPED_SHARE = 0.1;

/** One key's breaker, and its part of the bulkhead. */
export class Circuit implements BreakerHost, Share {
  readonly key: string;
  readonly breaker: Breaker;
  active = 0;
  queued = 0;
  usedAtMs = 0;
  /** Whether its breaker is not closed. Asking the breaker could start a transition. */
  tripped = false;
  private readonly host: BreakerHost;

  constructor(key: string, settings: BreakerSettings, host: BreakerHost) {
    this.key = key;
    this.host = host;
    this.breaker = new Breaker(settings, this);
  }

  chance(): number {
    return this.host.chance();
  }

  transitioned(transition: Transition): void {
    this.tripped = transition.to !== 'closed';
    this.host.transitioned({ ...transition, key: this.key });
  }
}

/** A bounded table of circuits, each made at its key's first call. */
export class Keys {
  /** How many have been dropped to make room. */
  dropped = 0;
  private readonly circuits = new Map<string, Circuit>();
  private readonly host: BreakerHost;
  private settings: BreakerSettings;
  private max: number;

  constructor(settings: BreakerSettings, max: number, host: BreakerHost) {
    this.settings = settings;
    this.max = max;
    this.host = host;
  }

  /** A copy, since using a breaker runs listeners, which may add keys. */
  all(): Circuit[] {
    return [...this.circuits.values()];
  }

  find(key: string): Circuit | undefined {
    return this.circuits.get(key);
  }

  /** The key's circuit, which is made if need be. */
  use(key: string, nowMs: number): Circuit {
    let circuit = this.circuits.get(key);
    if (circuit === undefined) {
      if (this.circuits.size >= this.max) this.shrinkTo(Math.floor(this.max * (1 - DROPPED_SHARE)), nowMs);
      circuit = new Circuit(key, this.settings, this.host);
      this.circuits.set(key, circuit);
    }
    circuit.usedAtMs = nowMs;
    return circuit;
  }

  configure(settings: BreakerSettings, max: number, nowMs: number): void {
    this.settings = settings;
    this.max = max;
    this.shrinkTo(max, nowMs);
    for (const { breaker } of this.circuits.values()) breaker.configure(settings, nowMs);
  }

  private shrinkTo(size: number, nowMs: number): void {
    const ranked = this.all().map((circuit) => ({ circuit, worth: this.worthOf(circuit, nowMs) }));
    ranked.reverse().sort((a, b) => b.worth - a.worth || b.circuit.usedAtMs - a.circuit.usedAtMs);
    for (const { circuit } of ranked.slice(size)) {
      this.circuits.delete(circuit.key);
      this.dropped++;
    }
  }

  /** What is lost with a circuit: an operator's order, the count of calls under way, a trip, some failures, or nothing. */
  private worthOf({ breaker, active, queued, tripped, usedAtMs }: Circuit, nowMs: number): number {
    if (breaker.forced !== undefined) return 4;
    if (active + queued > 0) return 3;
    // Keys that tripped and were never called again would otherwise fill the table for good.
    if (nowMs - usedAtMs > 2 * this.settings.cooldown.max) return 0;
    if (tripped) return 2;
    const { failures, slow } = breaker.windowAt(nowMs);
    return failures + slow > 0 ? 1 : 0;
  }
}
