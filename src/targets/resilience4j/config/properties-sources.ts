import { type Comment, type Pair, parseLines } from 'dot-properties';
import type { Place } from '../../../lint/rule.ts';
import { elementsOf, type Property, type PropertySource } from './property.ts';

/** Reads a `.properties` text as Spring does: `#---` starts a document, and `key[]=a,b` is a list. */
export function propertiesSources(text: string, start: Place): PropertySource[] {
  let document = new Map<string, Property>();
  const documents = [document];
  let [line, counted] = [start.line, 0];
  let lastCommentMark: string | undefined;
  for (const node of parseLines(text, true)) {
    const [offset] = node.range;
    for (; counted < offset; counted++) if (text[counted] === '\n') line++;
    if (node.type === 'COMMENT') {
      const { comment } = node as Comment;
      const startsLine = offset === 0 || text[offset - 1] === '\n';
      if (startsLine && /^.---\s*$/.test(comment) && lastCommentMark !== comment[0]) {
        document = new Map();
        documents.push(document);
      } else {
        // A comment right after a separator undoes it.
        if (document.size === 0 && documents.length > 1) documents.pop();
        document = documents.at(-1) ?? document;
        lastCommentMark = comment[0];
      }
      continue;
    }
    lastCommentMark = undefined;
    if (node.type !== 'PAIR') continue;
    const { key, value } = node as Pair;
    const at = { file: start.file, line };
    const entries = key.endsWith('[]')
      ? value.split(',').map((item, index) => [`${key.slice(0, -2)}[${index}]`, item.trimStart()] as const)
      : [[key, value] as const];
    for (const [name, item] of entries)
      document.set(name, { name, elements: elementsOf(name, at), text: item, type: 'text', at });
  }
  return documents.map((each) => [...each.values()]);
}
