import { type Client, type Fault, shapeOf } from './fault.ts';
import { faultOfStatus, kindOfStatus } from './grpc-status.ts';
import { waitOfStatusDetails } from './retry-info.ts';
import { millisecondsOf } from './waits.ts';

/** `@grpc/grpc-js`, and the libraries that pass on its errors, such as Google Cloud's. */
export const grpc: Client = {
  systems: /^grpc$/,
  ownCodes:
    /^(?:CANCELLED|INVALID_ARGUMENT|DEADLINE_EXCEEDED|NOT_FOUND|ALREADY_EXISTS|PERMISSION_DENIED|RESOURCE_EXHAUSTED|FAILED_PRECONDITION|ABORTED|OUT_OF_RANGE|UNIMPLEMENTED|INTERNAL|UNAVAILABLE|DATA_LOSS|UNAUTHENTICATED)$/,
  kindOf: (code, { message }) => kindOfStatus(code, message),
  faultOf({ code, details, metadata }): Fault | undefined {
    const { get, cause } = shapeOf(metadata);
    if (typeof code !== 'number' || typeof details !== 'string' || typeof get !== 'function') return undefined;
    // Our interceptor has put its own refusal or timeout into gRPC's form. The server said nothing.
    if (cause !== undefined) return undefined;
    const trailer = (name: string): unknown => get.call(metadata, name)?.[0];
    const waitMs =
      millisecondsOf(trailer('grpc-retry-pushback-ms')) ?? waitOfStatusDetails(trailer('grpc-status-details-bin'));
    return faultOfStatus(code, details, waitMs);
  },
};
