import { isDeepStrictEqual } from 'node:util';
import { isMap } from 'yaml';
import type { Path } from '../../targets/layout.ts';
import type { Editor } from './editor.ts';

/** Which of a section's values may change. */
export interface Ownership {
  isTunes(id: string): boolean;
  /** Whether the user took this value out. */
  isLeftOut(id: string): boolean;
}

/** Gives a section of `file` the values and comments that `fresh` has there, as far as they are `tune`'s to change. */
export function mergeSection(file: Editor, fresh: Editor, section: Path, { isTunes, isLeftOut }: Ownership): void {
  const isNew = file.source.valueAt(section) === undefined;
  const isFirst = file.source.valueAt(section.slice(0, -1)) === undefined;
  for (const { id, path, value } of fresh.source.leavesIn([section])) {
    if (isLeftOut(id)) continue;
    const had = file.source.valueAt(path) ?? undefined;
    if (had === undefined || (isTunes(id) && !isDeepStrictEqual(had, value))) file.set(path, value);
    file.comment(path, fresh.find(path)?.key.commentBefore);
  }
  for (const { id, path } of file.source.leavesIn([section])) {
    if (isTunes(id) && fresh.source.valueAt(path) === undefined) file.remove(path, section);
  }

  const [own, tuned] = [file.find(section), fresh.find(section)];
  if (own === undefined || tuned === undefined) return;
  file.comment(section, tuned.key.commentBefore);
  if (isNew && !isFirst) own.key.spaceBefore = true;
  if (isMap(own.value) && tuned.value?.comment)
    own.value.comment = [tuned.value.comment, own.value.comment].filter(Boolean).join('\n');
}
