import { detached } from './fields/names.ts';
import { type LoggedCall, type SpanFacts, SpanLink } from './log-format.ts';
import { areTries, completed, forSameUrl, isWithin, type SpanCall, toSameCallee } from './span-parts.ts';

/** A span waits for its parent and its children until this many later spans have been read. */
const WINDOW = 50_000;
/** How many spans stop waiting at once. */
const BATCH = 10_000;
/** A longer chain of parents is a loop, or a context that leaked from call to call. */
const MAX_DEPTH = 32;
const MAX_TEXT_LENGTH = 2000;

/** A client span that waits for its relatives. */
interface Held extends SpanCall {
  readonly path: string;
  children: Held[] | undefined;
  isChild: boolean;
}

/**
 * Makes one call of a client span and the client spans beneath it, such as an SDK's call and each HTTP request that it
 * tried. The outermost is kept, since that is what a breaker would wrap. Spans may come in any order, from any file.
 */
export class NestedSpans {
  /** How many spans were found to be parts of another. */
  private parts = 0;
  /** How many spans were found only to group other calls. */
  private groups = 0;
  private readonly waiting: (Held | SpanLink)[] = [];
  private readonly clients = new Map<string, Held>();
  private readonly links = new Map<string, string>();
  private readonly take: (call: LoggedCall, path: string) => void;

  constructor(take: (call: LoggedCall, path: string) => void) {
    this.take = take;
  }

  addCall(call: LoggedCall, span: SpanFacts, path: string): void {
    const light = { ...call, fields: undefined, action: shortened(call.action), operation: shortened(call.operation) };
    const held = { call: light, span, path, children: undefined, isChild: false };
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

  /** What to tell the user of the spans that were left out. */
  warnings(): string[] {
    const counts = [
      [this.parts, "are parts of another, such as the requests of an SDK's call"],
      [this.groups, 'only group other calls'],
    ] as const;
    return counts.flatMap(([count, why]) => (count > 0 ? `left out ${count} of the client spans, which ${why}` : []));
  }

  private hold(entry: Held | SpanLink): void {
    if (this.waiting.push(entry) === WINDOW + BATCH) this.release(BATCH);
  }

  private release(count: number): void {
    for (const entry of this.waiting) if (!(entry instanceof SpanLink || entry.isChild)) this.attach(entry);
    for (const entry of this.waiting.splice(0, count)) {
      if (entry instanceof SpanLink) this.links.delete(entry.id);
      else {
        this.clients.delete(entry.span.id);
        const merged = entry.isChild ? undefined : this.merge(entry);
        if (merged !== undefined) this.take(merged.call, merged.path);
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
    held.isChild = true;
    whole.children ??= [];
    whole.children.push(held);
  }

  /**
   * A span with its tries folded in; `undefined` if it only groups other calls, as a batch or a transaction does. The
   * children that are calls of their own are handed on.
   */
  private merge(held: Held): Held | undefined {
    if (held.children === undefined) return held;
    const children = held.children
      .flatMap((child) => this.merge(child) ?? [])
      .sort((a, b) => a.call.timeMs - b.call.timeMs);
    const own = forSameUrl(held, toSameCallee(held, children));
    const isUnnamed = held.call.dependency === '';
    const isOneCall = areTries(own) && !(isUnnamed && own.length < children.length);
    const parts = new Set(isOneCall ? own : []);
    for (const child of children) if (!parts.has(child)) this.take(child.call, child.path);
    this.parts += parts.size;
    const last = own.at(-1);
    if (last === undefined && !isUnnamed) return held;
    if (last !== undefined && isOneCall) return { ...held, ...completed(held, last) };

    // A group counts only for a failure that none of its calls shows, such as its own timeout.
    const isOwnFailure = held.call.outcome === 'failure' && !children.some(({ call }) => call.outcome === 'failure');
    if (isOwnFailure) return held;
    this.groups++;
    return undefined;
  }
}

/** A statement or a URL may be very long, and only its start is ever used. */
function shortened(text: string | undefined): string | undefined {
  return text !== undefined && text.length > MAX_TEXT_LENGTH ? detached(text.slice(0, MAX_TEXT_LENGTH)) : text;
}
