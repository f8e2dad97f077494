import { detached } from './fields/names.ts';
import { type LoggedCall, type SpanFacts, SpanLink } from './log-format.ts';

/** A span waits for its parent and its children until this many later spans have been read, and at most twice as many. */
const WINDOW = 100_000;
/** A longer chain of parents is a loop, or a context that leaked from call to call. */
const MAX_DEPTH = 32;
/** Some tracers round a span's start to the millisecond. */
const SLACK_MS = 1;
const MAX_TEXT_LENGTH = 2000;

/** A client span that waits for its relatives. */
interface Held {
  readonly call: LoggedCall;
  readonly span: SpanFacts;
  readonly path: string;
  parts: Held[] | undefined;
  isPart: boolean;
}

/**
 * Makes one call of a client span and the client spans beneath it, such as an SDK's call and each HTTP request that it
 * tried. The outermost is kept, since that is what a breaker would wrap. Spans may come in any order, from any file.
 */
export class NestedSpans {
  /** How many spans were found to be parts of another. */
  parts = 0;
  private readonly waiting: (Held | SpanLink)[] = [];
  private readonly clients = new Map<string, Held>();
  private readonly links = new Map<string, string>();
  private readonly take: (call: LoggedCall, path: string) => void;

  constructor(take: (call: LoggedCall, path: string) => void) {
    this.take = take;
  }

  addCall(call: LoggedCall, span: SpanFacts, path: string): void {
    const light = { ...call, fields: undefined, action: shortened(call.action), operation: shortened(call.operation) };
    const held = { call: light, span, path, parts: undefined, isPart: false };
    this.clients.set(span.id, held);
    this.hold(held);
  }

  addLink(link: SpanLink): void {
    this.links.set(link.id, link.parent);
    this.hold(link);
  }

  /** Hands on the calls that still wait. */
  finish(): void {
    this.release(this.waiting.length);
  }

  private hold(entry: Held | SpanLink): void {
    if (this.waiting.push(entry) === 2 * WINDOW) this.release(WINDOW);
  }

  private release(count: number): void {
    for (const entry of this.waiting) if (!(entry instanceof SpanLink || entry.isPart)) this.attach(entry);
    for (const entry of this.waiting.splice(0, count)) {
      if (entry instanceof SpanLink) this.links.delete(entry.id);
      else {
        this.clients.delete(entry.span.id);
        if (!entry.isPart) this.take(this.merge(entry).call, entry.path);
      }
    }
  }

  private attach(held: Held): void {
    let whole: Held | undefined;
    let id = held.span.parent;
    for (let depth = 0; id !== ''; depth++) {
      if (depth === MAX_DEPTH) return;
      const above = this.links.get(id);
      const client = above === undefined ? this.clients.get(id) : undefined;
      whole ??= client;
      id = above ?? client?.span.parent ?? '';
    }
    if (whole === undefined || !isWithin(held.call, whole.call)) return;
    held.isPart = true;
    whole.parts ??= [];
    whole.parts.push(held);
  }

  /** A span's call, completed by its last part. A span beneath it that called something else is handed on by itself. */
  private merge(held: Held): Held {
    if (held.parts === undefined) return held;
    const { call, span } = held;
    const all = held.parts.map((part) => this.merge(part)).sort((a, b) => a.call.timeMs - b.call.timeMs);
    const candidates = all.filter((part) => agree(part.span.system, span.system));
    const host = span.host || (candidates.findLast((part) => part.span.host !== '')?.span.host ?? '');
    const own = new Set(candidates.filter((part) => agree(part.span.host, host)));
    for (const other of all) if (!own.has(other)) this.take(other.call, other.path);
    this.parts += own.size;
    const last = [...own].at(-1);
    if (last === undefined) return held;

    // An SDK's span often has no status, or only an error mark, where its last request has the status that explains it.
    const { outcome, status, throttled } = span.hasVerdict || last.call.outcome === 'success' ? call : last.call;
    const dependency = call.dependency || last.call.dependency;
    return {
      ...held,
      call: { ...call, dependency, outcome, status, throttled },
      span: { ...span, host, hasVerdict: span.hasVerdict || last.span.hasVerdict },
    };
  }
}

function agree(first: string, second: string): boolean {
  return first === second || first === '' || second === '';
}

/** A call that starts in another's callback may be that one's child, though it comes after it. */
function isWithin(part: LoggedCall, whole: LoggedCall): boolean {
  const endMs = whole.timeMs + whole.durationMs;
  return part.timeMs < endMs - SLACK_MS || (part.timeMs <= endMs && part.timeMs + part.durationMs <= endMs + SLACK_MS);
}

/** A statement or a URL may be very long, and only its start is ever used. */
function shortened(text: string | undefined): string | undefined {
  return text !== undefined && text.length > MAX_TEXT_LENGTH ? detached(text.slice(0, MAX_TEXT_LENGTH)) : text;
}
