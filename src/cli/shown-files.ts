import { join } from 'node:path';
import type { ShownFile } from '../report/html/outputs.ts';
import type { ConfigPatch, TargetFile } from '../targets/target.ts';
import { isEdited, readWhole } from './generated-file.ts';
import { isRecordLine } from './retune/record.ts';
import { mayHoldSecret } from './secrets.ts';
import { isChoiceLine } from './written-choices.ts';

// What the report may show of each output. A report is passed around, so it gets nothing that may hold a secret.

/** One of a target's files, and what `tune` is about to do with it. */
export interface PlannedFile extends TargetFile {
  /** Why the file that is there stays, if it does. */
  readonly kept: string | undefined;
  /** What is written otherwise, to the byte. */
  readonly content: string;
}

/** The configuration: whole unless it may hold a secret, and otherwise only the tuned values. */
export function shownConfig(planned: PlannedFile): ShownFile {
  const { file, about, kept, content, text, shown = text, isPlainSetting = (): boolean => false } = planned;
  const described = { file, about, kept, role: 'settings' } as const;
  const tunedOnly = (why: string): ShownFile => ({
    ...described,
    text: shown,
    excerpt: `These are only the tuned values. ${why}`,
  });
  if (kept !== undefined) return tunedOnly("The file has the service's other settings too.");
  const settings = content.split(/\r?\n/).filter((line) => !isRecordLine(line) && !isChoiceLine(line));
  if (!mayHoldSecret(settings.join('\n'), shown, isPlainSetting)) return { ...described, text: content };
  return tunedOnly('The file has an option or a comment that may hold a secret.');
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
