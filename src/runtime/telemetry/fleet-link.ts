/** What an instance knows of its fleet. */
export interface FleetStats {
  /** False while the shared store is slow, down or unreadable, and this instance carries on alone. */
  connected: boolean;
  /** The instances that are alive and neither forced nor in shadow, as last heard. */
  instances: number;
  /** Those of them whose breaker opened on their own evidence. */
  votes: number;
}

/** A fleet as a dependency that shares its state sees it. Nothing here may wait. */
export interface FleetLink {
  /** Whether this instance may send a probe now. */
  mayProbe(nowMs: number): boolean;
  stats(): FleetStats;
  /** Takes the dependency out of the fleet. */
  leave(): Promise<void>;
}
