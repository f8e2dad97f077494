import { type Pair, parseLines } from 'dot-properties';
import { idsOf, type PropertySource } from '../config/property.ts';
import { type Assignment, lineBefore, sharedLength, spliced, withLinesBelow } from './edit.ts';

/** Texts that may set the property in a `.properties` file: in its own line, or in a new one below its nearest kin. */
export function* propertiesEdits(
  text: string,
  { name, value }: Assignment,
  document: PropertySource,
): Generator<string> {
  const lines = new Set(document.map(({ at }) => at.line));
  const pairs: Pair[] = [];
  let [line, counted] = [1, 0];
  for (const node of parseLines(text, true)) {
    for (; counted < node.range[0]; counted++) if (text[counted] === '\n') line++;
    if (node.type === 'PAIR' && lines.has(line)) pairs.unshift(node as Pair);
  }
  const own = pairs.find(({ key }) => key === name);
  if (own?.range !== undefined) {
    const [, keyEnd, start, end] = own.range;
    yield spliced(text, start, end, (keyEnd === start ? '=' : '') + value);
  }
  const ids = idsOf(name);
  const [kin] = pairs.sort((a, b) => sharedLength(ids, b.key) - sharedLength(ids, a.key));
  if (kin?.range === undefined) return;
  const [start, keyEnd, valueStart, end] = kin.range;
  const separator = /^ ?[=:] ?$/.exec(text.slice(keyEnd, valueStart))?.[0] ?? '=';
  const key = name.replace(/[\\ :=]/g, '\\$&');
  yield withLinesBelow(text, end, [lineBefore(text, start) + key + separator + value]);
}
