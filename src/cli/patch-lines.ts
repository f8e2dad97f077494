import { escaped, printable } from '../config/printable.ts';
import { paragraph } from '../report/fit.ts';
import type { ConfigPatch } from '../targets/target.ts';

/** The diff for a terminal. Tabs and line ends stay, so that `git apply` can read it from a pipe. */
export function diffText({ diff }: ConfigPatch): string {
  return diff.replace(/[^\P{Cc}\t\n\r]|\r(?!\n)|\p{Bidi_Control}/gu, escaped).replace(/\n$/, '');
}

/** A patch's notes, and how to apply it: from `file` if it was written, and otherwise from standard output. */
export function patchLines(
  { diff, bytes, folder, notes }: ConfigPatch,
  patched: string,
  file: string | undefined,
): string {
  const said = notes.flatMap((note) => paragraph(`- ${printable(note)}`));
  if (bytes.length === 0) return [...said, printable(`The patch for ${patched} is empty.`)].join('\n');
  if (diff === '' && file === undefined) return said.join('\n');
  const command = folder === '.' ? 'patch -p1' : `patch -p1 -d ${shellWord(folder)}`;
  const how = file === undefined ? `pipe this output to: ${command}` : `run: ${command} < ${shellWord(file)}`;
  return [...said, printable(`${patched} was not touched. To change it, ${how}`)].join('\n');
}

function shellWord(text: string): string {
  return /^[\w./:@+-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
