import type { Replayable } from '../tuner/replay/replayable.ts';

/** The keys that lead from a YAML file's root to a value. */
export type Path = readonly string[];

/**
 * What tuning again must know of a target's configuration file. An `id` is a value's path within its section, joined by
 * dots, such as `timeout.total`.
 */
export interface Layout {
  /** The mappings that hold one dependency's values. `all` has the name of every dependency that is being tuned. */
  sections(name: string, all: readonly string[]): Path[];
  /** Whether `tune` may write this value. It leaves all others as they are. */
  chooses(id: string): boolean;
  /** Whether a value that `tune` didn't write stays even with `--force`, as an operation of the user's own does. */
  isAlwaysKept?(id: string): boolean;
  /**
   * The user's values as `StatedFacts.pinned`. In `values`, one that the user took out is undefined. `settings` is
   * what the file comes to.
   */
  pinned(values: ReadonlyMap<string, unknown>, settings: Replayable): Record<string, unknown>;
  /** One of the tuner's paths and its value, as the file would have them. */
  shown(path: string, value: number | string | undefined): { id: string; text: string | undefined };
  /** The part of a file that its checksum covers, if it has one and that is not the whole. */
  sealedPart?(text: string): string;
}
