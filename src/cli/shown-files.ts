import { join } from 'node:path';
import type { ShownFile } from '../report/html/outputs.ts';
import type { ConfigPatch, TargetFile } from '../targets/target.ts';
import { isEdited, readWhole } from './generated-file.ts';
import { isRecordLine } from './retune/record.ts';
import { isChoiceLine } from './written-choices.ts';

// What the report may show of each output. A report is passed around and a user's own lines may hold a secret, so it
// gets only text that `tune` wrote.

/** One of a target's files, and what `tune` is about to do with it. */
export interface PlannedFile extends TargetFile {
  /** Why the file that is there stays, if it does. */
  readonly kept: string | undefined;
  /** What is written otherwise, to the byte. */
  readonly content: string;
}

/** The configuration: whole if `tune` wrote every line of it, and otherwise only the tuned values. */
export function shownConfig({ file, about, kept, content, text, shown = text }: PlannedFile): ShownFile {
  const own = new Set(['', ...shown.split('\n')]);
  const isOwn = (line: string): boolean => own.has(line) || isRecordLine(line) || isChoiceLine(line);
  const described = { file, about, kept, role: 'settings' } as const;
  if (kept === undefined && content.split(/\r?\n/).every(isOwn)) return { ...described, text: content };
  const excerpt = 'These are only the tuned values. The file has other lines too, which may hold a secret.';
  return { ...described, text: shown, excerpt };
}

/** A file with a checksum: as it will be in the folder, unless someone has edited it there. */
export function shownFile(folder: string, { file, about, name, kept, content, text }: PlannedFile): ShownFile {
  const [path, described] = [join(folder, file), { file, about, name, kept }];
  if (kept === undefined) return { ...described, text: content };
  if (!isEdited(path)) return { ...described, text: readWhole(path) };
  return { ...described, text, excerpt: 'This is what tune would have written in place of the edited file.' };
}

/** A patch, without the lines that may hold a secret. */
export function shownPatch(file: string, { diff, bytes, notes }: ConfigPatch): ShownFile {
  const described = { file, about: "the changes to your service's own configuration", role: 'patch', notes } as const;
  if (Buffer.from(diff).equals(bytes)) return { ...described, text: diff };
  return { ...described, text: diff, excerpt: 'The lines of the patch that may hold a secret are left out.' };
}
