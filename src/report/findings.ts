import type { Check } from '../lint/checklist.ts';
import type { Reason } from '../tuner/base/reason.ts';
import type { Trace } from '../tuner/base/trace.ts';
import type { ChosenValue } from '../tuner/chosen-values.ts';
import type { Profile } from '../tuner/profile/profile.ts';
import type { Comparison } from '../tuner/search/recommend.ts';
import type { Tuning } from '../tuner/tune.ts';

/** What a command found out about one dependency. */
export interface DependencyFindings {
  readonly name: string;
  /** One instance's calls. With no log there are none, and the profile is that of a model. */
  readonly trace: Trace | undefined;
  readonly profile: Profile;
  readonly tuning?: Tuning;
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
}
