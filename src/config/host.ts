import { ConfigError } from './error.ts';

const { navigator } = globalThis as { navigator?: { userAgent?: string } };

/** Whether this is workerd (Cloudflare Workers), where timers and I/O belong to one request, and end with it. */
export const IS_WORKERD: boolean = navigator?.userAgent === 'Cloudflare-Workers';

/** Throws on workerd, for a feature that works in the background or keeps files. `instead` is the way out. */
export function refuseOnWorkerd(feature: string, instead: string): void {
  if (!IS_WORKERD) return;
  throw new ConfigError(
    `${feature} can't work on workerd, where no timer, connection or file outlasts its request; ${instead}`,
  );
}
