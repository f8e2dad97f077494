import {
  isCollection,
  isMap,
  isNode,
  isPair,
  isScalar,
  type Node,
  type Pair,
  parseAllDocuments,
  type YAMLMap,
} from 'yaml';
import { idsOf } from '../config/property.ts';
import {
  type Assignment,
  joined,
  lineBefore,
  lineEnd,
  partsOf,
  sharedLength,
  spliced,
  withLinesBelow,
} from './edit.ts';

/** A pair that is written out in a mapping on the way to the property. */
interface Neighbour {
  readonly map: YAMLMap;
  readonly pair: Pair;
  /** How many elements of the name lead to the mapping. */
  readonly depth: number;
  /** The elements of the pair's whole name. */
  readonly ids: readonly string[];
  /** How many of them the property's name shares. */
  readonly shared: number;
}

/**
 * Texts that may set the property, the most natural first. The caller must check each, since an edit inside an anchor
 * reaches its aliases too. The later ones then override it from outside with a dotted key: of two keys that flatten to
 * one name, Spring keeps the last.
 */
export function* yamlEdits(text: string, { document, name, value }: Assignment): Generator<string> {
  // No bare value may start with `@`, as Maven's placeholders do. A letter in its place keeps every offset.
  const parsable = text.replace(/(?<=[\s[,])@(?=[\w.-]+@)/g, 'x');
  const root = parseAllDocuments(parsable, { schema: 'failsafe', logLevel: 'silent' })[document]?.contents;
  const parts = partsOf(name);
  const neighbours = neighboursIn(root, [], name)
    .reverse()
    .sort((a, b) => b.shared - a.shared || b.depth - a.depth);

  for (const { pair, ids, shared } of neighbours) {
    if (shared < parts.length || ids.length > shared || !isNode(pair.value)) continue;
    const [start, end] = rangeOf(pair.value);
    const quote = /^["']/.exec(text.slice(start, end))?.[0] ?? '';
    const lineBreak = /\s*$/.exec(text.slice(start, end))?.[0] ?? '';
    const colon = text.indexOf(':', rangeOf(pair.key)[1]) + 1;
    yield start === end
      ? spliced(text, colon, colon, ` ${value}`)
      : spliced(text, start, end, quote + value + quote + lineBreak);
  }

  const step = indentStep(text);
  for (const neighbour of neighbours.filter(
    ({ map }, index) => neighbours.findIndex((each) => each.map === map) === index,
  )) {
    const { pair, depth, ids, shared } = neighbour;
    const isFlat = ids.length > depth + 1 && !isMap(pair.value);
    const nested = [joined(parts.slice(depth, shared + 1)), ...parts.slice(shared + 1)];
    if (!isFlat && shared < ids.length) yield inserted(text, neighbour, nested.map(keyText), value, step);
    yield inserted(text, neighbour, [keyText(joined(parts.slice(depth)))], value, step);
  }
}

function neighboursIn(map: unknown, above: readonly string[], name: string): Neighbour[] {
  if (!isMap(map)) return [];
  return map.items.flatMap((pair) => {
    const ids = [...above, ...idsOf(String(pair.key))];
    const shared = sharedLength(ids, name);
    const own = { map, pair, depth: above.length, ids, shared };
    return [own, ...(shared === ids.length ? neighboursIn(pair.value, ids, name) : [])];
  });
}

/** Adds a pair after its neighbour. Each key is nested in the one before it. */
function inserted(
  text: string,
  { map, pair }: Neighbour,
  keys: readonly string[],
  value: string,
  step: string,
): string {
  const before = lineBefore(text, rangeOf(pair.key)[0]);
  const indent = /^\s*/.exec(before)?.[0] ?? '';
  const end = contentEnd(pair);
  if (!map.flow) {
    const lines = keys.map((key, index) => `${indent}${step.repeat(index)}${key}:`);
    return withLinesBelow(text, end - 1, [...lines.slice(0, -1), `${lines.at(-1)} ${value}`]);
  }
  const entry = `${keys.join(': { ')}: ${value}${' }'.repeat(keys.length - 1)}`;
  const [endsLine, comma] = /^\s*(,?)\s*(?:#.*)?$/.exec(text.slice(end, lineEnd(text, end))) ?? [];
  if (endsLine === undefined) return spliced(text, end, end, `, ${entry}`);
  // A comment at the end of the line must stay beside its own value.
  const below = withLinesBelow(text, end, [
    `${before === indent ? indent : ' '.repeat(before.length)}${entry}${comma}`,
  ]);
  return comma ? below : spliced(below, end, end, ',');
}

/** Where a node's last value ends. A block's own range may also take in the comments below it. */
function contentEnd(node: unknown): number {
  if (isCollection(node) && !node.flow) return contentEnd(node.items.at(-1));
  if (!isPair(node)) return rangeOf(node)[1];
  const isEmpty =
    !isNode(node.value) || (isScalar(node.value) && node.value.type === 'PLAIN' && node.value.source === '');
  return isEmpty ? rangeOf(node.key)[1] + 1 : contentEnd(node.value);
}

function rangeOf(node: unknown): readonly [number, number, number] {
  return (node as Node | null)?.range ?? [0, 0, 0];
}

/** The file's own indentation of a mapping under a top-level key. */
function indentStep(text: string): string {
  return /^[^\s#].*:\s*\n( +)[^\s#-]/m.exec(text)?.[1] ?? '  ';
}

function keyText(key: string): string {
  const isBare = /^[a-z][\w.-]*$/i.test(key) && !/^(?:yes|no|on|off|true|false|null)$/i.test(key);
  return isBare ? key : JSON.stringify(key);
}
