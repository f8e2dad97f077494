import type { ConnectionOptions } from 'node:tls';
import type { Duration } from './duration.ts';
import type { DependencyOptions, KeyOptions, OptionChanges, TimeoutOptions } from './options.ts';

/** Where a redirect may lead, besides the dependency's own origin. */
export interface RedirectOptions {
  /** Origins such as `https://cdn.example.com` or `https://*.s3.amazonaws.com`. They get no credentials. */
  allow: readonly string[];
}

/** The options that `httpDependency()` and `httpDependencies()` share. */
export interface HttpOptions extends DependencyOptions {
  timeout: TimeoutOptions & { read: Duration };
  /** Sent with every request that doesn't have its own. A header whose value is undefined is left out. */
  headers?: Readonly<Record<string, string | undefined>> | Headers | undefined;
  redirects?: RedirectOptions | undefined;
  /** Passed to `tls.connect`, for a private CA or a client certificate. */
  tls?: ConnectionOptions | undefined;
  /** Speaks HTTP/2: over TLS if the server offers it, and otherwise with prior knowledge (h2c). */
  http2?: boolean | undefined;
  /**
   * A proxy's URL, `'env'` for the one that the usual environment variables name, or `false` for none. By default those
   * variables count only if Node is told to use them, with `NODE_USE_ENV_PROXY=1` or `--use-env-proxy`.
   */
  proxy?: string | URL | false | undefined;
  /** A connection that is older gets no more requests, so that a change in DNS is followed. */
  maxConnectionAge?: Duration | undefined;
}

/** The options of `httpDependency()`. It needs one of `origin`, `baseUrl` and `socketPath`. */
export interface HttpDependencyOptions extends HttpOptions {
  /** The scheme, host and port that every request goes to. */
  origin?: string | URL | undefined;
  /** An origin with a path, which is put before each request's own path. */
  baseUrl?: string | URL | undefined;
  /** A unix socket or a Windows named pipe to connect to, in place of the host. */
  socketPath?: string | undefined;
}

/** The options of `httpDependencies()`. Each origin gets these for itself. */
export interface HttpDependenciesOptions extends HttpOptions {
  /** `max` is the most origins that are remembered. */
  keys?: Pick<KeyOptions, 'max'> | undefined;
}

/** The options of an HTTP dependency that can change while it runs. */
export type HttpOptionChanges = OptionChanges & Pick<HttpOptions, 'headers' | 'redirects' | 'maxConnectionAge'>;
