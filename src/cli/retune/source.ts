import { type Document, isMap, isScalar, LineCounter, type Pair, parseDocument } from 'yaml';
import { isMapping } from '../../config/changes.ts';
import type { Path } from '../../targets/layout.ts';

/** A value that has no others under it. */
export interface Leaf {
  readonly id: string;
  readonly path: Path;
  readonly value: unknown;
}

const COMMENT_LINE = /^\s*#/;
const PIN_ABOVE = /^\s*#\s*pinned\b/i;
const PIN_BESIDE = /\s#.*(?<!not )\bpinned\b/i;

/** A YAML file as it was written: its values, and the lines around them. It must be valid. */
export class Source {
  readonly lines: readonly string[];
  readonly document: Document;
  private readonly content: unknown;
  private readonly counter = new LineCounter();

  constructor(text: string) {
    this.lines = text.split('\n');
    this.document = parseDocument(text, { merge: true, logLevel: 'silent', lineCounter: this.counter });
    this.content = this.document.toJS({ maxAliasCount: -1 });
  }

  /** The value at a path, with aliases and merge keys followed. */
  valueAt(path: Path): unknown {
    return path.reduce(
      (group, key) => (isMapping(group) && Object.hasOwn(group, key) ? group[key] : undefined),
      this.content,
    );
  }

  /** Every value in these sections. A key with nothing after it has none. */
  leavesIn(sections: readonly Path[]): Leaf[] {
    const walk = (value: unknown, section: Path, within: Path): Leaf[] => {
      const members = isMapping(value) ? Object.entries(value) : [];
      if (members.length > 0) return members.flatMap(([key, each]) => walk(each, section, [...within, key]));
      return value === undefined || value === null
        ? []
        : [{ id: within.join('.'), path: [...section, ...within], value }];
    };
    return sections.flatMap((section) => walk(this.valueAt(section), section, []));
  }

  /** Whether `# pinned` is beside or just above this key, or one that it is under. */
  isPinned(path: Path): boolean {
    return this.pairsTo(path).some((pair) => {
      const line = this.lineOf(pair);
      const above = this.lines.slice(this.firstCommentAbove(line), line);
      return PIN_BESIDE.test(this.lines[line] ?? '') || above.some((each) => PIN_ABOVE.test(each));
    });
  }

  /** The numbers, from 0, of the lines that are comments in these sections or just above them. */
  commentsIn(sections: readonly Path[]): number[] {
    return sections.flatMap((section) => {
      const pair = this.pairsTo(section)[section.length - 1];
      if (pair === undefined) return [];
      const line = this.lineOf(pair);
      const depthOf = (text = ''): number => text.search(/\S/);
      let end = line + 1;
      for (let next = end; next < this.lines.length; next++) {
        const text = this.lines[next] as string;
        if (depthOf(text) > depthOf(this.lines[line])) end = next + 1;
        else if (text.trim() !== '' && !COMMENT_LINE.test(text)) break;
      }
      return this.commentsBetween(this.firstCommentAbove(line), end);
    });
  }

  /** The numbers of the lines of the comment just above a key. */
  commentsAbove(path: Path): number[] {
    const pair = this.pairsTo(path)[path.length - 1];
    if (pair === undefined) return [];
    return this.commentsBetween(this.firstCommentAbove(this.lineOf(pair)), this.lineOf(pair));
  }

  /** The number of the line that a key is on. */
  lineOf({ key }: Pair): number {
    return this.counter.linePos((isScalar(key) && key.range?.[0]) || 0).line - 1;
  }

  private commentsBetween(from: number, to: number): number[] {
    return this.lines.slice(from, to).flatMap((text, index) => (COMMENT_LINE.test(text) ? [from + index] : []));
  }

  private firstCommentAbove(line: number): number {
    let first = line;
    while (first > 0 && COMMENT_LINE.test(this.lines[first - 1] as string)) first--;
    return first;
  }

  /** The pairs along a path, as far as the document has them without an alias or a merge key. */
  pairsTo(path: Path): Pair[] {
    const pairs: Pair[] = [];
    let node: unknown = this.document.contents;
    for (const key of path) {
      const pair = pairIn(node, key);
      if (pair === undefined) break;
      pairs.push(pair);
      node = pair.value;
    }
    return pairs;
  }
}

/** A mapping's pair for a key. A key such as `404` is found by its text. */
export function pairIn(map: unknown, key: string): Pair | undefined {
  return isMap(map) ? map.items.find((pair) => keyOf(pair) === key) : undefined;
}

/** A pair's key as text. */
export function keyOf({ key }: Pair): string {
  const value = isScalar(key) ? key.value : key;
  return typeof value === 'symbol' ? '<<' : String(value);
}
