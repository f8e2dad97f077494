import type { CheckedHttpOptions } from '../config/http-schema.ts';
import type { Guard } from '../runtime/guard/guard.ts';
import type { Pool } from './pool.ts';

/** What all requests to one HTTP dependency share. */
export interface Upstream {
  readonly guard: Guard;
  readonly pool: Pool;
  readonly origin: string;
  /** The path of `baseUrl` without a last slash, which is empty if there is none. */
  readonly basePath: string;
  /** True for one of many hosts. Unless it has a list of origins, its redirects lead anywhere, as any `fetch`'s do. */
  readonly isOneOfMany: boolean;
}

/** The options that are in force now. */
export function optionsOf(guard: Guard): CheckedHttpOptions {
  return guard.options as CheckedHttpOptions;
}
