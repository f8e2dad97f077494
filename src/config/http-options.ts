import type { ConnectionOptions } from 'node:tls';
import type { Duration } from './duration.ts';
import type { DependencyOptions, TimeoutOptions } from './options.ts';

/** The options of `httpDependency()`. */
export interface HttpDependencyOptions extends DependencyOptions {
  /** The scheme, host and port that every request goes to. */
  origin: string | URL;
  timeout: TimeoutOptions & { read: Duration };
  /** Passed to `tls.connect`, for a private CA or a client certificate. */
  tls?: ConnectionOptions | undefined;
}
