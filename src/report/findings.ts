import type { Check } from '../lint/checklist.ts';
import type { Reason } from '../tuner/base/reason.ts';
import type { Trace } from '../tuner/base/trace.ts';
import type { ChosenValue } from '../tuner/chosen-values.ts';
import type { NeedlessLoss } from '../tuner/explain/check.ts';
import type { Profile } from '../tuner/profile/profile.ts';
import type { Comparison } from '../tuner/search/recommend.ts';
import type { Tuning } from '../tuner/tune.ts';

/** A value that the user edited or pinned, which tuning left as it was. */
export interface KeptValue {
  readonly path: string;
  /** As the file has it. Undefined if the user took it out. */
  readonly value: unknown;
  readonly why: string;
  /** What `tune` would have chosen, if that is something else. */
  readonly advice: string | undefined;
}

/** A change from the current settings, in the target's names and units. */
export interface ShownChange {
  readonly path: string;
  readonly from: string | undefined;
  readonly to: string | undefined;
  readonly reason: Reason;
}

/** What a command found out about one dependency. */
export interface DependencyFindings {
  readonly name: string;
  /** One instance's calls. With no log there are none, and the profile is that of a model. */
  readonly trace: Trace | undefined;
  readonly profile: Profile;
  /** How many instances made the calls. */
  readonly instances: number;
  readonly tuning?: Tuning;
  /** Undefined if there are no settings to compare with. */
  readonly changes?: readonly ShownChange[] | undefined;
  readonly kept?: readonly KeptValue[];
  /** What `replay --check` found. */
  readonly needlessLoss?: readonly NeedlessLoss[];
  /** The recommended values, under their target's names. */
  readonly values?: readonly ChosenValue[];
  /** The keys that give the tuned or replayed settings in JSON. */
  readonly asJson?: object;
  readonly replay?: Comparison;
  /** If the replayed settings tune themselves, the words that say how. */
  readonly selfTuning?: string | undefined;
  readonly fallback?: Reason & { readonly kind: string; readonly client: string };
  readonly checklist?: { readonly recommended: readonly Check[]; readonly current?: readonly Check[] | undefined };
}

/** What a command found out, ready to be shown in any form. */
export interface Findings {
  readonly dependencies: readonly DependencyFindings[];
  /** All dependencies together. */
  readonly total: Pick<Profile, 'calls' | 'failures' | 'ignored' | 'latencyMs'>;
  readonly skipped: number;
  readonly goodCallWeight: number;
  /** Describes the target's default settings, for the legend. */
  readonly defaults: string;
  /** Set if `--instances` or `--sample-rate` resampled the log. It tells the reader how. */
  readonly coverage: string | undefined;
  /** The change to a service's own configuration, and the folder to apply it in. */
  readonly patch?: { readonly diff: string; readonly folder: string; readonly notes: readonly string[] } | undefined;
}
