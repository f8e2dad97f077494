import {
  type Document,
  isAlias,
  isMap,
  isScalar,
  isSeq,
  LineCounter,
  type Node,
  type Pair,
  parseAllDocuments,
  type Scalar,
} from 'yaml';
import { describeYamlError, LineError, LOST_ALIAS } from '../../../config/yaml-file.ts';
import type { Place } from '../../../lint/rule.ts';
import { type Element, elementsOf, type Property, type PropertySource } from './property.ts';

/** Aliases can make a small file stand for any number of values. */
const MAX_STEPS = 200_000;
const MAX_DEPTH = 100;
/** Goes before a Maven placeholder, since no bare YAML value may start with `@`. */
const GUARD = '\ue000';

/** Flattens each document of some YAML as Spring does. `start` is the line that the text starts at. */
export function yamlSources(text: string, start: Place): PropertySource[] {
  const lines = new LineCounter();
  const guarded = text.replace(/(?<=[\s[,])@[\w.-]+@/g, `${GUARD}$&`);
  const at = (offset = 0): Place => ({ file: start.file, line: start.line + lines.linePos(offset).line - 1 });
  const options = { lineCounter: lines, prettyErrors: false, schema: 'failsafe', logLevel: 'silent' } as const;
  return parseAllDocuments(guarded, options).map((document) => {
    const [error] = document.errors;
    if (error !== undefined) throw new LineError(at(error.pos[0]), describeYamlError(error, guarded));
    return flatten(document, at);
  });
}

function flatten(document: Document, at: (offset?: number) => Place): PropertySource {
  const properties = new Map<string, Property>();
  const placeOf = (node: unknown): Place => at((node as Node | null)?.range?.[0]);
  const targets = new Map<unknown, unknown>();
  let steps = 0;

  const resolved = (node: unknown, depth: number): unknown => {
    if (++steps > MAX_STEPS || depth > MAX_DEPTH)
      throw new LineError(
        placeOf(node),
        'this YAML is too large or too deep once its aliases are expanded; check for a loop',
      );
    if (!isAlias(node)) return node;
    const target = targets.get(node) ?? node.resolve(document);
    if (target === undefined) throw new LineError(placeOf(node), `this is not valid YAML: ${LOST_ALIAS}`);
    targets.set(node, target);
    return target;
  };

  // A mapping's own keys come before merged ones, and an earlier merge before a later. Merging is not deep.
  const pairsOf = (node: unknown, depth: number): Pair[] => {
    const map = resolved(node, depth);
    if (isSeq(map)) return map.items.flatMap((item) => pairsOf(item, depth + 1));
    if (!isMap(map)) throw new LineError(placeOf(node), 'this is not valid YAML: only a mapping can be merged with <<');
    const isMerge = ({ key }: Pair): boolean => isScalar(key) && key.source === '<<' && key.type === 'PLAIN';
    const merged = map.items.filter(isMerge).flatMap(({ value }) => pairsOf(value, depth + 1));
    const pairs = new Map<string, Pair>();
    for (const pair of [...map.items.filter((each) => !isMerge(each)), ...merged])
      if (!pairs.has(String(pair.key))) pairs.set(String(pair.key), pair);
    return [...pairs.values()];
  };

  const walk = (node: unknown, name: string, elements: readonly Element[], place: Place, depth: number): void => {
    const value = resolved(node, depth);
    const enter = (child: unknown, key: string, where: Place): void => {
      const joined = name === '' || key.startsWith('[') ? name + key : `${name}.${key}`;
      walk(child, joined, [...elements, ...elementsOf(key, where)], where, depth + 1);
    };
    if (isMap(value)) {
      for (const pair of pairsOf(value, depth)) {
        const { text, type } = typed(resolved(pair.key, depth));
        enter(pair.value, type === 'text' ? text : `[${text}]`, placeOf(pair.key));
      }
    } else if (isSeq(value) && value.items.length > 0) {
      for (const [index, item] of value.items.entries()) enter(item, `[${index}]`, placeOf(item));
    } else if (name !== '') properties.set(name, { name, elements, ...typed(value), at: place });
  };
  walk(document.contents, '', [], at(), 0);
  return [...properties.values()];
}

/** SnakeYAML reads YAML 1.1, in which `010` is 8, `1:30` is 90 and `no` is false, but `n` is text. */
function typed(node: unknown): Pick<Property, 'text' | 'type'> {
  if (!isScalar(node)) return { text: '', type: 'text' };
  const { source = '', type, tag } = node as Scalar;
  const text = source.replaceAll(GUARD, '');
  const isBare = tag === undefined ? type === 'PLAIN' : !tag.endsWith(':str');
  if (!isBare) return { text, type: 'text' };
  if (/^(?:~|null|Null|NULL)$/.test(text)) return { text: '', type: 'text' };
  if (/^(?:[Yy]es|YES|[Tt]rue|TRUE|[Oo]n|ON)$/.test(text)) return { text: 'true', type: 'boolean' };
  if (/^(?:[Nn]o|NO|[Ff]alse|FALSE|[Oo]ff|OFF)$/.test(text)) return { text: 'false', type: 'boolean' };

  const digits = text.replace(/^[-+]|_/g, '');
  if (/^[-+]?(?:0b[01_]+|0x[\da-fA-F_]+|0[0-7_]*|[1-9][\d_]*(?::[0-5]?\d)*)$/.test(text)) {
    const size = digits
      .split(':')
      .reduce((sum, part, index) => sum * 60 + Number(index ? part : part.replace(/^0(?=\d)/, '0o')), 0);
    return { text: String(text.startsWith('-') ? -size : size), type: 'integer' };
  }
  const isFloat = /^[-+]?(?:(?:\d[\d_]*\.[\d_]*|\.\d[\d_]*)(?:[eE][-+]?\d+)?|\d[\d_]*[eE][-+]?\d+)$/.test(text);
  return isFloat ? { text: text.replaceAll('_', ''), type: 'float' } : { text, type: 'text' };
}
