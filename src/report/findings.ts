import type { Settings } from '../core/settings.ts';
import type { Check } from '../lint/checklist.ts';
import type { Reason } from '../tuner/derive.ts';
import type { Profile } from '../tuner/profile.ts';
import type { Comparison } from '../tuner/recommend.ts';
import type { Trace } from '../tuner/trace.ts';
import type { Tuning } from '../tuner/tune.ts';

/** What a command found out about one dependency. */
export interface DependencyFindings {
  readonly name: string;
  /** One instance's calls. With no log there are none, and the profile is that of a model. */
  readonly trace: Trace | undefined;
  readonly profile: Profile;
  readonly tuning?: Tuning;
  /** The settings that were tuned or replayed. */
  readonly settings?: Settings;
  readonly replay?: Comparison;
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
  /** Set where rates and replays are not the log's own but one instance's, and says how they differ. */
  readonly coverage: string | undefined;
}
