import { isThrottlingGrpcStatus, outcomeOfGrpcStatus } from '../../../clients/logged-code.ts';
import type { Fields, LoggedCall } from '../log-format.ts';

// Over HTTP a gRPC call is a 200 however it ends. Its real status is in a header or a trailer.

/** Matches the name of any key, header or column that holds a gRPC status, such as `upstream_trailer_grpc_status`. */
export const GRPC_STATUS_KEY: RegExp = /grpc[-_. ]?(?:status(?:[-_. ]?(?:code|number))?|code)$/i;

/** The gRPC status among a request's fields or headers; empty if there is none. */
export function grpcStatusIn(fields: Fields, method: string): string {
  // gRPC only posts, so most requests need no search.
  if (method.startsWith('GET')) return '';
  for (const key in fields) {
    if (!(key.includes('rpc') || key.includes('RPC')) || !GRPC_STATUS_KEY.test(key)) continue;
    const value: unknown = [fields[key]].flat()[0];
    if (typeof value === 'number' || (typeof value === 'string' && value !== '' && value !== '-')) return String(value);
  }
  return '';
}

/** The call with its gRPC status in place of its HTTP status, if that hides an error. */
export function withGrpcStatus(call: LoggedCall): LoggedCall {
  const { grpcStatus } = call;
  if (!grpcStatus || call.outcome !== 'success') return call;
  const outcome = outcomeOfGrpcStatus(grpcStatus) ?? 'success';
  if (outcome === 'success') return call;
  return { ...call, outcome, status: grpcStatus, throttled: isThrottlingGrpcStatus(grpcStatus) };
}
