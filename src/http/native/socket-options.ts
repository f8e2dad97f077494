import { type Duration, parseDuration } from '../../config/duration.ts';
import { ConfigError } from '../../config/error.ts';
import { RUNTIME } from '../../config/host.ts';

/** The options that need Switchgear's own sockets. */
const SOCKET_OPTIONS = ['tls', 'socketPath', 'proxy', 'http2', 'maxConnectionAge'] as const;

interface Timed {
  readonly timeout?: { readonly connect?: Duration; readonly read?: Duration } | undefined;
}

type Given = Timed & { readonly operations?: Record<string, Timed | undefined> | undefined } & {
  readonly [Option in (typeof SOCKET_OPTIONS)[number]]?: unknown;
};

/** Throws for an option that the runtime's own `fetch` would ignore. `options` has no defaults filled in. */
export function refuseSocketOptions(name: string, options: unknown): void {
  const given: Given = Object(options);
  const refuse = (path: string[], fix: string): never => {
    const problem = `can't work on ${RUNTIME}, whose own fetch makes the connections`;
    throw new ConfigError(`${name}: ${path.join('.')} ${problem}; ${fix}`, path);
  };
  const refuseConnect = (timed: Timed | undefined, ...path: string[]): void => {
    const { connect, read = Number.POSITIVE_INFINITY } = timed?.timeout ?? {};
    // The read timeout starts before the connect does. If it is no longer, it keeps that limit too.
    if (connect === undefined || parseDuration(read) <= parseDuration(connect)) return;
    refuse([...path, 'timeout', 'connect'], 'leave it out, and timeout.read covers connecting too');
  };

  for (const option of SOCKET_OPTIONS) {
    if (given[option] !== undefined && !(option === 'http2' && !given.http2)) refuse([option], 'leave it out');
  }
  refuseConnect(given);
  for (const [operation, own] of Object.entries(given.operations ?? {})) refuseConnect(own, 'operations', operation);
}
