import { isMap, isNode, isScalar, parseDocument } from 'yaml';
import { isUntuned } from '../../tuner/plan/untuned.ts';

/**
 * The text of a `switchgear.yaml` that its checksum covers: all but the untuned options that have no comment. Only a
 * file from the first release has a checksum.
 */
export function sealedPart(text: string): string {
  const document = parseDocument(text, { logLevel: 'silent' });
  const dependencies = document.errors.length === 0 && isMap(document.contents) && document.get('dependencies');
  if (!isMap(dependencies)) return text;
  let [part, from] = ['', 0];
  for (const [keyAt, valueEnd] of dependencies.items.flatMap(({ value }) => untunedRanges(value, []))) {
    const start = text.lastIndexOf('\n', keyAt) + 1;
    const end = text.indexOf('\n', valueEnd - 1) + 1 || text.length;
    if (/\s#/.test(text.slice(start, end))) continue;
    part += text.slice(from, start);
    from = end;
  }
  return part + text.slice(from);
}

function untunedRanges(group: unknown, above: readonly string[]): [start: number, end: number][] {
  return (isMap(group) ? group.items : []).flatMap(({ key, value }): [number, number][] => {
    if (!isScalar(key) || !key.range || !isNode(value) || !value.range) return [];
    const path = [...above, String(key.value)];
    return path[0] === 'operations' || isUntuned(path) ? [[key.range[0], value.range[1]]] : untunedRanges(value, path);
  });
}
