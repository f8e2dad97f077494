import { brandAcrossBuilds } from './brand.ts';

/** Options or a configuration file that can't be used. The message names the path, the value and the fix. */
export class ConfigError extends Error {
  override readonly name: string = 'ConfigError';
  readonly code = 'INVALID_CONFIG';
  /** The keys that lead to the option at fault. */
  readonly path: readonly string[];

  constructor(message: string, path: readonly string[] = []) {
    super(message);
    this.path = path;
  }
}

brandAcrossBuilds(ConfigError, 'ConfigError');
