import { type Client, type Fault, shapeOf } from './fault.ts';
import { faultOfStatus, kindOfStatus } from './grpc-status.ts';
import { RETRY_INFO, waitOfRetryInfo } from './retry-info.ts';
import { millisecondsOf, retryAfterOfHeaders } from './waits.ts';

/** Connect, over any of its protocols. */
export const connect: Client = {
  systems: /^connect_?rpc$/,
  ownCodes:
    /^(?:invalid_argument|deadline_exceeded|not_found|already_exists|permission_denied|resource_exhausted|failed_precondition|out_of_range|unimplemented|unavailable|data_loss|unauthenticated)$/,
  kindOf: (code, { message }) => kindOfStatus(code, message),
  faultOf({ name, code, rawMessage, details, metadata }): Fault | undefined {
    if (name !== 'ConnectError' || typeof code !== 'number' || !Array.isArray(details)) return undefined;
    const header = (key: string): unknown => (metadata as { get(key: string): unknown } | undefined)?.get(key);
    const retryInfo = details.map(shapeOf).find(({ type }) => type === RETRY_INFO);
    const waitMs =
      millisecondsOf(header('grpc-retry-pushback-ms')) ??
      waitOfRetryInfo(retryInfo?.value) ??
      retryAfterOfHeaders(header);
    return faultOfStatus(code, String(rawMessage), waitMs);
  },
};
