import type { Outcome } from '../core/verdict.ts';
import { type Circumstances, type FaultKind, verdictOfKind } from './fault.ts';
import { isOk } from './grpc-status.ts';
import { CLIENTS } from './table.ts';

/** What a log has kept of an error besides its code. */
export interface LoggedError extends Circumstances {
  /** OpenTelemetry's name for what was called, such as `postgresql` or `grpc`. */
  readonly system?: string | undefined;
}

/**
 * The outcome that a live call with this error code would have had, or undefined for an unknown code. A code that is not
 * the named system's must be one that only one client has.
 */
export function outcomeOfCode(code: string, logged: LoggedError = {}): Outcome | undefined {
  const kind = kindOfCode(code, logged);
  // A log can't show who cancelled a call, and it is nearly always the caller.
  return kind === 'cancelled' ? kind : kind && verdictOfKind(kind);
}

/** The outcome of a gRPC or Connect status, given as a number or as a name in any spelling. */
export function outcomeOfGrpcStatus(status: string, message?: string): Outcome | undefined {
  return isOk(status) ? 'success' : outcomeOfCode(status, { system: 'grpc', message });
}

/** Whether an error's code says that the server gets too many calls. */
export function isThrottlingCode(code: string, logged: LoggedError = {}): boolean {
  return kindOfCode(code, logged) === 'throttled';
}

/** The same for a gRPC or Connect status. */
export function isThrottlingGrpcStatus(status: string, message?: string): boolean {
  return isThrottlingCode(status, { system: 'grpc', message });
}

function kindOfCode(code: string, logged: LoggedError): FaultKind | undefined {
  const { system = '' } = logged;
  return (
    CLIENTS.find(({ systems }) => systems.test(system))?.kindOf(code, logged) ??
    CLIENTS.find(({ ownCodes }) => ownCodes.test(code))?.kindOf(code, logged)
  );
}
