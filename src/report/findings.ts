import type { Settings } from '../core/settings.ts';
import type { Profile } from '../tuner/profile.ts';
import type { ReplayResult } from '../tuner/replay.ts';
import type { Baselines, Tuning } from '../tuner/tune.ts';

/** What a command found out about one dependency. */
export interface DependencyFindings {
  readonly name: string;
  readonly profile: Profile;
  readonly tuning?: Tuning;
  /** The settings that were tuned or replayed. */
  readonly settings?: Settings;
  readonly replay?: Baselines & { readonly recommended?: ReplayResult; readonly current?: ReplayResult };
}

/** What a command found out, ready to be shown in any form. */
export interface Findings {
  readonly dependencies: readonly DependencyFindings[];
  /** All dependencies together. */
  readonly total: Pick<Profile, 'calls' | 'failures' | 'ignored' | 'latencyMs'>;
  readonly skipped: number;
}
