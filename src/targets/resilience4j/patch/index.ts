import type { ConfigPatch, TunedDependency } from '../../target.ts';

/** A Spring configuration file, and the profiles that the user named. */
export interface SpringFile {
  readonly path: string;
  readonly profiles?: readonly string[] | undefined;
}

/** The patch that gives these dependencies their tuned settings in a service's own file. */
export function patchFor(_file: SpringFile, _dependencies: readonly TunedDependency[]): ConfigPatch {
  return { diff: '', bytes: new Uint8Array(), folder: '.', notes: [] };
}
