import { causeWasAdded } from './causes.ts';
import { type CircuitOpenError, isTimeoutMessage, SwitchgearError } from './errors.ts';

/** How to answer your own caller when a dependency's call was refused or timed out. */
export interface Unavailable {
  /** 503 if the call was not sent. 504 if it timed out, so the upstream may have acted on it. */
  readonly status: 503 | 504;
  /** How long the caller should wait, always over 0: the breaker's own wait if it has one, and otherwise a second. */
  readonly retryAfterMs: number;
}

/** Anything that was thrown, or an object inside it. */
type Link = Record<string, unknown>;

/** The least wait that `Retry-After` can ask for. A wait of 0 would bring every refused caller straight back. */
const DEFAULT_WAIT_MS = 1000;

/** Ends the search through a chain that has no end, as when a getter makes a new cause each time. */
const MAX_LINKS = 1000;

/** The fields in which a wrapper keeps the error that it wraps, or the way to it. */
const WRAPPING_FIELDS = [
  'cause',
  'errors', // AggregateError, and a GraphQL result
  'originalError', // GraphQL
  'detail', // Stripe
  'exception', // Stripe, for a response's body
  'metadata', // grpc-js, where our interceptor sets a `cause`
];

/** The reasons for not queueing a write that may pass. With the others, sending it again would fail in the same way. */
const PASSING_REASONS: readonly unknown[] = ['full', 'unavailable', 'deadline'];

/** Finds Switchgear's refusal or timeout in an error, however an SDK wrapped it, and gives the answer for your own caller. */
export function unavailable(error: unknown): Unavailable | undefined {
  const links = new Set<Link>(isLink(error) ? [error] : []);
  let status = 0;
  let waitMs = 0;
  // A set's iterator also visits what is added meanwhile, and visits nothing twice.
  for (const link of links) {
    try {
      // An answer that invites a retry could have such a write applied twice.
      if (link instanceof SwitchgearError && link.code === 'WRITE_IN_DOUBT') return undefined;
      // Of several errors a timeout decides, because 503 would claim that nothing was sent.
      status = Math.max(status, statusOf(link));
      if (isOpenCircuit(link)) waitMs = Math.max(waitMs, link.retryAfterMs);
      for (const inner of wrappedBy(link)) if (links.size < MAX_LINKS) links.add(inner);
    } catch {
      // A proxy or a getter threw. This runs in error handlers, which must not fail in their turn.
    }
  }
  if (status !== 503 && status !== 504) return undefined;
  return { status, retryAfterMs: Math.ceil(waitMs) || DEFAULT_WAIT_MS };
}

function isLink(value: unknown): value is Link {
  return typeof value === 'object' && value !== null;
}

function isOpenCircuit(link: unknown): link is CircuitOpenError {
  return link instanceof SwitchgearError && link.code === 'CIRCUIT_OPEN';
}

/** The status that this error calls for, leaving aside what it wraps, or 0 for none. */
function statusOf(link: Link): 0 | 503 | 504 {
  if (!(link instanceof SwitchgearError)) return replacesTimeout(link) ? 504 : 0;
  switch (link.code) {
    case 'TIMEOUT':
      return 504;
    case 'CIRCUIT_OPEN':
    case 'BULKHEAD_FULL':
    case 'CLOSED':
      return 503;
    case 'NOT_QUEUED':
      return PASSING_REASONS.includes(link.reason) ? 503 : 0;
    default:
      return 0;
  }
}

/** Whether this is what an SDK throws in place of a timeout, keeping no cause. Class names don't survive a minifier. */
function replacesTimeout(link: Link): boolean {
  // Connect keeps the message.
  if (link.name === 'ConnectError') return typeof link.rawMessage === 'string' && isTimeoutMessage(link.rawMessage);
  // OpenAI's APIConnectionTimeoutError keeps nothing, so the SDK's own timeout is taken for ours. 504 suits both.
  return link.message === 'Request timed out.' && 'status' in link && 'headers' in link && link.status === undefined;
}

/** The errors inside this one that may say why it was thrown. */
function wrappedBy(link: Link): Link[] {
  // A write that was not queued was not sent either, whatever its cause. Only a breaker's wait is of use.
  if (link instanceof SwitchgearError) {
    return statusOf(link) === 503 ? [link.cause].filter(isLink).filter(isOpenCircuit) : [];
  }
  // The application has chosen its answer if it gave the error a 4xx status, or threw it from a fallback.
  const status = read(link, 'status') ?? read(link, 'statusCode');
  if (typeof status === 'number' && status >= 400 && status < 500) return [];
  const fields = WRAPPING_FIELDS.filter((field) => field !== 'cause' || !causeWasAdded(link));
  return fields.flatMap((field) => read(link, field)).filter(isLink);
}

/** A field's value, or `undefined` if its getter throws. */
function read(link: Link, field: string): unknown {
  try {
    return link[field];
  } catch {
    return undefined;
  }
}
