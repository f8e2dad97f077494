import { type Document, isAlias, isMap, isNode, isScalar, type Node, Pair, visit, YAMLMap } from 'yaml';
import { isMapping } from '../../config/changes.ts';
import type { Path } from '../../targets/layout.ts';
import { yamlKey, yamlText } from '../../targets/user-text.ts';
import { keyOf, pairIn, Source } from './source.ts';

/** Changes values in a YAML file. It loses no comment, and a change never reaches another place through an anchor. */
export class Editor {
  readonly source: Source;
  private readonly document: Document;

  constructor(text: string) {
    this.source = new Source(text);
    this.document = this.source.document;
    visit(this.document, { Pair: (_, pair) => this.moveCommentsToKeys(pair) });
  }

  /** The file's text now, indented as it was. */
  toString(): string {
    const indent = this.source.lines.map((line) => /^( +)[^\s#]/.exec(line)?.[1]?.length).find(Boolean);
    return yamlText(this.document, indent);
  }

  /** The pair at a path, unless its value is there only by an alias or a merge key. */
  find(path: Path): Pair<Node, Node> | undefined {
    return this.source.pairsTo(path)[path.length - 1] as Pair<Node, Node> | undefined;
  }

  /** Puts a comment above a key, before any that it has. */
  comment(path: Path, comment: string | null | undefined): void {
    const key = this.find(path)?.key;
    if (!comment || key === undefined) return;
    (this.document.contents as YAMLMap).flow = false;
    for (const pair of this.source.pairsTo(path.slice(0, -1))) toBlock(pair, pair.value as Node);
    key.commentBefore = joinComments(comment, key.commentBefore);
  }

  /** Sets a value, and keeps the comment beside the old one. */
  set(path: Path, value: unknown): void {
    const pair = this.pairAt(this.groupAt(path.slice(0, -1)), path);
    const { comment, commentBefore } = (pair.value ?? {}) as Node;
    if (isNode(pair.value)) this.release(pair.value);
    pair.value = Object.assign(this.document.createNode(value), { comment, commentBefore });
  }

  /** Takes out a value, and the groups under `section` that this leaves empty. */
  remove(path: Path, section: Path): void {
    const above = path.slice(0, -1);
    const group = this.groupAt(above);
    this.spellOutMerges(group, above, path.at(-1) as string);
    const pair = pairIn(group, path.at(-1) as string);
    if (pair === undefined) return;
    if (isNode(pair.value)) this.release(pair.value);
    const index = group.items.indexOf(pair);
    group.items.splice(index, 1);
    const next = group.items[index]?.key;
    if (isNode(next)) next.commentBefore = joinComments(commentedOut(pair), next.commentBefore);
    else group.comment = joinComments(commentedOut(pair), group.comment);
    if (group.items.length === 0 && above.length > section.length) this.remove(above, section);
  }

  /** The pair for a path's last key. If the group lacks it, it is added, with any value that a merge key gave it. */
  private pairAt(group: YAMLMap, path: Path): Pair {
    const key = path.at(-1) as string;
    const found = pairIn(group, key);
    if (found !== undefined) return found;
    const pair = new Pair(yamlKey(key), this.document.createNode(this.source.valueAt(path) ?? null));
    group.items.push(pair);
    return pair;
  }

  /** The mapping at a path, made ready to be changed. */
  private groupAt(path: Path): YAMLMap {
    if (!isMap(this.document.contents)) this.document.contents = new YAMLMap();
    let group = this.document.contents as YAMLMap;
    group.flow = false;
    for (const depth of path.keys()) {
      const pair = this.pairAt(group, path.slice(0, depth + 1));
      const old = pair.value as Node | null;
      if (old !== null) this.release(old);
      if (!isMap(old)) pair.value = isAlias(old) ? this.copyOf(old) : new YAMLMap();
      toBlock(pair, old);
      group = pair.value as YAMLMap;
    }
    return group;
  }

  /** Replaces each alias of a node by a copy, so that the node can change alone. */
  private release(node: Node): void {
    if (isAlias(node) || node.anchor === undefined) return;
    visit(this.document, {
      Alias: (_, alias) => {
        if (alias.resolve(this.document) !== node) return undefined;
        return Object.assign(this.copyOf(alias), { comment: alias.comment, flow: true });
      },
    });
    delete node.anchor;
  }

  private copyOf(node: Node): Node {
    return this.document.createNode(node.toJS(this.document, { maxAliasCount: -1 }), { aliasDuplicateObjects: false });
  }

  /** Writes out what `<<` gives a group, if `key` may be among that. Nothing else can take an inherited key away. */
  private spellOutMerges(group: YAMLMap, path: Path, key: string): void {
    const merge = pairIn(group, '<<');
    if (merge === undefined) return;
    const merged = [(merge.value as Node).toJS(this.document, { maxAliasCount: -1 })].flat().filter(isMapping);
    if (!merged.some((each) => Object.hasOwn(each, key))) return;
    for (const name of merged.flatMap((each) => Object.keys(each))) this.pairAt(group, [...path, name]);
    this.release(merge.value as Node);
    group.items.splice(group.items.indexOf(merge), 1);
    group.comment = joinComments(commentedOut(merge), group.comment);
  }

  /**
   * The parser gives a block mapping both the comment beside its key and the one above its first key, and would print
   * them together. This gives each to its key.
   */
  private moveCommentsToKeys(pair: Pair): void {
    const { key, value } = pair;
    if (!isScalar(key) || !isMap(value) || value.flow || !value.commentBefore) return;
    const [first = '', ...others] = value.commentBefore.split('\n');
    const isBeside = this.source.lines[this.source.lineOf(pair)]?.trimEnd().endsWith(`#${first}`.trimEnd());
    if (isBeside) key.comment = first;
    const firstKey = value.items[0]?.key as Node;
    firstKey.commentBefore = joinComments(isBeside ? others.join('\n') : value.commentBefore, firstKey.commentBefore);
    value.commentBefore = null;
  }
}

/** Gives each key of a pair's mapping a line of its own. `old` is the value as it was written, with its comments. */
function toBlock(pair: Pair, old: Node | null): void {
  const [key, group] = [pair.key as Node, pair.value as YAMLMap];
  if (group === old && !group.flow) return;
  const { comment = null, commentBefore = null } = old ?? {};
  const fitsBeside = !key.comment && !comment?.includes('\n');
  if (fitsBeside) key.comment = comment;
  Object.assign(group, { flow: false, commentBefore, comment: fitsBeside ? null : comment });
}

function joinComments(...comments: (string | null | undefined)[]): string | null {
  return comments.filter(Boolean).join('\n') || null;
}

/** What is left of a pair that is taken out: nothing, or its comments with the line that they were about. */
function commentedOut(pair: Pair): string | null {
  const [key, value] = [pair.key as Node, pair.value as Node | null];
  const beside = [key.comment, isMap(value) ? undefined : value?.comment].filter(Boolean).map((each) => ` #${each}`);
  if (!key.commentBefore && beside.length === 0) return joinComments(value?.commentBefore, value?.comment);
  const line = ` ${keyOf(pair)}:${isScalar(value) ? ` ${value.value}` : ''}${beside.join('')}`;
  return joinComments(key.commentBefore, line, value?.commentBefore, isMap(value) ? value.comment : undefined);
}
