import type { Classify } from '../../config/options.ts';

/** What an operation sets for all its calls, in place of the dependency's options. */
export interface CallSite {
  readonly classify: Classify | undefined;
}
