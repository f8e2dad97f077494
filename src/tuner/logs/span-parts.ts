import type { LoggedCall, SpanFacts } from './log-format.ts';

/** Some tracers round a span's start to the millisecond. */
const SLACK_MS = 1;
const PORT = /:\d+$/;

/** A client span's call, and what tells whether it is a part of another. */
export interface SpanCall {
  readonly call: LoggedCall;
  readonly span: SpanFacts;
}

/** Whether a span ran during another. A call that starts in another's callback may be its child, though it comes after. */
export function isWithin(part: LoggedCall, whole: LoggedCall): boolean {
  const endMs = endOf(whole);
  return part.timeMs < endMs - SLACK_MS || (part.timeMs <= endMs && endOf(part) <= endMs + SLACK_MS);
}

/** Those of a span's children, in the order of their starts, that called what it called. */
export function toSameCallee<Child extends SpanCall>({ span }: SpanCall, children: readonly Child[]): Child[] {
  const possible = children.filter((child) => mayShareCallee(span, child.span));
  // An SDK's span may have no address. It fetches any credentials first, so its last request has the right one.
  const address = span.address || (possible.findLast((child) => child.span.address !== '')?.span.address ?? '');
  return possible.filter((child) => isSameAddress(child.span.address, address));
}

/** Those of a span's children that are for its own URL, or follow a redirect. An interceptor may ask for a token too. */
export function forSameUrl<Child extends SpanCall>({ span }: SpanCall, children: readonly Child[]): Child[] {
  // The outer span's path may be relative to its client's base URL.
  return children.filter(
    (child, index) =>
      child.span.urlPath === '' || child.span.urlPath.endsWith(span.urlPath) || isRedirect(children[index - 1]),
  );
}

/** Whether spans are the tries of one call: each starts after the one before it has failed or been redirected. */
export function areTries(spans: readonly SpanCall[]): boolean {
  return spans.every(({ call }, index) => {
    const before = spans[index - 1];
    if (before === undefined) return true;
    return (before.call.outcome !== 'success' || isRedirect(before)) && call.timeMs >= endOf(before.call) - SLACK_MS;
  });
}

/** A span with what it lacks taken from its last try. An SDK's span often has no status, or only an error mark. */
export function completed({ call, span }: SpanCall, last: SpanCall): SpanCall {
  const { outcome, status, throttled } = span.hasVerdict || last.call.outcome === 'success' ? call : last.call;
  return {
    call: { ...call, dependency: call.dependency || last.call.dependency, outcome, status, throttled },
    span: { ...span, address: span.address || last.span.address, hasVerdict: span.hasVerdict || last.span.hasVerdict },
  };
}

function mayShareCallee(parent: SpanFacts, child: SpanFacts): boolean {
  if (parent.address !== '' && child.address !== '')
    return isSameAddress(parent.address, child.address) && agree(parent.database, child.database);
  // A database's client may send HTTP requests, but a query is a part only of a call to that database.
  return agree(parent.peer, child.peer) && (child.database === '' || child.database === parent.database);
}

/** One of two spans may leave out the port. */
function isSameAddress(first: string, second: string): boolean {
  return agree(first, second) || first.replace(PORT, '') === second || second.replace(PORT, '') === first;
}

function agree(first: string, second: string): boolean {
  return first === second || first === '' || second === '';
}

function isRedirect(span: SpanCall | undefined): boolean {
  return /^30[12378]$/.test(span?.call.status ?? '');
}

function endOf({ timeMs, durationMs }: LoggedCall): number {
  return timeMs + durationMs;
}
