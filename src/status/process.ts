import { randomBytes } from 'node:crypto';

/** What tells one process from another. */
interface Identity {
  readonly tag: string;
  /** As an ISO time. */
  readonly started: string;
}

let identity: Identity | undefined;

/** This process's random tag and its start. Ask during a request: outside one, workerd has no chance and no time. */
export function thisProcess(): Identity {
  // workerd's `timeOrigin` is 0, so there the first request stands in for the start.
  identity ??= {
    tag: randomBytes(3).toString('hex'),
    started: new Date(performance.timeOrigin || Date.now()).toISOString(),
  };
  return identity;
}
